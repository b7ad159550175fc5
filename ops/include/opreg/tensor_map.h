// A CUtensorMap for kernels and host code, with no need of cuda.h.
#pragma once

#include <opreg/numeric.h>

namespace op {

// Host code gets one from Call::tensor_map. A kernel takes it as `const __grid_constant__`.
struct alignas(64) TensorMap {
  uint64 opaque[16];
};

}  // namespace op
