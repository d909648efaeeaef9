// What nvcc has and clang lacks, with a toolkit or without. Names are reserved ones, which no macro of the user has.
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
template <bool _AreNumbers, class _Ap, class _Bp> struct __warpsmith_common {};
template <class _Ap, class _Bp> struct __warpsmith_common<true, _Ap, _Bp> { typedef decltype(+_Ap() + +_Bp()) _Type; };
#define WARPSMITH_IS_NUMBER(_Tp) (__is_arithmetic(_Tp) || __is_enum(_Tp))
#define WARPSMITH_EXTREME(name, beats)                                                                    \
  template <class _Ap, class _Bp, class _Tp = typename __warpsmith_common<WARPSMITH_IS_NUMBER(_Ap) && WARPSMITH_IS_NUMBER(_Bp), _Ap, _Bp>::_Type> \
  static inline _Tp name(_Ap a, _Bp b) { return (_Tp)a beats (_Tp)b || b != b ? (_Tp)a : (_Tp)b; }
WARPSMITH_EXTREME(min, <)
WARPSMITH_EXTREME(max, >)
#endif
