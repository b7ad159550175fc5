#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "registry/image/cubin.h"
#include "registry/image/elf_view.h"
#include "registry/image/fatbin.h"
#include "registry/image/ptx.h"

namespace opreg {

enum class Format : std::uint8_t { other, cubin, ptx, fatbin, host_code, static_library, zip };

// How much of a file in a folder or a wheel is read to tell its format. Only PTX, which may open
// with comments, needs more than a few bytes.
inline constexpr std::size_t sniffed_size = 16 << 10;

inline Format format_of(std::string_view start) {
  if (is_elf(start)) return is_cubin(start) ? Format::cubin : Format::host_code;
  if (is_fatbin(start)) return Format::fatbin;
  if (start.starts_with("PK\3\4")) return Format::zip;
  if (start.starts_with("!<arch>\n")) return Format::static_library;
  return is_ptx(start) ? Format::ptx : Format::other;
}

// Whether a file that was come upon, and not named, is read. No process loads a static library.
inline bool is_worth_reading(std::string_view start) {
  const Format format = format_of(start);
  return format != Format::other && format != Format::static_library;
}

}  // namespace opreg
