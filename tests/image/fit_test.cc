#include "registry/image/fit.h"

#include <algorithm>
#include <array>
#include <random>

#include "tests/image/helpers.h"

namespace opreg {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Those of all real devices, and of two future ones, that the arch runs on.
std::string reach_of(std::string_view target) {
  std::vector<std::string> reached;
  for (const std::string_view device :
       split("7.0 7.2 7.5 8.0 8.6 8.7 8.8 8.9 9.0 10.0 10.1 10.3 10.7 11.0 12.0 12.1 14.0 14.2",
             " ")) {
    if (!misfit({arch(target)}, Gpu{parse_version(device)})) reached.emplace_back(device);
  }
  return join(reached, " ");
}

std::string on_driver(const ImageFacts& image, std::string_view driver) {
  return misfit(image, Gpu{image.arch.capability, parse_version(driver)}).value_or("fits");
}

ImageFacts ptx(Version isa, std::optional<Version> toolkit = {}) {
  return {.arch = arch("compute_80"), .toolkit = toolkit, .ptx_isa = isa};
}

TEST(Fit, ACubinRunsUpwardWithinItsMajor) {
  EXPECT_EQ(reach_of("sm_70"), "7.0 7.5");
  EXPECT_EQ(reach_of("sm_80"), "8.0 8.6 8.9");
  EXPECT_EQ(reach_of("sm_86"), "8.6 8.9");
  EXPECT_EQ(reach_of("sm_100"), "10.0 10.3 10.7");
  EXPECT_EQ(reach_of("sm_120"), "12.0 12.1");
}

TEST(Fit, ATegraCubinRunsOnItsOwnPartAlone) {
  EXPECT_EQ(reach_of("sm_72"), "7.2");
  EXPECT_EQ(reach_of("sm_87"), "8.7");
  EXPECT_EQ(reach_of("sm_101"), "10.1");
  EXPECT_EQ(reach_of("sm_110"), "11.0");
}

TEST(Fit, PlainPtxRunsOnAnythingNewer) {
  EXPECT_EQ(reach_of("compute_86"),
            "8.6 8.7 8.8 8.9 9.0 10.0 10.1 10.3 10.7 11.0 12.0 12.1 14.0 14.2");
}

TEST(Fit, TheSuffixAMeansOneDevice) {
  EXPECT_EQ(reach_of("sm_90a"), "9.0");
  EXPECT_EQ(reach_of("compute_90a"), "9.0");
  EXPECT_EQ(reach_of("sm_120a"), "12.0");
}

TEST(Fit, TheSuffixFMeansOneFamily) {
  for (const std::string kind : {"sm_", "compute_"}) {
    EXPECT_EQ(reach_of(kind + "100f"), "10.0 10.3 10.7");
    EXPECT_EQ(reach_of(kind + "103f"), "10.3 10.7");
    EXPECT_EQ(reach_of(kind + "107f"), "10.7");
    EXPECT_EQ(reach_of(kind + "120f"), "12.0 12.1");
    EXPECT_EQ(reach_of(kind + "121f"), "12.1");
  }
}

TEST(Fit, PtxForThorFollowsItsRenaming) {
  EXPECT_EQ(reach_of("compute_101f"), "10.1 11.0");
  EXPECT_EQ(reach_of("compute_101a"), "10.1 11.0");
}

TEST(Fit, AFutureArchFollowsTheSameRules) {
  EXPECT_EQ(reach_of("sm_140"), "14.0 14.2");
  EXPECT_EQ(reach_of("compute_140f"), "14.0 14.2");
  EXPECT_EQ(reach_of("sm_140a"), "14.0");
}

TEST(Fit, ACubinNeedsADriverOfItsToolkitsMajor) {
  EXPECT_EQ(on_driver({arch("sm_90"), Version{12, 9}}, "12.0"), "fits");
  EXPECT_EQ(on_driver({arch("sm_90"), Version{12, 0}}, "13.2"), "fits");
  EXPECT_THAT(on_driver({arch("sm_90"), Version{13, 1}}, "12.9"),
              AllOf(HasSubstr("from CUDA 13.1"), HasSubstr("is for CUDA 12.9")));
}

TEST(Fit, PtxNeedsTheFirstDriverThatKnewItsVersion) {
  for (const auto& [isa, too_old, first] :
       std::vector<std::array<std::string, 3>>{{"7.8", "11.7", "11.8"},
                                               {"8.0", "11.8", "12.0"},
                                               {"8.4", "12.3", "12.4"},
                                               {"8.5", "12.4", "12.5"},
                                               {"8.6", "12.6", "12.7"},
                                               {"8.7", "12.7", "12.8"},
                                               {"8.8", "12.8", "12.9"},
                                               {"9.0", "12.9", "13.0"},
                                               {"9.4", "13.3", "13.4"}}) {
    EXPECT_EQ(on_driver(ptx(parse_version(isa)), first), "fits");
    EXPECT_THAT(on_driver(ptx(parse_version(isa)), too_old),
                AllOf(HasSubstr("PTX " + isa), HasSubstr(first + " or later"), HasSubstr(too_old)));
  }
}

TEST(Fit, PlannedPtxIsJudgedByWhatItsToolkitWrites) {
  EXPECT_EQ(on_driver({arch("compute_80"), Version{12, 6}}, "12.5"), "fits");
  EXPECT_THAT(on_driver({arch("compute_80"), Version{12, 8}}, "12.7"), HasSubstr("PTX 8.7"));
}

TEST(Fit, FuturePtxRunsOnADriverAsNewAsItsToolkit) {
  EXPECT_EQ(on_driver(ptx({10, 0}, Version{13, 9}), "13.9"), "fits");
  EXPECT_THAT(on_driver(ptx({9, 7}, Version{13, 8}), "13.7"), HasSubstr("13.8 or later"));
  EXPECT_EQ(on_driver(ptx({10, 1}), "14.1"), "fits");
  EXPECT_THAT(on_driver(ptx({10, 1}), "14.0"), HasSubstr("14.1 or later"));
}

TEST(Fit, LargeParametersNeedADriverFor12_1) {
  const ImageFacts large = read_gpu_image(sample("nvrtc12.4-sm_80-bigparam.cubin"));
  EXPECT_EQ(on_driver(large, "12.1"), "fits");
  EXPECT_THAT(on_driver(large, "12.0"),
              AllOf(HasSubstr("big takes 20008 bytes"), HasSubstr("12.1"), HasSubstr("12.0")));
  EXPECT_EQ(on_driver({.arch = arch("sm_80"), .kernels = {{"k", {4096}, 4096}}}, "12.0"), "fits");
}

TEST(Fit, CodeThatNeedsLinkingNeverRuns) {
  for (const char* file : {"nvrtc13.0-sm_80-rdc.cubin", "nvcc13.0-lto_80.fatbin"}) {
    EXPECT_THAT(on_driver(unpack_gpu_images(sample(file)).at(0).facts, "13.0"),
                HasSubstr("must be linked"));
  }
}

TEST(Fit, HostCodeNeedsItsLevel) {
  EXPECT_EQ(misfit(CpuLevel::v3, CpuLevel::v3), std::nullopt);
  EXPECT_EQ(misfit(CpuLevel::v1, CpuLevel::v4), std::nullopt);
  EXPECT_THAT(misfit(CpuLevel::v4, CpuLevel::v3).value_or(""),
              AllOf(HasSubstr("x86-64-v4"), HasSubstr("x86-64-v3")));
}

TEST(Fit, ANewerDriverNeverRefusesMore) {
  std::mt19937 random(1);
  const auto version = [&](int least_major) {
    return Version{least_major + static_cast<int>(random() % 4), static_cast<int>(random() % 10)};
  };
  int fitted = 0;
  for (int round = 0; round < 20'000; ++round) {
    const ImageFacts image{{static_cast<Arch::Kind>(random() % 2), version(9),
                            static_cast<Arch::Suffix>(random() % 3)},
                           version(11),
                           version(7)};
    const Version device = version(9);
    const Version driver = version(11);
    if (misfit(image, {device, driver})) continue;
    ++fitted;
    ASSERT_FALSE(misfit(image, {device, std::max(driver, version(11))}));
    ASSERT_FALSE(misfit(image, {device}));
  }
  EXPECT_GT(fitted, 500);
}

TEST(Choice, PrefersCubinsThenTheNewerThenTheMoreSpecific) {
  std::vector<Arch> archs = parse_archs("compute_80 compute_103 sm_100 sm_100f sm_103 sm_103a");
  std::ranges::sort(archs, is_better);
  EXPECT_THAT(archs, testing::ElementsAre(arch("sm_103a"), arch("sm_103"), arch("sm_100f"),
                                          arch("sm_100"), arch("compute_103"), arch("compute_80")));
}

}  // namespace
}  // namespace opreg
