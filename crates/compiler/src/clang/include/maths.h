
// Maths. What PTX has instructions for needs no library, and the rest calls libdevice.
namespace std {}

// `name` for doubles and floats, in `std` too, and `namef`.
#define WARPSMITH_UNARY(name, prefix)                                                                     \
  WARPSMITH_DEVICE float name##f(float x) { return prefix##name##f(x); }                                  \
  WARPSMITH_DEVICE float name(float x) { return prefix##name##f(x); }                                     \
  WARPSMITH_DEVICE double name(double x) { return prefix##name(x); }                                      \
  template <class T, class = decltype(T() % 2)> WARPSMITH_DEVICE double name(T x) { return prefix##name(x); } \
  namespace std { using ::name; using ::name##f; }
#define WARPSMITH_BINARY(name, prefix)                                                                    \
  WARPSMITH_DEVICE float name##f(float x, float y) { return prefix##name##f(x, y); }                      \
  WARPSMITH_DEVICE float name(float x, float y) { return prefix##name##f(x, y); }                         \
  WARPSMITH_DEVICE double name(double x, double y) { return prefix##name(x, y); }                         \
  template <class _Ap, class _Bp, class = decltype(double(_Ap() * _Bp()))>                                \
  WARPSMITH_DEVICE double name(_Ap x, _Bp y) { return prefix##name(x, y); }                               \
  namespace std { using ::name; using ::name##f; }
#define WARPSMITH_LIBRARY_UNARY(name)                                                                     \
  extern "C" __device__ float __nv_##name##f(float);                                                      \
  extern "C" __device__ double __nv_##name(double);                                                       \
  WARPSMITH_UNARY(name, __nv_)
#define WARPSMITH_LIBRARY_BINARY(name)                                                                    \
  extern "C" __device__ float __nv_##name##f(float, float);                                               \
  extern "C" __device__ double __nv_##name(double, double);                                               \
  WARPSMITH_BINARY(name, __nv_)

WARPSMITH_UNARY(sqrt, __builtin_)
WARPSMITH_UNARY(fabs, __builtin_)
WARPSMITH_UNARY(floor, __builtin_)
WARPSMITH_UNARY(ceil, __builtin_)
WARPSMITH_UNARY(trunc, __builtin_)
WARPSMITH_UNARY(round, __builtin_)
WARPSMITH_UNARY(rint, __builtin_)
WARPSMITH_UNARY(nearbyint, __builtin_)
WARPSMITH_BINARY(fmin, __builtin_)
WARPSMITH_BINARY(fmax, __builtin_)
WARPSMITH_BINARY(fmod, __builtin_)
WARPSMITH_BINARY(copysign, __builtin_)

WARPSMITH_LIBRARY_UNARY(exp)
WARPSMITH_LIBRARY_UNARY(exp2)
WARPSMITH_LIBRARY_UNARY(exp10)
WARPSMITH_LIBRARY_UNARY(expm1)
WARPSMITH_LIBRARY_UNARY(log)
WARPSMITH_LIBRARY_UNARY(log2)
WARPSMITH_LIBRARY_UNARY(log10)
WARPSMITH_LIBRARY_UNARY(log1p)
WARPSMITH_LIBRARY_UNARY(sin)
WARPSMITH_LIBRARY_UNARY(cos)
WARPSMITH_LIBRARY_UNARY(tan)
WARPSMITH_LIBRARY_UNARY(asin)
WARPSMITH_LIBRARY_UNARY(acos)
WARPSMITH_LIBRARY_UNARY(atan)
WARPSMITH_LIBRARY_UNARY(sinh)
WARPSMITH_LIBRARY_UNARY(cosh)
WARPSMITH_LIBRARY_UNARY(tanh)
WARPSMITH_LIBRARY_UNARY(cbrt)
WARPSMITH_LIBRARY_UNARY(erf)
WARPSMITH_LIBRARY_UNARY(erfc)
WARPSMITH_LIBRARY_UNARY(lgamma)
WARPSMITH_LIBRARY_UNARY(tgamma)
WARPSMITH_LIBRARY_BINARY(pow)
WARPSMITH_LIBRARY_BINARY(atan2)
WARPSMITH_LIBRARY_BINARY(hypot)

#define WARPSMITH_FLOAT(T, suffix)                                                                        \
  WARPSMITH_DEVICE T fma(T a, T b, T c) { return __builtin_fma##suffix(a, b, c); }                        \
  WARPSMITH_DEVICE T abs(T x) { return fabs(x); }                                                         \
  WARPSMITH_DEVICE T min(T a, T b) { return fmin(a, b); }                                                 \
  WARPSMITH_DEVICE T max(T a, T b) { return fmax(a, b); }                                                 \
  WARPSMITH_DEVICE bool isnan(T x) { return __builtin_isnan(x); }                                         \
  WARPSMITH_DEVICE bool isinf(T x) { return __builtin_isinf(x); }                                         \
  WARPSMITH_DEVICE bool isfinite(T x) { return __builtin_isfinite(x); }                                   \
  WARPSMITH_DEVICE void sincos##suffix(T x, T *sine, T *cosine) { *sine = sin(x), *cosine = cos(x); }
WARPSMITH_FLOAT(float, f)
WARPSMITH_FLOAT(double, )
WARPSMITH_DEVICE void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }

WARPSMITH_DEVICE int abs(int x) { return __builtin_abs(x); }
WARPSMITH_DEVICE long abs(long x) { return __builtin_labs(x); }
WARPSMITH_DEVICE long long abs(long long x) { return __builtin_llabs(x); }
namespace std { using ::abs; using ::fma; using ::isfinite; using ::isinf; using ::isnan; }

#define WARPSMITH_EXTREMES(A, B)                                                                          \
  WARPSMITH_DEVICE decltype((A)0 + (B)0) min(A a, B b) { return a < b ? a : b; }                          \
  WARPSMITH_DEVICE decltype((A)0 + (B)0) max(A a, B b) { return a > b ? a : b; }
#define WARPSMITH_INTEGER_EXTREMES(Signed, Unsigned)                                                      \
  WARPSMITH_EXTREMES(Signed, Signed)                                                                      \
  WARPSMITH_EXTREMES(Signed, Unsigned)                                                                    \
  WARPSMITH_EXTREMES(Unsigned, Signed)                                                                    \
  WARPSMITH_EXTREMES(Unsigned, Unsigned)
WARPSMITH_INTEGER_EXTREMES(int, unsigned)
WARPSMITH_INTEGER_EXTREMES(long, unsigned long)
WARPSMITH_INTEGER_EXTREMES(long long, unsigned long long)
WARPSMITH_DEVICE double min(float a, double b) { return __builtin_fmin(a, b); }
WARPSMITH_DEVICE double min(double a, float b) { return __builtin_fmin(a, b); }
WARPSMITH_DEVICE double max(float a, double b) { return __builtin_fmax(a, b); }
WARPSMITH_DEVICE double max(double a, float b) { return __builtin_fmax(a, b); }

WARPSMITH_DEVICE float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
WARPSMITH_DEVICE float rsqrtf(float x) { return __nvvm_rsqrt_approx_f(x); }
WARPSMITH_DEVICE float rsqrt(float x) { return __nvvm_rsqrt_approx_f(x); }
WARPSMITH_DEVICE double rsqrt(double x) { return __nvvm_rsqrt_approx_d(x); }

// The fast approximations.
WARPSMITH_DEVICE float __saturatef(float x) { return __nvvm_saturate_f(x); }
WARPSMITH_DEVICE float __fdividef(float a, float b) { return __nvvm_div_approx_f(a, b); }
WARPSMITH_DEVICE float __sinf(float x) { return __nvvm_sin_approx_f(x); }
WARPSMITH_DEVICE float __cosf(float x) { return __nvvm_cos_approx_f(x); }
WARPSMITH_DEVICE float __log2f(float x) { return __nvvm_lg2_approx_f(x); }
WARPSMITH_DEVICE float __logf(float x) { return __log2f(x) * 0.693147181f; }
WARPSMITH_DEVICE float __expf(float x) { return __nvvm_ex2_approx_f(x * 1.442695041f); }
WARPSMITH_DEVICE float __powf(float x, float y) { return __nvvm_ex2_approx_f(y * __log2f(x)); }

// As with the toolkit, the C library's constants and host functions are there without being asked for.
#if __has_include(<math.h>) && __has_include(<stdlib.h>)
#include <math.h>
#include <stdlib.h>
#endif

#include "cuda_runtime.h"
