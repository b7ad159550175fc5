#pragma once

#include <string>
#include <vector>

#include "builders/builder.h"

// What the two host builders share, so that an op which one of them compiles suits the other.
namespace opreg {

// The options for one source, in words that Clang and GCC both take. `compiler_headers` holds
// <stdint.h> and the intrinsics. Throws where the op's own options choose CPU features.
std::vector<std::string> host_options(const BuildRequest& request,
                                      const std::string& compiler_headers);

// The path in a form that no compiler takes for an option.
inline std::string as_operand(const std::string& path) {
  return path.starts_with('-') || path.starts_with('@') ? "./" + path : path;
}

// Unsets the variables, such as CPATH, that change a compiler's work and are in no key.
void forget_compiler_variables();

}  // namespace opreg
