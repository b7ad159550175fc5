// One 16-bit float and its pair. <cuda_fp16.h> and <cuda_bf16.h> each include this, after naming:
//   __EMU_ONE, __EMU_TWO         the two types
//   __EMU_STORED, __EMU_ROUND    the type and the conversion of <opreg/numeric.h>
//   __EMU_NAME(before, after)    a function's name, with "half" or "bfloat16" in the middle

struct alignas(2) __EMU_RAW(__EMU_ONE) {
  unsigned short x;
};

struct alignas(2) __EMU_ONE {
  unsigned short __x;

  __EMU_ONE() = default;
  constexpr __EMU_ONE(__EMU_RAW(__EMU_ONE) raw) : __x(raw.x) {}
  __EMU_ONE(float value) : __x(__EMU_ROUND(value).bits) {}
  __EMU_ONE(double value) : __EMU_ONE(__emu_round_to_odd(value)) {}
  template <class Integer, class = decltype(Integer() % 1)>
  __EMU_ONE(Integer value) : __EMU_ONE((double)value) {}

  operator float() const { return op::to_float(__EMU_STORED{__x}); }
  operator __EMU_RAW(__EMU_ONE)() const { return {__x}; }
};

struct alignas(4) __EMU_TWO {
  __EMU_ONE x, y;

  __EMU_TWO() = default;
  constexpr __EMU_TWO(__EMU_ONE low, __EMU_ONE high) : x(low), y(high) {}
};

__EMU_INLINE float __EMU_NAME(__, 2float)(__EMU_ONE a) { return a; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__float2, )(float a) { return a; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__float2, _rn)(float a) { return a; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__double2, )(double a) { return a; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__int2, _rn)(int a) { return a; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__uint2, _rn)(unsigned a) { return a; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__short2, _rn)(short a) { return a; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__ushort2, _rn)(unsigned short a) { return a; }
__EMU_INLINE int __EMU_NAME(__, 2int_rn)(__EMU_ONE a) { return __float2int_rn(a); }
__EMU_INLINE int __EMU_NAME(__, 2int_rz)(__EMU_ONE a) { return __float2int_rz(a); }
__EMU_CAST(__EMU_NAME(__, _as_short), short, __EMU_ONE)
__EMU_CAST(__EMU_NAME(__, _as_ushort), unsigned short, __EMU_ONE)
__EMU_CAST(__EMU_NAME(__short_as_, ), __EMU_ONE, short)
__EMU_CAST(__EMU_NAME(__ushort_as_, ), __EMU_ONE, unsigned short)

__EMU_INLINE __EMU_TWO __EMU_NAME(make_, 2)(__EMU_ONE a, __EMU_ONE b) { return {a, b}; }
__EMU_INLINE __EMU_TWO __EMU_NAME(__halves2, 2)(__EMU_ONE a, __EMU_ONE b) { return {a, b}; }
__EMU_INLINE __EMU_TWO __EMU_NAME(__floats2, 2_rn)(float a, float b) { return {a, b}; }
__EMU_INLINE __EMU_TWO __EMU_NAME(__float2, 2_rn)(float a) { return {a, a}; }
__EMU_INLINE __EMU_TWO __EMU_NAME(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }
__EMU_INLINE __EMU_TWO __EMU_NAME(__low2, 2)(__EMU_TWO a) { return {a.x, a.x}; }
__EMU_INLINE __EMU_TWO __EMU_NAME(__high2, 2)(__EMU_TWO a) { return {a.y, a.y}; }
__EMU_INLINE __EMU_TWO __EMU_NAME(__lows2, 2)(__EMU_TWO a, __EMU_TWO b) { return {a.x, b.x}; }
__EMU_INLINE __EMU_TWO __EMU_NAME(__highs2, 2)(__EMU_TWO a, __EMU_TWO b) { return {a.y, b.y}; }
__EMU_INLINE __EMU_TWO __lowhigh2highlow(__EMU_TWO a) { return {a.y, a.x}; }
__EMU_INLINE float2 __EMU_NAME(__, 22float2)(__EMU_TWO a) { return {a.x, a.y}; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__low2, )(__EMU_TWO a) { return a.x; }
__EMU_INLINE __EMU_ONE __EMU_NAME(__high2, )(__EMU_TWO a) { return a.y; }
__EMU_INLINE float __low2float(__EMU_TWO a) { return a.x; }
__EMU_INLINE float __high2float(__EMU_TWO a) { return a.y; }

