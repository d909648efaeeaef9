// The core of CUDA C++, for a clang that has no CUDA toolkit beside it.
#pragma clang system_header

#ifndef __CUDACC__
#define __CUDACC__
#endif
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __grid_constant__ __attribute__((grid_constant))
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

// Without lines of their own, faults in these are reported at the user's call.
#define WARPSMITH_INLINE __inline__ __attribute__((always_inline, nodebug))
#define WARPSMITH_DEVICE static __device__ WARPSMITH_INLINE

#include <__clang_cuda_builtin_vars.h>
#include <stddef.h>
#include "vector_types.h"

#define WARPSMITH_INDEX(name)                                                                             \
  __device__ WARPSMITH_INLINE __cuda_builtin_##name##_t::operator dim3() const { return dim3(x, y, z); }  \
  __device__ WARPSMITH_INLINE __cuda_builtin_##name##_t::operator uint3() const { return {x, y, z}; }
WARPSMITH_INDEX(threadIdx)
WARPSMITH_INDEX(blockIdx)
WARPSMITH_INDEX(blockDim)
WARPSMITH_INDEX(gridDim)

// What the driver supplies. clang turns `printf` into `vprintf`, and looks for the last at a `<<<…>>>`.
extern "C" {
__device__ int printf(const char *, ...);
__device__ void *malloc(size_t);
__device__ void free(void *);
__device__ void __assertfail(const char *, const char *, unsigned, const char *, size_t);
int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
}
WARPSMITH_DEVICE void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
  __assertfail(condition, file, line, function, 1);
}
WARPSMITH_DEVICE void *memcpy(void *to, const void *from, size_t size) { return __builtin_memcpy(to, from, size); }
WARPSMITH_DEVICE void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }
WARPSMITH_DEVICE void __trap() { __builtin_trap(); }
WARPSMITH_DEVICE long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }

