// What nvcc has and clang lacks, with a toolkit or without.
#pragma clang system_header

// The attributes that clang drops. Our reader of IR takes them from these annotations.
#undef __managed__
#ifdef __CUDA_ARCH__
#define __managed__ __attribute__((device, annotate("warpsmith.managed", 1)))
#else
// The host learns the address at run time. For a thread-local variable clang asks for the address at each use, and
// `warpsmith cc` redirects those questions for the variables in this section.
#define __managed__ __attribute__((device, section("warpsmith.managed"))) thread_local
#endif

#undef __cluster_dims__
#define __cluster_dims__(...) __attribute__((annotate("warpsmith.cluster_dim", ##__VA_ARGS__)))
#undef __maxnreg__
#define __maxnreg__(count) __attribute__((annotate("warpsmith.maxnreg", count)))
#undef __block_size__
#define __block_size__(...) __attribute__((unavailable("__block_size__ is not supported")))

// `min` and `max` for the host. A program's own, and those of `std`, are more special, and so are preferred.
#if __cplusplus >= 201103L
template <bool AreNumbers, class A, class B> struct __warpsmith_common {};
template <class A, class B> struct __warpsmith_common<true, A, B> { typedef decltype(+A() + +B()) Type; };
#define WARPSMITH_IS_NUMBER(T) (__is_arithmetic(T) || __is_enum(T))
#define WARPSMITH_EXTREME(name, beats)                                                                    \
  template <class A, class B, class T = typename __warpsmith_common<WARPSMITH_IS_NUMBER(A) && WARPSMITH_IS_NUMBER(B), A, B>::Type> \
  static inline T name(A a, B b) { return (T)a beats (T)b || b != b ? (T)a : (T)b; }
WARPSMITH_EXTREME(min, <)
WARPSMITH_EXTREME(max, >)
#endif
