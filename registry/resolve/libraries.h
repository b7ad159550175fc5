#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "cache/store.h"
#include "registry/resolve/planner.h"

namespace opreg {

enum class Packages : std::uint8_t { remembered, sought };

// Finds the header libraries that the plan's `include_dirs` name by variable or by package. A
// package counts by its build, as a toolkit's headers do, so it joins the compiler's identity.
std::variant<Plan, Obstacle> with_libraries(Plan plan, const Part& part, const Store& cache,
                                            Packages packages);

// For code from elsewhere: how the packages that it was built with differ from those installed
// here. A node need not have them.
std::optional<std::string> other_libraries(const std::string& compiler, const std::string& target,
                                           const Part& part, const Store& cache);

}  // namespace opreg
