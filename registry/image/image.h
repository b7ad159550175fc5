#pragma once

#include <opreg/arch.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Facts read out of an image's own bytes. Every reader checks its bounds, and throws an Error of
// kind `failed` on bytes that are cut, damaged or of a layout that it does not know.
namespace opreg {

struct KernelLayout {
  std::string symbol;
  std::vector<std::size_t> parameter_sizes;
  std::size_t parameter_bytes = 0;  // of them all, with padding
};

struct ImageFacts {
  Arch arch;
  std::optional<Version> toolkit;     // the release that made it, where the bytes say
  std::optional<Version> ptx_isa;     // for PTX
  bool relocatable = false;           // needs linking before it can run
  std::vector<KernelLayout> kernels;  // those that it defines
};

struct GpuImage {
  ImageFacts facts;
  std::string bytes;
};

// Of one cubin or one PTX text.
ImageFacts read_gpu_image(std::string_view bytes);

// The images in a cubin, a PTX text or a fatbin, unpacked. PTX comes with no byte order mark and no
// final NUL. LTO code, which nothing here can load, comes with no bytes.
std::vector<GpuImage> unpack_gpu_images(std::string_view bytes);

// The level in a host library's opreg note (<opreg/op.h> writes it).
CpuLevel read_host_image(std::string_view bytes);

}  // namespace opreg
