#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "support/fail.h"

// The pieces of the stored formats: little-endian values, and sections, each a u64 size and that
// many bytes. Taking moves the view past what was taken.
namespace opreg {

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void append_section(std::string& bytes, std::string_view section) {
  append(bytes, std::uint64_t{section.size()});
  bytes += section;
}

inline std::string_view take(std::string_view& bytes, std::size_t size) {
  if (size > bytes.size()) fail(ErrorKind::failed, "it is cut short");
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

template <class T>
T take(std::string_view& bytes) {
  T value;
  std::memcpy(&value, take(bytes, sizeof value).data(), sizeof value);
  return value;
}

inline std::string_view take_section(std::string_view& bytes) {
  return take(bytes, take<std::uint64_t>(bytes));
}

}  // namespace opreg
