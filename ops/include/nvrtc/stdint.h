#pragma once

// The types need no toolkit header. The macros must be libcu++'s own, or it would redefine them.
#if __has_include(<cuda/std/cstdint>)
#include <cuda/std/cstdint>
#endif

// As libcu++ has them under NVRTC.
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
typedef int64_t intptr_t;
typedef uint64_t uintptr_t;
