#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "registry/image/image.h"

// A fatbin holds one translation unit's code for several archs, and the driver picks among them.
namespace opreg {

inline constexpr std::uint64_t max_unpacked_image_size = std::uint64_t{1} << 30;

struct FatbinEntry {
  enum class Compression : std::uint8_t { none, lz4, zstd };

  ImageFacts label;  // the arch and PTX version that the entry's header claims
  Compression compression = Compression::none;
  std::string_view payload;
  std::uint64_t unpacked_size = 0;
};

inline constexpr std::string_view fatbin_magic = "\x50\xED\x55\xBA";

inline bool is_fatbin(std::string_view bytes) { return bytes.starts_with(fatbin_magic); }

// These two remove what they read from the front of their argument, and touch only headers.

// Returns the entries of the next fatbin. A linker lays fatbins back to back with NULs between
// them; a stretch of those reads as a fatbin with no entries.
std::string_view take_fatbin(std::string_view& bytes);
// Nothing for an entry that is no cubin, PTX or LTO code.
std::optional<FatbinEntry> take_entry(std::string_view& entries);

// With the facts that the image itself gives.
GpuImage unpack_entry(const FatbinEntry& entry);

// The first `size` bytes of the image, or all of a smaller one.
std::string unpack_start(const FatbinEntry& entry, std::size_t size);

}  // namespace opreg
