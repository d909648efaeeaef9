// What many of the kernels need of HIP, so that clang compiles them for AMD's GPUs with no ROCm.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define __align__(bytes) __attribute__((aligned(bytes)))

typedef __SIZE_TYPE__ size_t;

struct Index {
  unsigned x, y;
};
#define INDEX(name) (Index{__builtin_amdgcn_##name##_x(), __builtin_amdgcn_##name##_y()})
#define threadIdx INDEX(workitem_id)
#define blockIdx INDEX(workgroup_id)
#define blockDim INDEX(workgroup_size)
// The first hidden arguments count the blocks.
#define gridDim (*(const Index *)__builtin_amdgcn_implicitarg_ptr())

static __device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Within 32 lanes, whatever the size of a wave.
static __device__ inline float __shfl_down_sync(unsigned, float value, unsigned distance) {
  unsigned lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
  unsigned source = lane % 32 + distance < 32 ? lane + distance : lane;
  return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(4 * source, __builtin_bit_cast(int, value)));
}

#define FUNCTION static __device__ inline
#define VECTOR(name, type) \
  struct __align__(4 * sizeof(type)) name { type x, y, z, w; }; \
  FUNCTION name make_##name(type x, type y, type z, type w) { return {x, y, z, w}; }
VECTOR(float4, float)
VECTOR(int4, int)
VECTOR(uint4, unsigned)
VECTOR(uchar4, unsigned char)

#define INFINITY __builtin_inff()
#define fabsf __builtin_fabsf
#define fmaxf __builtin_fmaxf
#define fminf __builtin_fminf
#define sqrtf __builtin_sqrtf
#define rsqrtf __builtin_amdgcn_rsqf
#define expf __builtin_expf
#define __expf __builtin_expf
#define __popc __builtin_popcount
template <typename T> FUNCTION T min(T a, T b) { return a < b ? a : b; }
template <typename T> FUNCTION T max(T a, T b) { return a > b ? a : b; }
FUNCTION unsigned __umulhi(unsigned a, unsigned b) { return (size_t)a * b >> 32; }
template <typename T, typename U> FUNCTION T atomicAdd(T *to, U more) {
  return __hip_atomic_fetch_add(to, (T)more, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
FUNCTION float __shfl_xor_sync(unsigned, float value, unsigned bits) {
  unsigned lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
  return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(4 * (lane ^ bits), __builtin_bit_cast(int, value)));
}
