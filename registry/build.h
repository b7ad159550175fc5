#pragma once

#include <opreg/build.h>

#include "registry/resolve/code.h"

namespace opreg {

// One call at a time, from any thread. What it throws is that result's failure.
using Collect = std::function<void(const Part&, const Code&)>;

// build_ops as create_bundle describes it.
std::vector<BuildResult> build_for_bundle(const BuildOptions& options, const Collect& collect);

}  // namespace opreg
