#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {

// An item of `include_dirs`: "include", "$CUTLASS_PATH/include" or "package:NAME/include".
struct IncludeDir {
  std::string variable;
  std::string package;
  std::string path;  // below the variable's value, the package's site folder, or the op's folder
};

inline IncludeDir parse_include_dir(std::string_view text) {
  constexpr std::string_view package_mark = "package:";
  const std::string_view first = text.substr(0, text.find('/'));
  const std::string rest(
      text.substr(std::min(text.find_first_not_of('/', first.size()), text.size())));
  if (first.starts_with('$')) {
    const bool braced = first.starts_with("${") && first.ends_with('}');
    const std::string_view name = braced ? first.substr(2, first.size() - 3) : first.substr(1);
    if (!is_identifier(name)) fail(ErrorKind::invalid, "write a variable as $NAME/folder");
    return {.variable = std::string(name), .path = rest};
  }
  if (first.starts_with(package_mark)) {
    if (first == package_mark || rest.empty()) {
      fail(ErrorKind::invalid, "write a package as package:NAME/folder/in/site-packages");
    }
    return {.package = std::string(first.substr(package_mark.size())), .path = rest};
  }
  return {.path = std::string(text)};
}

}  // namespace opreg
