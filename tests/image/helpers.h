#pragma once

#include <gmock/gmock.h>
#include <opreg/arch.h>

#include <cstring>
#include <ostream>
#include <string>
#include <string_view>

#include "support/files.h"
#include "support/text.h"

namespace opreg {

inline void PrintTo(const Arch& arch, std::ostream* out) { *out << to_string(arch); }
inline void PrintTo(const Version& version, std::ostream* out) { *out << to_string(version); }

inline std::string sample(std::string_view name) {
  return read_file(path_in(SAMPLES, name)).value();
}

inline Arch arch(std::string_view text) { return parse_archs(text).at(0); }

template <class Value>
std::string patched(std::string bytes, std::size_t offset, Value value) {
  std::memcpy(&bytes.at(offset), &value, sizeof value);
  return bytes;
}

// The message of the Error that the action throws.
template <class Action>
std::string refusal(const Action& action, ErrorKind kind = ErrorKind::failed) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  return "nothing was refused";
}

}  // namespace opreg
