#include "cache/size_limit.h"

#include <charconv>
#include <cmath>
#include <string>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

// Zero for what is no unit.
double bytes_in(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const auto place = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (place == std::string_view::npos) return 0;
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(1024, place + 1);
  return rest == "b" ? std::pow(1000, place + 1) : 0;
}

}  // namespace

std::optional<std::int64_t> parse_size_limit(std::string_view text, std::string_view setting) {
  const std::string size = lowercase(trim(text));
  if (size == "none") return std::nullopt;
  double number = 0;
  const char* unit =
      std::from_chars(size.data(), size.data() + size.size(), number, std::chars_format::fixed).ptr;
  // Zero is refused: to some tools it means no limit, and to others no cache.
  if (const double bytes = number * bytes_in(std::string(trim(unit))); bytes >= 1 && bytes < 1e18) {
    return static_cast<std::int64_t>(bytes);
  }
  fail(ErrorKind::invalid, "{} must be a size above 0, such as 500M or 20G, or none; not \"{}\"",
       setting, text);
}

std::optional<std::int64_t> size_limit() {
  const std::string text = environment("OPREG_CACHE_SIZE");
  return parse_size_limit(trim(text).empty() ? "5G" : text, "OPREG_CACHE_SIZE");
}

}  // namespace opreg
