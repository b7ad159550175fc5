#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace opreg {

inline constexpr std::int64_t max_remote_entry = 256 << 20;
inline constexpr std::int64_t max_remote_list = 64 << 10;

// A second for each mebibyte that has moved, so that a large entry is not taken for a stall.
constexpr std::chrono::milliseconds time_bought_by(std::int64_t bytes) {
  return std::chrono::milliseconds(bytes * 1000 >> 20);
}

inline constexpr std::string_view too_slow = "it was slower than OPREG_REMOTE_TIMEOUT allows";

}  // namespace opreg
