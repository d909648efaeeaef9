// A toolkit's headers, as clang needs them, with what nvcc would add.
#pragma clang system_header

// clang's header uses these names, which users of nvcc are free to define, as with `-DN=1024`.
#pragma push_macro("C")
#undef C
#pragma push_macro("N")
#undef N
#pragma push_macro("V")
#undef V
#pragma push_macro("X")
#undef X
#pragma push_macro("Y")
#undef Y
#pragma push_macro("Depth")
#undef Depth
#pragma push_macro("Height")
#undef Height
#pragma push_macro("Width")
#undef Width
#include <__clang_cuda_runtime_wrapper.h>
#pragma pop_macro("C")
#pragma pop_macro("N")
#pragma pop_macro("V")
#pragma pop_macro("X")
#pragma pop_macro("Y")
#pragma pop_macro("Depth")
#pragma pop_macro("Height")
#pragma pop_macro("Width")

// With nvcc, source has these without asking.
#include <math.h>
#include <new>
#include <time.h>

// Without this, only nvcc gets `cooperative_groups::cluster_group`.
#if __clang_major__ >= 17
#define _CG_CLUSTER_INTRINSICS_AVAILABLE
#endif

// Functions that clang's headers lack. As templates, they give way to any of the same name.
#if __cplusplus >= 201103L
#define WARPSMITH_DEVICE static __device__ __inline__ __attribute__((always_inline, nodebug))

// Loads and stores with a hint for the caches, of any type, in words as wide as its alignment.
template <int _Size> struct __warpsmith_word;
#define WARPSMITH_HINT(hint, Word, type, constraint)                                                      \
  WARPSMITH_DEVICE void load_##hint(Word &word, const char *from) {                                       \
    asm volatile("ld.global." #hint type " %0, [%1];" : "=" constraint(word) : "l"(from) : "memory");     \
  }                                                                                                       \
  WARPSMITH_DEVICE void store_##hint(char *to, Word word) {                                               \
    asm volatile("st.global." #hint type " [%0], %1;" : : "l"(to), constraint(word) : "memory");          \
  }
#define WARPSMITH_WORD(size, Word, type, constraint)                                                      \
  template <> struct __warpsmith_word<size> {                                                             \
    typedef Word _Type;                                                                                   \
    WARPSMITH_HINT(ca, Word, type, constraint) WARPSMITH_HINT(cg, Word, type, constraint)                 \
    WARPSMITH_HINT(cs, Word, type, constraint) WARPSMITH_HINT(lu, Word, type, constraint)                 \
    WARPSMITH_HINT(cv, Word, type, constraint) WARPSMITH_HINT(wb, Word, type, constraint)                 \
    WARPSMITH_HINT(wt, Word, type, constraint)                                                            \
  };
WARPSMITH_WORD(1, unsigned short, ".u8", "h")
WARPSMITH_WORD(2, unsigned short, ".b16", "h")
WARPSMITH_WORD(4, unsigned, ".b32", "r")
WARPSMITH_WORD(8, unsigned long long, ".b64", "l")

#define WARPSMITH_EACH_WORD(_Tp, ...)                                                                     \
  constexpr int size = alignof(_Tp) < 8 ? alignof(_Tp) : 8;                                               \
  typedef __warpsmith_word<size> _Words;                                                                  \
  _Pragma("unroll") for (unsigned at = 0; at < sizeof(_Tp); at += size) {                                 \
    typename _Words::_Type word = 0;                                                                      \
    __VA_ARGS__;                                                                                          \
  }
#define WARPSMITH_LOAD(hint)                                                                              \
  template <class _Tp> WARPSMITH_DEVICE _Tp __ld##hint(const _Tp *from) {                                 \
    _Tp value;                                                                                            \
    WARPSMITH_EACH_WORD(_Tp, _Words::load_##hint(word, (const char *)from + at),                          \
                        __builtin_memcpy((char *)&value + at, &word, size))                               \
    return value;                                                                                         \
  }
template <class _Tp> struct __warpsmith_same { typedef _Tp _Type; };
#define WARPSMITH_STORE(hint)                                                                             \
  template <class _Tp> WARPSMITH_DEVICE void __st##hint(_Tp *to, typename __warpsmith_same<_Tp>::_Type value) { \
    WARPSMITH_EACH_WORD(_Tp, __builtin_memcpy(&word, (char *)&value + at, size),                          \
                        _Words::store_##hint((char *)to + at, word))                                      \
  }
WARPSMITH_LOAD(ca) WARPSMITH_LOAD(cg) WARPSMITH_LOAD(cs) WARPSMITH_LOAD(lu) WARPSMITH_LOAD(cv)
WARPSMITH_STORE(wb) WARPSMITH_STORE(cg) WARPSMITH_STORE(cs) WARPSMITH_STORE(wt)

template <class = void> WARPSMITH_DEVICE float __tanhf(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}
template <class = void> WARPSMITH_DEVICE float saturate(float x) { return __saturatef(x); }

#define WARPSMITH_HOST_EXTREME(name, _Tp, beats)                                                          \
  template <class = void> static inline _Tp name(_Tp a, _Tp b) { return a beats b ? a : b; }
WARPSMITH_HOST_EXTREME(umin, unsigned, <)
WARPSMITH_HOST_EXTREME(umax, unsigned, >)
WARPSMITH_HOST_EXTREME(llmin, long long, <)
WARPSMITH_HOST_EXTREME(llmax, long long, >)
WARPSMITH_HOST_EXTREME(ullmin, unsigned long long, <)
WARPSMITH_HOST_EXTREME(ullmax, unsigned long long, >)
#endif

// The toolkit declares these, and leaves them to nvcc.
#define WARPSMITH_BUILTIN extern "C" __device__ __inline__ __attribute__((always_inline, nodebug))
WARPSMITH_BUILTIN unsigned short __nv_bswap16_impl(unsigned short x) { return __builtin_bswap16(x); }
WARPSMITH_BUILTIN unsigned __nv_bswap32_impl(unsigned x) { return __builtin_bswap32(x); }
WARPSMITH_BUILTIN unsigned long long __nv_bswap64_impl(unsigned long long x) { return __builtin_bswap64(x); }
#define WARPSMITH_DOT(name, instruction, _Tp)                                                             \
  WARPSMITH_BUILTIN _Tp __nv_##name##_impl(_Tp a, _Tp b, _Tp sum) {                                       \
    asm(instruction " %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));                                     \
    return sum;                                                                                           \
  }
WARPSMITH_DOT(idp4a_s_s, "dp4a.s32.s32", int)
WARPSMITH_DOT(idp4a_u_u, "dp4a.u32.u32", unsigned)
WARPSMITH_DOT(idp2a_lo_s_s, "dp2a.lo.s32.s32", int)
WARPSMITH_DOT(idp2a_lo_u_u, "dp2a.lo.u32.u32", unsigned)
WARPSMITH_DOT(idp2a_hi_s_s, "dp2a.hi.s32.s32", int)
WARPSMITH_DOT(idp2a_hi_u_u, "dp2a.hi.u32.u32", unsigned)
