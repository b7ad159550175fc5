// Device maths, by way of the C library's. The fast intrinsics are as exact as the slow ones.
#pragma once

// Declares name() for both types, and namef().
#define __EMU_MATHS(Result, name, parameters, arguments)                                      \
  __EMU_INLINE Result(double) name parameters(double) { return __builtin_##name arguments; }  \
  __EMU_INLINE Result(float) name parameters(float) { return __builtin_##name##f arguments; } \
  __EMU_INLINE Result(float) name##f parameters(float) { return __builtin_##name##f arguments; }
#define __EMU_REAL(Real) Real
#define __EMU_INT(Real) int
#define __EMU_LONG(Real) long
#define __EMU_LONG_LONG(Real) long long
#define __EMU_X(Real) (Real x)
#define __EMU_XY(Real) (Real x, Real y)
#define __EMU_XYZ(Real) (Real x, Real y, Real z)
#define __EMU_X_INT(Real) (Real x, int y)
#define __EMU_X_TO_INT(Real) (Real x, int* y)
#define __EMU_XY_TO_INT(Real) (Real x, Real y, int* z)

// As in <cmath>, integers and mixed arguments count as doubles.
#define __EMU_UNARY(name)                                   \
  __EMU_MATHS(__EMU_REAL, name, __EMU_X, (x))               \
  template <class Integer, class = decltype(Integer() % 1)> \
  __EMU_INLINE double name(Integer x) {                     \
    return name((double)x);                                 \
  }
#define __EMU_BINARY(name)                                                            \
  __EMU_MATHS(__EMU_REAL, name, __EMU_XY, (x, y))                                     \
  template <class First, class Second,                                                \
            class = char[__is_arithmetic(First) && __is_arithmetic(Second) ? 1 : -1]> \
  __EMU_INLINE double name(First x, Second y) {                                       \
    return name((double)x, (double)y);                                                \
  }

// clang-format off
__EMU_UNARY(acos) __EMU_UNARY(acosh) __EMU_UNARY(asin) __EMU_UNARY(asinh) __EMU_UNARY(atan)
__EMU_UNARY(atanh) __EMU_UNARY(cbrt) __EMU_UNARY(ceil) __EMU_UNARY(cos) __EMU_UNARY(cosh)
__EMU_UNARY(erf) __EMU_UNARY(erfc) __EMU_UNARY(exp) __EMU_UNARY(exp2) __EMU_UNARY(exp10)
__EMU_UNARY(expm1) __EMU_UNARY(fabs) __EMU_UNARY(floor) __EMU_UNARY(lgamma) __EMU_UNARY(log)
__EMU_UNARY(log10) __EMU_UNARY(log1p) __EMU_UNARY(log2) __EMU_UNARY(logb) __EMU_UNARY(nearbyint)
__EMU_UNARY(rint) __EMU_UNARY(round) __EMU_UNARY(sin) __EMU_UNARY(sinh) __EMU_UNARY(sqrt)
__EMU_UNARY(tan) __EMU_UNARY(tanh) __EMU_UNARY(tgamma) __EMU_UNARY(trunc)
__EMU_BINARY(atan2) __EMU_BINARY(copysign) __EMU_BINARY(fdim) __EMU_BINARY(fmax) __EMU_BINARY(fmin)
__EMU_BINARY(fmod) __EMU_BINARY(hypot) __EMU_BINARY(nextafter) __EMU_BINARY(pow)
__EMU_BINARY(remainder);
// clang-format on

__EMU_MATHS(__EMU_REAL, fma, __EMU_XYZ, (x, y, z))
__EMU_MATHS(__EMU_REAL, ldexp, __EMU_X_INT, (x, y))
__EMU_MATHS(__EMU_REAL, scalbn, __EMU_X_INT, (x, y))
__EMU_MATHS(__EMU_REAL, frexp, __EMU_X_TO_INT, (x, y))
__EMU_MATHS(__EMU_REAL, remquo, __EMU_XY_TO_INT, (x, y, z))
__EMU_MATHS(__EMU_INT, ilogb, __EMU_X, (x))
__EMU_MATHS(__EMU_LONG, lrint, __EMU_X, (x))
__EMU_MATHS(__EMU_LONG, lround, __EMU_X, (x))
__EMU_MATHS(__EMU_LONG_LONG, llrint, __EMU_X, (x))
__EMU_MATHS(__EMU_LONG_LONG, llround, __EMU_X, (x))
__EMU_INLINE float pow(float x, int y) { return powf(x, y); }

// What the C library lacks, worked out in double.
#define __EMU_DERIVED(name, ...)                               \
  __EMU_INLINE double name(double x) { return __VA_ARGS__; }   \
  __EMU_INLINE float name(float x) { return name((double)x); } \
  __EMU_INLINE float name##f(float x) { return name((double)x); }

__EMU_DERIVED(rsqrt, 1 / sqrt(x))
__EMU_DERIVED(rcbrt, 1 / cbrt(x))
__EMU_DERIVED(normcdf, erfc(-x * 0.70710678118654752440) / 2)
__EMU_DERIVED(sinpi, x == rint(x) ? 0 * x : sin(remainder(x, 2.0) * 3.14159265358979323846))
__EMU_DERIVED(cospi, sinpi(0.5 - fabs(remainder(x, 2.0))))

#define __EMU_FOR_REAL(Real, f, prefix)                                                     \
  __EMU_INLINE Real abs(Real x) { return fabs(x); }                                         \
  __EMU_INLINE Real min(Real x, Real y) { return fmin(x, y); }                              \
  __EMU_INLINE Real max(Real x, Real y) { return fmax(x, y); }                              \
  __EMU_INLINE bool isnan(Real x) { return __builtin_isnan(x); }                            \
  __EMU_INLINE bool isinf(Real x) { return __builtin_isinf(x); }                            \
  __EMU_INLINE bool isfinite(Real x) { return __builtin_isfinite(x); }                      \
  __EMU_INLINE bool signbit(Real x) { return __builtin_signbit(x); }                        \
  __EMU_INLINE int __isnan##f(Real x) { return isnan(x); }                                  \
  __EMU_INLINE int __isinf##f(Real x) { return isinf(x); }                                  \
  __EMU_INLINE Real nan##f(const char*) { return __builtin_nan(""); }                       \
  __EMU_INLINE void sincos##f(Real x, Real* s, Real* c) { *s = sin(x), *c = cos(x); }       \
  __EMU_INLINE void sincospi##f(Real x, Real* s, Real* c) { *s = sinpi(x), *c = cospi(x); } \
  __EMU_INLINE Real modf##f(Real x, Real* whole) {                                          \
    *whole = trunc(x);                                                                      \
    return copysign(isinf(x) ? 0 : x - *whole, x);                                          \
  }                                                                                         \
  __EMU_INLINE Real __fma##f##_rn(Real x, Real y, Real z) { return fma(x, y, z); }          \
  __EMU_INLINE Real prefix##add_rn(Real x, Real y) { __EMU_UNFUSED return x + y; }          \
  __EMU_INLINE Real prefix##sub_rn(Real x, Real y) { __EMU_UNFUSED return x - y; }          \
  __EMU_INLINE Real prefix##mul_rn(Real x, Real y) { __EMU_UNFUSED return x * y; }          \
  __EMU_INLINE Real prefix##div_rn(Real x, Real y) { return x / y; }                        \
  __EMU_INLINE Real prefix##rcp_rn(Real x) { return 1 / x; }                                \
  __EMU_INLINE Real prefix##sqrt_rn(Real x) { return sqrt(x); }
#define __EMU_UNFUSED _Pragma("clang fp contract(off)")

__EMU_FOR_REAL(float, f, __f)
__EMU_FOR_REAL(double, , __d)

__EMU_INLINE double min(float x, double y) { return fmin(x, y); }
__EMU_INLINE double min(double x, float y) { return fmin(x, y); }
__EMU_INLINE double max(float x, double y) { return fmax(x, y); }
__EMU_INLINE double max(double x, float y) { return fmax(x, y); }

#define __EMU_FAST(name) \
  __EMU_INLINE float __##name(float x) { return name(x); }
// clang-format off
__EMU_FAST(cosf) __EMU_FAST(exp10f) __EMU_FAST(expf) __EMU_FAST(log10f) __EMU_FAST(log2f)
__EMU_FAST(logf) __EMU_FAST(sinf) __EMU_FAST(tanf) __EMU_FAST(tanhf);
// clang-format on
__EMU_INLINE float __powf(float x, float y) { return powf(x, y); }
__EMU_INLINE float __fdividef(float x, float y) { return x / y; }
__EMU_INLINE float fdividef(float x, float y) { return x / y; }
__EMU_INLINE float __frsqrt_rn(float x) { return rsqrtf(x); }
__EMU_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__EMU_INLINE void __sincosf(float x, float* s, float* c) { sincosf(x, s, c); }

// The builder makes every cast to an integer saturate, as a GPU's does.
#define __EMU_TO_INTEGER(Real, name, Integer)                              \
  __EMU_INLINE Integer __##Real##2##name##_rn(Real x) { return rint(x); }  \
  __EMU_INLINE Integer __##Real##2##name##_rz(Real x) { return x; }        \
  __EMU_INLINE Integer __##Real##2##name##_rd(Real x) { return floor(x); } \
  __EMU_INLINE Integer __##Real##2##name##_ru(Real x) { return ceil(x); }  \
  __EMU_INLINE Real __##name##2##Real##_rn(Integer x) { return x; }
#define __EMU_TO_INTEGERS(Real)          \
  __EMU_TO_INTEGER(Real, int, int)       \
  __EMU_TO_INTEGER(Real, uint, unsigned) \
  __EMU_TO_INTEGER(Real, ll, long long)  \
  __EMU_TO_INTEGER(Real, ull, unsigned long long)

__EMU_TO_INTEGERS(float)
__EMU_TO_INTEGERS(double)
__EMU_INLINE float __double2float_rn(double x) { return x; }
