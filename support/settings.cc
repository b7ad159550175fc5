#include "support/settings.h"

#include <charconv>
#include <filesystem>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

std::string absolute(std::string_view path) {
  std::error_code error;
  std::string whole = std::filesystem::absolute(path, error);
  if (!error) return whole;
  // The path is not repeated, as it may be a mistyped key.
  fail(ErrorKind::invalid,
       "a variable holds a relative path, and there is no working directory: {}", error.message());
}

}  // namespace

bool switch_setting(const char* name, bool unset) {
  const std::string value = lowercase(trim(environment(name)));
  if (value.empty()) return unset;
  if (value == "on" || value == "1" || value == "true" || value == "yes") return true;
  if (value == "off" || value == "0" || value == "false" || value == "no") return false;
  fail(ErrorKind::invalid, "{} must be on or off, not \"{}\"", name, environment(name));
}

std::chrono::seconds seconds_setting(const char* name, std::chrono::seconds unset) {
  const std::string value(trim(environment(name)));
  if (value.empty()) return unset;
  int seconds = 0;
  const char* end = value.data() + value.size();
  if (std::from_chars(value.data(), end, seconds).ptr != end || seconds <= 0) {
    fail(ErrorKind::invalid, "{} must be a number of seconds above 0, not \"{}\"", name, value);
  }
  return std::chrono::seconds(seconds);
}

std::string typed_path(std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  if (path != "~" && !path.starts_with("~/")) return absolute(path);
  const std::string home = environment("HOME");
  if (home.empty()) fail(ErrorKind::invalid, "HOME is not set, so {} names no folder", path);
  return absolute(home).append(path.substr(1));
}

}  // namespace opreg
