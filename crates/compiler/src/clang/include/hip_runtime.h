// The core of HIP's device side, for where ROCm's headers are not installed.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __warpsmith_bounds(threads, waves, ...) \
  __attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)))
#define __launch_bounds__(...) __warpsmith_bounds(__VA_ARGS__, 1, )
#define __warpsmith_inline static __device__ __forceinline__

struct dim3 {
  unsigned x, y, z;
  constexpr __host__ __device__ dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

#define __warpsmith_axes(name) dim3(name##_x(), name##_y(), name##_z())
#define threadIdx __warpsmith_axes(__builtin_amdgcn_workitem_id)
#define blockIdx __warpsmith_axes(__builtin_amdgcn_workgroup_id)
#define blockDim __warpsmith_axes(__builtin_amdgcn_workgroup_size)
#define gridDim __warpsmith_grid()
#define warpSize ((int)__builtin_amdgcn_wavefrontsize())

__warpsmith_inline dim3 __warpsmith_grid() {
  dim3 threads = __warpsmith_axes(__builtin_amdgcn_grid_size);
  return dim3(threads.x / blockDim.x, threads.y / blockDim.y, threads.z / blockDim.z);
}

__warpsmith_inline void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__warpsmith_inline void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__warpsmith_inline void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
__warpsmith_inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// The second parameter takes no part in deducing the type.
template <class T> struct __warpsmith_same { typedef T type; };
#define __warpsmith_atomic(name, builtin)                                                 \
  template <class T> __warpsmith_inline T name(T *at, typename __warpsmith_same<T>::type value) { \
    return builtin(at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);                \
  }
__warpsmith_atomic(atomicAdd, __hip_atomic_fetch_add)
__warpsmith_atomic(atomicAnd, __hip_atomic_fetch_and)
__warpsmith_atomic(atomicOr, __hip_atomic_fetch_or)
__warpsmith_atomic(atomicXor, __hip_atomic_fetch_xor)
__warpsmith_atomic(atomicMin, __hip_atomic_fetch_min)
__warpsmith_atomic(atomicMax, __hip_atomic_fetch_max)
__warpsmith_atomic(atomicExch, __hip_atomic_exchange)
template <class T>
__warpsmith_inline T atomicCAS(T *at, typename __warpsmith_same<T>::type old, typename __warpsmith_same<T>::type value) {
  __hip_atomic_compare_exchange_strong(at, &old, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  return old;
}
