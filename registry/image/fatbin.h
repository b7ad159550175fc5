#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "registry/image/image.h"

// A fatbin holds one translation unit's code for several archs, and the driver picks among them.
namespace opreg {

inline constexpr std::uint64_t max_unpacked_image_size = std::uint64_t{1} << 30;

struct FatbinEntry {
  enum class Compression : std::uint8_t { none, lz4, zstd };

  std::size_t fatbin = 0;  // which of the fatbins that lie back to back, from zero
  ImageFacts label;        // the arch and PTX version that the entry's header claims
  Compression compression = Compression::none;
  std::string_view payload;
  std::uint64_t unpacked_size = 0;
};

bool is_fatbin(std::string_view bytes);

// Visits the cubin, PTX and LTO entries of one fatbin or of several. It touches only headers.
void for_each_fatbin_entry(std::string_view bytes,
                           const std::function<void(const FatbinEntry&)>& visit);

// With the facts that the image itself gives.
GpuImage unpack_entry(const FatbinEntry& entry);

}  // namespace opreg
