#pragma once

#include <string>
#include <vector>

#include "cache/store.h"
#include "registry/resolve/planner.h"

namespace opreg {

// Each way in which the planned build differs from the op's last one in the cache, in words.
std::vector<std::string> changes_since_last_build(const Store& cache, const Part& part,
                                                  const Plan& plan);

}  // namespace opreg
