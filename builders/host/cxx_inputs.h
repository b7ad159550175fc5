#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "builders/builder.h"

// A system compiler tells which files it read, but not where else it looked. So every place where
// it could have looked counts: that may rebuild without need, and never misses a change.
namespace opreg {

// The prerequisites of the Makefile rules that -M writes.
std::vector<std::string> prerequisites_in(std::string_view rules);

// The files that were `read`, as they are now, and the paths that would shadow them or answer a
// __has_include. `compiler_headers` counts by the compiler's build.
std::vector<Input> inputs_behind(const std::vector<std::string>& read, const BuildRequest& request,
                                 const std::string& compiler_headers);

}  // namespace opreg
