#pragma once

#include <optional>
#include <string>
#include <variant>

#include "registry/resolve/destination.h"
#include "registry/resolve/part.h"
#include "registry/resolve/toolkit_finder.h"
#include "registry/resolve/trace.h"

namespace opreg {

struct Obstacle {
  std::string reason;
  std::string fix;
};

// The targets that would serve the destination, the best first.
std::vector<Arch> wanted_targets(const Part& part, const Destination& destination);

// Where the op's own `archs` leave the destination out, whatever is installed.
std::optional<Obstacle> excluded_by_archs(const Part& part, const Destination& destination);

// For a destination that they do not leave out.
std::variant<Plan, Obstacle> plan_build(const Part& part, const Destination& destination,
                                        ToolkitFinder& toolkits, const Trace& trace);

// The same for device code, with no search and no process; nothing where memory does not settle it.
std::optional<Plan> recall_plan(const Part& part, const Destination& destination,
                                const ToolkitFinder& toolkits, const Trace& trace);

}  // namespace opreg
