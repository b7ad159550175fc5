#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// What the log of a failed compile tells.
namespace opreg {

// The text between `opening` and the next double quote, on each line of the log that has it.
std::vector<std::string> quoted_after(std::string_view opening, std::string_view log);

std::vector<std::string> missing_headers(std::string_view log);

// What is wrong with the kernels' names in this source, less the errors that follow from it in
// opreg's own expressions.
std::string errors_in_names(std::string_view log, std::string_view source);

// nvcc includes a good deal before each source, and NVRTC nothing. These are the headers that have
// the names which the source took for granted.
std::vector<std::string> implied_headers(std::string_view log);

// Lines to end the error with, where the source holds host code or wants more of the standard
// library than there is. Otherwise empty.
std::string advice_on_limits(std::string_view log);

// The same, where the first error is on a library's line that one of the op's macros rewrites.
std::string advice_on_macros(std::string_view log, std::span<const std::string> defines);

}  // namespace opreg
