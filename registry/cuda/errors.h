#pragma once

#include <string>

namespace opreg::cuda {

inline constexpr int requires_newer_driver = 36;
inline constexpr int no_device = 100;

// The CUresult's name and meaning and, on a line of its own, what to do.
std::string explain_code(int code);

[[noreturn]] void fail_with_code(const char* function, int code);

}  // namespace opreg::cuda
