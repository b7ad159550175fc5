// NVRTC has no standard library. The headers in this folder pass for its usual ones, mostly by way
// of libcu++, so that ordinary kernels compile unchanged.
#pragma once

#include <cuda/std/cstddef>

namespace std {
using namespace ::cuda::std;
}
