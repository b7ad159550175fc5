#pragma once

#include "registry/resolve/planner.h"

// Which NVRTC compiles an op's device code, and for which target.
namespace opreg {

std::variant<Plan, Obstacle> plan_device_code(const Part& part, const Destination& destination,
                                              ToolkitFinder& toolkits, const Trace& trace);

// The same with no search and no process. Nothing where memory does not settle it, or for any other
// kind of part.
std::optional<Plan> recall_plan(const Part& part, const Destination& destination,
                                const ToolkitFinder& toolkits, const Trace& trace);

}  // namespace opreg
