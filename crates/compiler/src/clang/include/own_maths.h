#pragma clang system_header

// The commonest functions of libdevice, for a machine without it. They favour brevity over speed: all work in doubles,
// and those for floats round the result.
namespace __warpsmith {

// The unrounded sum of two doubles, of which `low` is far the smaller.
struct Sum { double high, low; };

constexpr Sum LN_2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr Sum LN_10 = {0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53};
constexpr Sum LOG2_E = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
constexpr Sum LOG10_E = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
constexpr Sum HALF_PI = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54};
constexpr Sum TWO_THIRDS = {0x1.5555555555555p-1, 0x1.5555555555555p-55};

// The bits of 2/pi, after a word of zeros.
static __device__ const unsigned long long TWO_OVER_PI[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

WARPSMITH_DEVICE Sum add(Sum a, Sum b) {
  double high = a.high + b.high, of_b = high - a.high;
  return {high, (a.high - (high - of_b)) + (b.high - of_b) + a.low + b.low};
}

// The product's own rounding must not be fused away, since `low` makes up for it.
WARPSMITH_DEVICE Sum multiply(Sum a, Sum b) {
  double high = __nvvm_mul_rn_d(a.high, b.high);
  return {high, fma(a.high, b.high, -high) + a.high * b.low + a.low * b.high};
}

WARPSMITH_DEVICE double rounded(Sum x) { return x.high + x.low; }

WARPSMITH_DEVICE double power_of_two(int exponent) { return __longlong_as_double((exponent + 1023ll) << 52); }

// e^x - 1 by its Taylor series, for x within ln 2 / 2 of zero.
WARPSMITH_DEVICE double small_expm1(double x) {
  double series = 1;
#pragma unroll
  for (int n = 14; n > 2; n--) series = fma(series, x * (1.0 / n), 1.0);
  return fma(series * x, x / 2, x);
}

WARPSMITH_DEVICE double exponential(Sum x) {
  if (!(fabs(x.high) < 750)) return x.high < 0 ? 0 : x.high * __builtin_inf();
  double twos = rint(x.high * LOG2_E.high);
  double rest = fma(-twos, LN_2.high, x.high) + fma(-twos, LN_2.low, x.low);
  int half = twos / 2;
  return (1 + small_expm1(rest)) * power_of_two(half) * power_of_two(int(twos) - half);
}

// Of a positive finite x: with x = 2^k m and s = (m - 1) / (m + 1), it is k ln 2 + 2 (s + s^3/3 + s^5/5 + ...).
WARPSMITH_DEVICE Sum logarithm(double x) {
  int scale = x < 0x1p-1022 ? 54 : 0;
  long long bits = __double_as_longlong(x * power_of_two(scale));
  long long twos = (bits - __double_as_longlong(0.70710678)) >> 52;
  double m = __longlong_as_double(bits - twos * (1ll << 52));
  Sum below = add({m, 0}, {1, 0});
  double quotient = (m - 1) / below.high;
  Sum s = {quotient, (fma(-quotient, below.high, m - 1) - quotient * below.low) / below.high};
  Sum square = multiply(s, s);
  double tail = 0;
#pragma unroll
  for (int n = 27; n > 3; n -= 2) tail = (tail + 2.0 / n) * square.high;
  Sum series = add({2 * s.high, 2 * s.low}, multiply(multiply(square, s), add(TWO_THIRDS, {tail, 0})));
  return add(multiply({double(twos - scale), 0}, LN_2), series);
}

WARPSMITH_DEVICE double scaled_logarithm(double x, Sum factor) {
  if (x > 0 && isfinite(x)) return rounded(multiply(logarithm(x), factor));
  return x == 0 ? -__builtin_inf() : x > 0 ? x : __builtin_nan("");
}

WARPSMITH_DEVICE double power(double x, double y) {
  if (y == 0 || x == 1 || (x == -1 && isinf(y))) return 1;
  bool is_whole = rint(y) == y, is_odd = is_whole && rint(y / 2) != y / 2;
  if (isnan(x) || isnan(y) || (x < 0 && isfinite(x) && !is_whole)) return __builtin_nan("");
  double size = (fabs(x) > 1) == (y > 0) ? __builtin_inf() : 0;
  if (x != 0 && isfinite(x) && isfinite(y)) size = exponential(multiply(logarithm(fabs(x)), {y, 0}));
  return is_odd ? copysign(size, x) : size;
}

// An angle as a number of right angles, and a rest within pi/4 of zero.
struct Angle { unsigned quadrant; double rest; };

// Only 192 bits of 2/pi matter: those before them give whole turns, and those after them next to nothing.
WARPSMITH_DEVICE Angle reduce(double x) {
  if (!(fabs(x) > 0.785) || isinf(x)) return {0, isinf(x) ? __builtin_nan("") : x};
  unsigned long long bits = __double_as_longlong(fabs(x)), significand = (bits & ~0ull >> 12) | 1ull << 52;
  int first_bit = int(bits >> 52) - 1075 + 62;
  auto word = [=](int n) {
    const unsigned long long *pair = TWO_OVER_PI + first_bit / 64 + n;
    return (unsigned __int128)(pair[0] << first_bit % 64 | pair[1] >> 1 >> (63 - first_bit % 64));
  };
  unsigned __int128 turns = (significand * word(0) << 64) + significand * word(1) + (significand * word(2) >> 64);
  unsigned quadrant = ((turns >> 125) + 1) / 2;
  __int128 fraction = turns << 2;
  auto part = [=](int shift) { return double((long long)(fraction >> shift) & ((1ll << 43) - 1)); };
  Sum right_angles = add(add({(long long)(fraction >> 86) * 0x1p-42, 0}, {part(43) * 0x1p-85, 0}), {part(0) * 0x1p-128, 0});
  double rest = rounded(multiply(right_angles, HALF_PI));
  return x < 0 ? Angle{-quadrant, -rest} : Angle{quadrant, rest};
}

// The sine of the angle and `ahead` more right angles, by the Taylor series of the sine or the cosine.
WARPSMITH_DEVICE double sine(Angle angle, unsigned ahead) {
  unsigned quadrant = angle.quadrant + ahead;
  double x = angle.rest, series = 1;
#pragma unroll
  for (int n = 18; n > 0; n -= 2) series = fma(series, -x * x * (quadrant & 1 ? 1.0 / (n * (n - 1)) : 1.0 / (n * (n + 1))), 1.0);
  double size = quadrant & 1 ? series : x * series;
  return quadrant & 2 ? -size : size;
}

WARPSMITH_DEVICE double tangent(Angle angle) { return sine(angle, 0) / sine(angle, 1); }

WARPSMITH_DEVICE double hyperbolic_tangent(double x) {
  if (fabs(x) > 20) return copysign(1.0, x);
  double twos = rint(2 * fabs(x) * LOG2_E.high), scale = power_of_two(isnan(x) ? 0 : twos);
  double grown = fma(small_expm1(fma(-twos, LN_2.low, fma(-twos, LN_2.high, 2 * fabs(x)))), scale, scale - 1);
  return copysign(grown / (grown + 2), x);
}

#define WARPSMITH_SUPPLY(name, result)                                                                    \
  extern "C" __device__ __inline__ __attribute__((nodebug)) double __nv_##name(double x) { return result; } \
  extern "C" __device__ WARPSMITH_INLINE float __nv_##name##f(float x) { return __nv_##name(x); }
WARPSMITH_SUPPLY(exp, exponential({x, 0}))
WARPSMITH_SUPPLY(exp2, exponential(multiply({x, 0}, LN_2)))
WARPSMITH_SUPPLY(exp10, exponential(multiply({x, 0}, LN_10)))
WARPSMITH_SUPPLY(log, scaled_logarithm(x, {1, 0}))
WARPSMITH_SUPPLY(log2, scaled_logarithm(x, LOG2_E))
WARPSMITH_SUPPLY(log10, scaled_logarithm(x, LOG10_E))
WARPSMITH_SUPPLY(sin, sine(reduce(x), 0))
WARPSMITH_SUPPLY(cos, sine(reduce(x), 1))
WARPSMITH_SUPPLY(tan, tangent(reduce(x)))
WARPSMITH_SUPPLY(tanh, hyperbolic_tangent(x))
extern "C" __device__ __inline__ __attribute__((nodebug)) double __nv_pow(double x, double y) { return power(x, y); }
extern "C" __device__ WARPSMITH_INLINE float __nv_powf(float x, float y) { return __nv_pow(x, y); }

}