// Bits.
template <class To, class From> WARPSMITH_DEVICE To __warpsmith_cast(From from) { return __builtin_bit_cast(To, from); }
WARPSMITH_DEVICE int __float_as_int(float x) { return __warpsmith_cast<int>(x); }
WARPSMITH_DEVICE unsigned __float_as_uint(float x) { return __warpsmith_cast<unsigned>(x); }
WARPSMITH_DEVICE float __int_as_float(int x) { return __warpsmith_cast<float>(x); }
WARPSMITH_DEVICE float __uint_as_float(unsigned x) { return __warpsmith_cast<float>(x); }
WARPSMITH_DEVICE long long __double_as_longlong(double x) { return __warpsmith_cast<long long>(x); }
WARPSMITH_DEVICE double __longlong_as_double(long long x) { return __warpsmith_cast<double>(x); }
WARPSMITH_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
WARPSMITH_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
WARPSMITH_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
WARPSMITH_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
WARPSMITH_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
WARPSMITH_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
WARPSMITH_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
WARPSMITH_DEVICE unsigned __byte_perm(unsigned a, unsigned b, unsigned picks) { return __nvvm_prmt(a, b, picks & 0x7777); }
WARPSMITH_DEVICE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
WARPSMITH_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
WARPSMITH_DEVICE long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
WARPSMITH_DEVICE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
WARPSMITH_DEVICE int __float2int_rn(float x) { return __nvvm_f2i_rn(x); }
WARPSMITH_DEVICE int __float2int_rz(float x) { return __nvvm_f2i_rz(x); }
WARPSMITH_DEVICE int __float2int_rd(float x) { return __nvvm_f2i_rm(x); }
WARPSMITH_DEVICE int __float2int_ru(float x) { return __nvvm_f2i_rp(x); }
WARPSMITH_DEVICE size_t __cvta_generic_to_shared(const void *address) {
  return (size_t)(const void __attribute__((address_space(3))) *)address;
}
#define WARPSMITH_DOT(T, type)                                                                            \
  WARPSMITH_DEVICE T __dp4a(T a, T b, T sum) {                                                            \
    asm("dp4a." type "." type " %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));                           \
    return sum;                                                                                           \
  }
WARPSMITH_DOT(int, "s32")
WARPSMITH_DOT(unsigned, "u32")
template <class T> WARPSMITH_DEVICE T __ldg(const T *address) { return *address; }

// Barriers and warps. `__syncthreads` is clang's own.
WARPSMITH_DEVICE int __syncthreads_count(int holds) { return __nvvm_bar0_popc(holds); }
WARPSMITH_DEVICE int __syncthreads_and(int holds) { return __nvvm_bar0_and(holds); }
WARPSMITH_DEVICE int __syncthreads_or(int holds) { return __nvvm_bar0_or(holds); }
WARPSMITH_DEVICE void __syncwarp(unsigned lanes = ~0u) { __nvvm_bar_warp_sync(lanes); }
WARPSMITH_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
WARPSMITH_DEVICE void __threadfence() { __nvvm_membar_gl(); }
WARPSMITH_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }
WARPSMITH_DEVICE int __all_sync(unsigned lanes, int holds) { return __nvvm_vote_all_sync(lanes, holds); }
WARPSMITH_DEVICE int __any_sync(unsigned lanes, int holds) { return __nvvm_vote_any_sync(lanes, holds); }
WARPSMITH_DEVICE unsigned __ballot_sync(unsigned lanes, int holds) { return __nvvm_vote_ballot_sync(lanes, holds); }
WARPSMITH_DEVICE unsigned __activemask() {
  unsigned lanes;
  asm volatile("activemask.b32 %0;" : "=r"(lanes));
  return lanes;
}

#define WARPSMITH_SHUFFLE(name, mode, last_lane)                                                          \
  template <class T> WARPSMITH_DEVICE T name(unsigned lanes, T value, int lane, int width = 32) {         \
    int words[(sizeof(T) + 3) / 4] = {};                                                                  \
    __builtin_memcpy(words, &value, sizeof(T));                                                           \
    for (int &word : words)                                                                               \
      word = __nvvm_shfl_sync_##mode##_i32(lanes, word, lane, (32 - width) << 8 | last_lane);             \
    __builtin_memcpy(&value, words, sizeof(T));                                                           \
    return value;                                                                                         \
  }
WARPSMITH_SHUFFLE(__shfl_sync, idx, 31)
WARPSMITH_SHUFFLE(__shfl_up_sync, up, 0)
WARPSMITH_SHUFFLE(__shfl_down_sync, down, 31)
WARPSMITH_SHUFFLE(__shfl_xor_sync, bfly, 31)

// Atomics. Those in a function named `__warpsmithAtomic…` are relaxed and for the device, as CUDA's are. `Raw` is the
// type that clang's builtin takes.
#define WARPSMITH_ATOMIC(name, T, builtin, Raw)                                                           \
  WARPSMITH_DEVICE T __warpsmithAtomic##name(T *address, T value) {                                       \
    return __warpsmith_cast<T>(__nvvm_atom_##builtin((Raw *)address, __warpsmith_cast<Raw>(value)));      \
  }                                                                                                       \
  WARPSMITH_DEVICE T atomic##name(T *address, T value) { return __warpsmithAtomic##name(address, value); }
#define WARPSMITH_INTEGER_ATOMICS(T, size, Raw, sign)                                                     \
  WARPSMITH_ATOMIC(Add, T, add_gen_##size, Raw)                                                           \
  WARPSMITH_ATOMIC(Exch, T, xchg_gen_##size, Raw)                                                         \
  WARPSMITH_ATOMIC(And, T, and_gen_##size, Raw)                                                           \
  WARPSMITH_ATOMIC(Or, T, or_gen_##size, Raw)                                                             \
  WARPSMITH_ATOMIC(Xor, T, xor_gen_##size, Raw)                                                           \
  WARPSMITH_ATOMIC(Min, T, min_gen_##sign##size, T)                                                       \
  WARPSMITH_ATOMIC(Max, T, max_gen_##sign##size, T)                                                       \
  WARPSMITH_DEVICE T atomicSub(T *address, T value) { return atomicAdd(address, (T)(0ull - value)); }     \
  WARPSMITH_DEVICE T atomicCAS(T *address, T expected, T value) {                                         \
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);    \
    return expected;                                                                                      \
  }
WARPSMITH_INTEGER_ATOMICS(int, i, int, )
WARPSMITH_INTEGER_ATOMICS(unsigned, i, int, u)
WARPSMITH_INTEGER_ATOMICS(long long, ll, long long, )
WARPSMITH_INTEGER_ATOMICS(unsigned long long, ll, long long, u)
WARPSMITH_ATOMIC(Inc, unsigned, inc_gen_ui, unsigned)
WARPSMITH_ATOMIC(Dec, unsigned, dec_gen_ui, unsigned)
WARPSMITH_ATOMIC(Add, float, add_gen_f, float)
WARPSMITH_ATOMIC(Exch, float, xchg_gen_i, int)
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 600
WARPSMITH_ATOMIC(Add, double, add_gen_d, double)
#endif

// With nvcc, a kernel has `new` and `delete` without asking. clang defines them around the C++ library's header.
#if __has_include(<cstddef>)
#include <new>
#endif
