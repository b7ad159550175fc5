#include "registry/image/image.h"

#include <opreg/abi.h>

#include <cstddef>
#include <map>
#include <random>

#include "registry/image/cubin.h"
#include "registry/image/elf_view.h"
#include "registry/image/fatbin.h"
#include "tests/image/helpers.h"

namespace opreg {
namespace {

using testing::HasSubstr;

// Each kernel's parameter sizes, and last their total.
using Layouts = std::map<std::string, std::vector<std::size_t>>;

Layouts layouts_of(const ImageFacts& facts) {
  Layouts layouts;
  for (const KernelLayout& kernel : facts.kernels) {
    layouts[kernel.symbol] = kernel.parameter_sizes;
    layouts[kernel.symbol].push_back(kernel.parameter_bytes);
  }
  return layouts;
}

Layouts sample_layouts() {
  return {{"axpy", {8, 8, 4, 4, 24}}, {"mixed", {1, 16, 2, 8, 40}}, {"noargs", {0}}};
}

std::string complaint(std::string_view bytes) {
  return refusal([&] { unpack_gpu_images(bytes); });
}

std::string archs_in(std::string_view bytes) {
  std::vector<std::string> names;
  for (const GpuImage& image : unpack_gpu_images(bytes))
    names.push_back(to_string(image.facts.arch));
  return join(names, " ");
}

std::string ptx(std::string_view body) {
  return ".version 8.4\n.target sm_80, debug\n.address_size 64\n" + std::string(body);
}

TEST(Images, GiveTheirArchToolkitAndKernels) {
  struct Case {
    const char* file;
    const char* arch;
    Version toolkit;
  };
  for (const auto& [file, target, toolkit] : {
           Case{"nvrtc12.4-sm_80.cubin", "sm_80", {12, 4}},
           Case{"nvrtc12.4-sm_90a.cubin", "sm_90a", {12, 4}},
           Case{"nvrtc12.9-sm_100a.cubin", "sm_100a", {12, 9}},
           Case{"nvrtc12.9-sm_100f.cubin", "sm_100f", {12, 9}},
           Case{"nvrtc13.0-sm_90a.cubin", "sm_90a", {13, 0}},
           Case{"ptxas13.0-sm_90-from-compute_80.cubin", "sm_90", {13, 0}},
           Case{"nvrtc12.4-compute_80.ptx", "compute_80", {12, 4}},
           Case{"nvrtc13.0-compute_100f.ptx", "compute_100f", {13, 0}},
       }) {
    SCOPED_TRACE(file);
    const ImageFacts facts = read_gpu_image(sample(file));
    EXPECT_EQ(facts.arch, arch(target));
    EXPECT_EQ(facts.toolkit, toolkit);
    EXPECT_FALSE(facts.relocatable);
    EXPECT_EQ(layouts_of(facts), sample_layouts());
  }
}

TEST(Cubins, LargeParametersHaveTheirSize) {
  EXPECT_EQ(layouts_of(read_gpu_image(sample("nvrtc12.4-sm_80-bigparam.cubin"))),
            (Layouts{{"big", {8, 20000, 20008}}}));
}

TEST(Cubins, RelocatableCodeSaysSo) {
  EXPECT_TRUE(read_gpu_image(sample("nvrtc13.0-sm_80-rdc.cubin")).relocatable);
}

// cuBLAS 12.4 has such cubins.
TEST(Cubins, TheBitOfTheSuffixAMeansNothingBeforeSm90) {
  const std::string bytes =
      patched(sample("nvrtc12.4-sm_80.cubin"), offsetof(Elf64_Ehdr, e_flags), 0x3c0d3c);
  EXPECT_EQ(read_gpu_image(bytes).arch, arch("sm_60"));
}

TEST(Cubins, AnUnknownLayoutIsNotGuessedAt) {
  EXPECT_THAT(complaint(patched(sample("nvrtc13.0-sm_90a.cubin"), EI_ABIVERSION, char{9})),
              HasSubstr("ABI version 9"));
  EXPECT_THAT(complaint(sample("nvcc13.0-sm_80.so")), HasSubstr("not a cubin"));
}

TEST(Cubins, TheStartGivesTheRightToolkitOrNone) {
  for (const std::string& file : paths_matching(SAMPLES, "*.cubin")) {
    const std::string bytes = sample(file);
    const ImageFacts whole = read_cubin(bytes);
    EXPECT_EQ(peek_cubin(bytes).toolkit, whole.toolkit) << file;
    for (std::size_t size = sizeof(Elf64_Ehdr); size < 3000; ++size) {
      const ImageFacts start = peek_cubin(std::string_view(bytes).substr(0, size));
      ASSERT_EQ(start.arch.capability, whole.arch.capability) << file;
      ASSERT_TRUE(!start.toolkit || start.toolkit == whole.toolkit) << file << " cut to " << size;
    }
  }
}

TEST(Ptx, ReadsTheSameWithAByteOrderMarkCrlfAndAFinalNul) {
  std::string text;
  for (const char c : sample("nvrtc12.4-compute_80.ptx"))
    text += c == '\n' ? "\r\n" : std::string{c};
  const GpuImage image = unpack_gpu_images("\xEF\xBB\xBF" + text + '\0').at(0);
  EXPECT_EQ(image.bytes, text);
  EXPECT_EQ(image.facts.ptx_isa, (Version{8, 4}));
  EXPECT_EQ(image.facts.toolkit, (Version{12, 4}));
  EXPECT_EQ(layouts_of(image.facts), sample_layouts());
}

TEST(Ptx, ParametersOfEveryFormHaveTheirSize) {
  const ImageFacts facts = read_gpu_image(ptx(R"(
      .entry k(.param .u8 a, .param .u64 .ptr .global .align 256 b, .param .f16x2 c,
               .param .align 16 .b8 d[0x30], .param .u16 e[2][3], .param .v2 .f32 f)
      .maxntid 128, 1, 1 .pragma "nounroll"; { ret; })"));
  EXPECT_EQ(layouts_of(facts), (Layouts{{"k", {1, 8, 4, 48, 12, 8, 104}}}));
}

TEST(Ptx, OnlyDefinedKernelsCount) {
  const ImageFacts facts = read_gpu_image(ptx(R"(
      // .entry in_a_comment() {
      /* .entry in_another() { */
      .file 1 "dir//.entry {.cu"
      .extern .entry declared(.param .u32 a);
      .global .b8 table[2] = {1, 2};
      .func (.param .b32 result) helper(.param .b64 a) { ret; }
      .visible .entry real { { .param .b64 argument; } // }
        ret; })"));
  EXPECT_EQ(layouts_of(facts), (Layouts{{"real", {0}}}));
}

TEST(Ptx, DamageIsNamed) {
  EXPECT_THAT(complaint(ptx(".entry k(.param .u32 a")), HasSubstr("ends inside a parameter list"));
  EXPECT_THAT(complaint(ptx(".entry k() { ret;")), HasSubstr("ends inside braces"));
  EXPECT_THAT(complaint(ptx(".entry k(.param .b8 a[99999999999]) {}")), HasSubstr("not a size"));
  EXPECT_THAT(complaint(ptx("") + '\0' + "more"), HasSubstr("has a NUL"));
  EXPECT_THAT(complaint(".version 8.4\n.target banana\n"), HasSubstr("target \"banana\""));
  EXPECT_THAT(complaint("__global__ void k() {}"), HasSubstr("not a GPU image"));
}

TEST(Fatbins, UnpackToTheirImages) {
  for (const auto& [file, archs] : std::map<std::string, std::string>{
           {"nvcc13.0-multi.fatbin", "compute_80 sm_80 sm_90a sm_100f sm_120"},
           {"nvcc13.0-multi-zstd.fatbin", "compute_80 sm_80 sm_90a"},
           {"nvcc13.0-lz4.fatbin", "sm_80 compute_80"},
           {"nvcc13.0-ptxonly.fatbin", "compute_90a compute_100f"}}) {
    EXPECT_EQ(archs_in(sample(file)), archs);
    for (const GpuImage& image : unpack_gpu_images(sample(file))) {
      EXPECT_EQ(layouts_of(read_gpu_image(image.bytes)), sample_layouts()) << file;
    }
  }
  EXPECT_EQ(archs_in(sample("nvcc13.0-lto_80.fatbin")), "lto_80");
}

TEST(Fatbins, MayLieBackToBackWithPadding) {
  const std::string one = sample("nvcc13.0-lz4.fatbin");
  EXPECT_EQ(archs_in(one + one + std::string(24, '\0') + one + '\0'),
            "sm_80 compute_80 sm_80 compute_80 sm_80 compute_80");
  EXPECT_THAT(complaint(one + "junk"), HasSubstr("4 bytes that should be a fatbin"));
}

// Offsets in a fatbin, of its first entry's fields.
constexpr std::size_t sm_number_at = 16 + 28;
constexpr std::size_t unpacked_size_at = 16 + 56;

TEST(Fatbins, TheImageIsBelievedOverItsLabel) {
  EXPECT_EQ(archs_in(patched(sample("nvcc13.0-lz4.fatbin"), sm_number_at, 90)), "sm_80 compute_80");
}

TEST(Fatbins, AFalseOrHugeSizeIsRefused) {
  for (const char* file : {"nvcc13.0-lz4.fatbin", "nvcc13.0-multi-zstd.fatbin"}) {
    const auto claiming = [&](std::uint64_t size) {
      return complaint(patched(sample(file), unpacked_size_at, size));
    };
    EXPECT_THAT(claiming(100), HasSubstr("cut or damaged"));
    EXPECT_THAT(claiming(50'000), HasSubstr("does not unpack to the 50000 bytes"));
    EXPECT_THAT(claiming(max_unpacked_image_size), HasSubstr("does not unpack"));
    EXPECT_THAT(claiming(max_unpacked_image_size + 1), HasSubstr("the limit is 1073741824"));
  }
}

// A driver is given no length, and would read past the end of these.
TEST(Images, EveryCutOfABinaryIsRefused) {
  for (const char* file :
       {"nvrtc12.4-sm_80.cubin", "nvrtc13.0-sm_90a.cubin", "nvcc13.0-multi-zstd.fatbin"}) {
    const std::string bytes = sample(file);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      ASSERT_THAT(complaint(bytes.substr(0, size)),
                  testing::AnyOf(HasSubstr("cut or damaged"), HasSubstr("not a GPU image")))
          << file << " cut to " << size;
    }
  }
}

TEST(Images, RandomDamageGivesFactsOrAnErrorOfKindFailed) {
  std::mt19937 random(1);
  int refused = 0;
  for (const std::string& file : paths_matching(SAMPLES, "nv*")) {
    const std::string clean = sample(file);
    for (int round = 0; round < 200; ++round) {
      std::string bytes = clean;
      for (int i = 0; i < 8; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
      refused += static_cast<int>(complaint(bytes) != "nothing was refused");
    }
  }
  EXPECT_GT(refused, 500);
}

class HostImages : public testing::Test {
 protected:
  static std::string complaint(std::string_view bytes) {
    return refusal([&] { read_host_image(bytes); });
  }

  const std::string library_ = sample(HOST_LIBRARY);
  const std::size_t note_ = library_.find(std::string(OPREG_NOTE_OWNER "\0\0\0", 8)) + 8;
};

TEST_F(HostImages, GiveTheirLevel) { EXPECT_EQ(read_host_image(library_), CpuLevel::v3); }

TEST_F(HostImages, AreRefusedForAnotherAbiMachineOrLevel) {
  EXPECT_THAT(complaint(patched(library_, note_, 77)), HasSubstr("built for opreg ABI 77"));
  EXPECT_THAT(complaint(patched(library_, note_ + 4, 5)), HasSubstr("level 5"));
  EXPECT_THAT(complaint(patched(library_, offsetof(Elf64_Ehdr, e_machine), Elf64_Half{EM_AARCH64})),
              HasSubstr("machine 183"));
}

TEST_F(HostImages, AreRefusedWhenCutOrWithoutTheNote) {
  EXPECT_THAT(complaint(library_.substr(0, library_.size() - 1)), HasSubstr("cut or damaged"));
  EXPECT_THAT(complaint(sample("nvcc13.0-sm_80.so")), HasSubstr("no opreg note"));
}

}  // namespace
}  // namespace opreg
