#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "support/fail.h"

// Every offset that comes out of a file passes through here before it is followed.
namespace opreg {

static_assert(std::endian::native == std::endian::little, "images are read in the host's order");

template <class... Args>
[[noreturn]] void fail_damaged(fmt::format_string<const Args&...> format, const Args&... args) {
  fail(ErrorKind::failed, "cut or damaged: {}", fmt::format(format, args...));
}

// `what` names the part for the error, such as "a fatbin entry".
inline std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size,
                              std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail_damaged("{} needs {} bytes at offset {}, and only {} are there", what, size, offset,
                 offset > bytes.size() ? 0 : bytes.size() - offset);
  }
  return bytes.substr(offset, size);
}

// Removes the first `size` bytes and returns them.
inline std::string_view take(std::string_view& bytes, std::uint64_t size, std::string_view what) {
  const std::string_view front = slice(bytes, 0, size, what);
  bytes.remove_prefix(size);
  return front;
}

template <class Value>
Value value_at(std::string_view bytes, std::uint64_t offset, std::string_view what) {
  Value value;
  std::memcpy(&value, slice(bytes, offset, sizeof value, what).data(), sizeof value);
  return value;
}

// The NUL-terminated text at `offset`.
inline std::string_view text_at(std::string_view bytes, std::uint64_t offset,
                                std::string_view what) {
  const auto end = bytes.find('\0', offset);
  if (end == std::string_view::npos) fail_damaged("{} runs past its string table", what);
  return bytes.substr(offset, end - offset);
}

// As string_view::find, which is far slower on binary data.
inline std::size_t search(std::string_view bytes, std::string_view mark) {
  if (bytes.empty()) return std::string_view::npos;
  const void* found = ::memmem(bytes.data(), bytes.size(), mark.data(), mark.size());
  return found != nullptr ? static_cast<const char*>(found) - bytes.data() : std::string_view::npos;
}

constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

}  // namespace opreg
