// Functions of the toolkit that need our help under clang.
#include <cstdio>
#include <cuda/barrier>
#include <cuda_pipeline.h>

__managed__ int3 data = {1, 2, 3};

__global__ void rotate() {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ int first;
  init(&barrier, 1);
  __pipeline_memcpy_async(&first, &data.x, sizeof first);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  barrier.arrive_and_wait();
  int3 old = __ldca(&data);
  __stcg(&data, make_int3(old.y, __dp4a(old.z, 2, 0), first));
}

int main() {
  rotate<<<1, 1>>>();
  cudaDeviceSynchronize();
  printf("%d %d %d\n", data.x, data.y, data.z);
}
