#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace opreg::cli {

enum class Colour : std::uint8_t { red = 31, green = 32, yellow = 33 };

// Coloured only where the stream is a terminal, and NO_COLOR is not set.
std::string painted(std::string_view text, Colour colour, std::FILE* stream = stdout);

// Moves every line but the first to the right.
std::string hanging(std::string_view text, std::size_t indent);

// "  label   text\n", the layout of opreg's errors.
std::string labelled(std::string_view label, std::string_view text, std::size_t width = 7);

}  // namespace opreg::cli
