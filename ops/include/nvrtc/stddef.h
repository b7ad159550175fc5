#pragma once
// NVRTC defines size_t and ptrdiff_t itself.

// libcu++ would redefine offsetof if it came later. In CUDA 12 its own is not a constant.
#if __has_include(<cuda/std/cstddef>)
#include <cuda/std/cstddef>
#endif

#undef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
