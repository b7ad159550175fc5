#pragma once

#include <chrono>

// Environment variables with a type. A value that makes no sense is an error, never a default.
namespace opreg {

bool switch_setting(const char* name, bool unset);
std::chrono::seconds seconds_setting(const char* name, std::chrono::seconds unset);

}  // namespace opreg
