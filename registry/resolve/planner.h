#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "builders/obstacle.h"
#include "registry/resolve/destination.h"
#include "registry/resolve/part.h"
#include "registry/resolve/toolkit_finder.h"
#include "registry/resolve/trace.h"

namespace opreg {

// The targets that would serve the destination, the best first.
std::vector<Arch> wanted_targets(const Part& part, const Destination& destination);

// Where the op's own `archs` leave the destination out, whatever is installed.
std::optional<Obstacle> excluded_by_archs(const Part& part, const Destination& destination);

// For a destination that they do not leave out. Every builder is chosen from here.
std::variant<Plan, Obstacle> plan_build(const Part& part, const Destination& destination,
                                        const Store& cache, ToolkitFinder& toolkits,
                                        const Trace& trace);

}  // namespace opreg
