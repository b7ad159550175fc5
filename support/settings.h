#pragma once

#include <chrono>
#include <string>
#include <string_view>

// Environment variables with a type. A value that makes no sense is an error, never a default.
namespace opreg {

bool switch_setting(const char* name, bool unset);
std::chrono::seconds seconds_setting(const char* name, std::chrono::seconds unset);

// Makes a variable's path absolute. A leading "~" is the home folder, as no shell has seen a value
// from a Dockerfile or a job's YAML.
std::string typed_path(std::string_view path);

}  // namespace opreg
