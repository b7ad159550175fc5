#pragma once

#include <optional>
#include <string>
#include <variant>

#include "cache/store.h"
#include "registry/resolve/planner.h"

namespace opreg {

// Finds the header libraries that the plan's `include_dirs` name by variable or by package. A
// package counts by its build, as a toolkit's headers do, so it joins the compiler's identity.
std::variant<Plan, Obstacle> with_libraries(Plan plan, const Part& part, const Store& cache);

}  // namespace opreg
