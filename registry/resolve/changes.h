#pragma once

#include <string>
#include <vector>

#include "cache/store.h"
#include "registry/resolve/planner.h"

namespace opreg {

// In words. A fact that one recipe lacks counts as empty.
std::vector<std::string> changes_between(const Recipe& was, const Recipe& is);

// Each way in which the planned build differs from the op's last one in the cache, in words.
std::vector<std::string> changes_since_last_build(const Store& cache, const Part& part,
                                                  const Plan& plan);

}  // namespace opreg
