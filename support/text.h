#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opreg {

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

std::string join(std::span<const std::string> pieces, std::string_view separator = ", ");
std::string_view trim(std::string_view text);
std::string without_blanks(std::string text);
std::string_view without_bom(std::string_view text);

// A command-line option without its leading dashes.
std::string_view option_name(std::string_view option);

// ASCII only, so that the host's locale changes nothing.
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);
bool is_identifier(std::string_view text);
bool is_one_line(std::string_view text);  // with no control character but tabs

// " (did you mean "x"?)" where one of `known` is a slip of the finger away, else nothing.
std::string suggestion(std::string_view typed, std::span<const std::string> known);

// An unset variable reads as empty.
std::string environment(const char* name);

}  // namespace opreg
