// What the kernels of `race.c` need of HIP, so that clang compiles them for AMD's GPUs with no ROCm.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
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
