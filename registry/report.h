#pragma once

#include <opreg/report.h>

#include "registry/resolve/resolver.h"

namespace opreg {

// status_of, for many ops on one resolver.
OpStatus assess(const Manifest& op, const Machine& machine, Resolver& resolver);

// For assessing many ops. Each takes under a millisecond, so more would not pay for their start.
std::size_t assessing_threads();

}  // namespace opreg
