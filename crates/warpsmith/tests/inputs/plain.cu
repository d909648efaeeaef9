#include <assert.h>
#include <cmath>
#include <cuda_runtime.h>
#include <stdio.h>

extern "C" __global__ void __launch_bounds__(64) total(const int *in, int *out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  int sum = max(tile[63 - threadIdx.x], 1) * SCALE;
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (threadIdx.x % warpSize == 0) atomicAdd(out, sum);
  assert(blockDim.x == 64);
  __syncthreads();
  float2 sides = make_float2(in[0] + 3, in[0] + 4);
  if (threadIdx.x == 0) printf("%d %.1f %.3f\n", *out, std::sqrt(sides.x * sides.x + sides.y * sides.y), expf(in[0] + 1));
}
