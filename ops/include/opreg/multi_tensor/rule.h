// What the GPU and CPU halves of <opreg/multi_tensor.h> share.
#pragma once

#include <opreg/numeric.h>

// An array stays in registers only where the loops that index it are unrolled. Unrolling any other
// loop just lengthens the build.
#ifdef __CUDACC__
#define OPREG_UNROLL _Pragma("unroll")
#define OPREG_NO_UNROLL _Pragma("unroll 1")
#else
#define OPREG_UNROLL _Pragma("GCC unroll 16")
#define OPREG_NO_UNROLL _Pragma("GCC unroll 1")
#endif

namespace op::multi_tensor {

// The tensors at one position of the lists. They share a dense layout, so each is a flat run.
template <int list_count>
struct Group {
  char* data[list_count];
  DType dtypes[list_count];
  int64 size;
};

OPREG_INLINE constexpr bool takes(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float16 || dtype == DType::bfloat16;
}

// The last position in `sorted` whose value is at most `wanted`. The first one's must be.
template <class Value, class Index>
OPREG_INLINE Index last_at_most(const Value* sorted, Index count, Value wanted) {
  Index low = 0;
  for (Index high = count; high - low > 1;) {
    const Index middle = (low + high) / 2;
    if (sorted[middle] <= wanted) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

// The first flag is the lowest bit.
template <class... Flags>
OPREG_INLINE constexpr unsigned mask_of(Flags... flags) {
  unsigned mask = 0;
  unsigned bit = 1;
  ((mask |= flags ? bit : 0, bit *= 2), ...);
  return mask;
}

template <class Parameter>
struct IsWritten {
  static constexpr bool value = false;
};
template <>
struct IsWritten<float&> {
  static constexpr bool value = true;
};

template <class CallOperator>
struct Operands;
template <class Rule, class... Parameters>
struct Operands<void (Rule::*)(Parameters...) const> {
  static constexpr int count = sizeof...(Parameters);
  static constexpr unsigned written = mask_of(IsWritten<Parameters>::value...);

  OPREG_INLINE static constexpr bool writes(int list) { return (written >> list & 1) != 0; }
};

// How many lists a rule takes and which it writes, read from its call operator.
template <class Rule>
using OperandsOf = Operands<decltype(&Rule::operator())>;

// rule(values[0][lane], values[1][lane], ...)
template <class Rule, int list_count, int lanes, class... Taken>
OPREG_INLINE void apply(const Rule& rule, float (&values)[list_count][lanes], int lane,
                        Taken&... taken) {
  if constexpr (sizeof...(Taken) == list_count) {
    rule(taken...);
  } else {
    apply(rule, values, lane, taken..., values[sizeof...(Taken)][lane]);
  }
}

}  // namespace op::multi_tensor