// clang-format off
__EMU_ARITHMETIC(add, +) __EMU_ARITHMETIC(sub, -) __EMU_ARITHMETIC(mul, *)
__EMU_OPERATOR(__hdiv, __h2div, /)
__EMU_PAIRWISE(__hmax, __hmax2, fmaxf(a, b)) __EMU_PAIRWISE(__hmin, __hmin2, fminf(a, b))
__EMU_COMPARISON(eq, ==, x == y) __EMU_COMPARISON(ne, !=, x < y || x > y)
__EMU_COMPARISON(lt, <, x < y) __EMU_COMPARISON(le, <=, x <= y)
__EMU_COMPARISON(gt, >, x > y) __EMU_COMPARISON(ge, >=, x >= y)
__EMU_LANEWISE(__habs, __habs2, fabsf) __EMU_LANEWISE(__hneg, __hneg2, -(float))
__EMU_LANEWISE(hceil, h2ceil, ceilf) __EMU_LANEWISE(hcos, h2cos, cosf)
__EMU_LANEWISE(hexp, h2exp, expf) __EMU_LANEWISE(hexp2, h2exp2, exp2f)
__EMU_LANEWISE(hexp10, h2exp10, exp10f) __EMU_LANEWISE(hfloor, h2floor, floorf)
__EMU_LANEWISE(hlog, h2log, logf) __EMU_LANEWISE(hlog2, h2log2, log2f)
__EMU_LANEWISE(hlog10, h2log10, log10f) __EMU_LANEWISE(hrcp, h2rcp, __frcp_rn)
__EMU_LANEWISE(hrint, h2rint, rintf) __EMU_LANEWISE(hrsqrt, h2rsqrt, rsqrtf)
__EMU_LANEWISE(hsin, h2sin, sinf) __EMU_LANEWISE(hsqrt, h2sqrt, sqrtf)
__EMU_LANEWISE(htanh, h2tanh, tanhf) __EMU_LANEWISE(htrunc, h2trunc, truncf);
// clang-format on

__EMU_INLINE __EMU_ONE operator+(__EMU_ONE a) { return a; }
__EMU_INLINE __EMU_ONE operator-(__EMU_ONE a) { return __hneg(a); }
__EMU_INLINE __EMU_TWO operator-(__EMU_TWO a) { return __hneg2(a); }
__EMU_INLINE bool __hisnan(__EMU_ONE a) { return isnan((float)a); }
__EMU_INLINE int __hisinf(__EMU_ONE a) { return __builtin_isinf_sign((float)a); }

__EMU_INLINE __EMU_ONE __hfma(__EMU_ONE a, __EMU_ONE b, __EMU_ONE c) {
  return (double)a * (double)b + (double)c;
}
__EMU_INLINE __EMU_TWO __hfma2(__EMU_TWO a, __EMU_TWO b, __EMU_TWO c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

__EMU_SHUFFLES(__EMU_ONE)
__EMU_SHUFFLES(__EMU_TWO)
__EMU_ATOMIC_ADD(__EMU_ONE, unsigned short)
__EMU_ATOMIC_ADD(__EMU_TWO, unsigned)

#undef __EMU_ONE
#undef __EMU_TWO
#undef __EMU_STORED
#undef __EMU_ROUND
#undef __EMU_NAME
