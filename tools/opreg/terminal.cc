#include "tools/opreg/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

namespace opreg::cli {

std::string painted(std::string_view text, Colour colour, std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  if ((no_colour != nullptr && *no_colour != '\0') || ::isatty(::fileno(stream)) == 0) {
    return std::string(text);
  }
  return fmt::format("\033[{}m{}\033[0m", static_cast<int>(colour), text);
}

std::string hanging(std::string_view text, std::size_t indent) {
  std::string moved;
  for (const char c : text) {
    moved += c;
    if (c == '\n') moved.append(indent, ' ');
  }
  return moved;
}

std::string labelled(std::string_view label, std::string_view text, std::size_t width) {
  return fmt::format("  {:<{}} {}\n", label, width, hanging(text, width + 3));
}

}  // namespace opreg::cli
