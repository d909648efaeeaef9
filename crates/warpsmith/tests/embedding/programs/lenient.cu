// What nvcc takes, and clang by itself does not.
#include <cassert>
#include <cstdio>

#if !defined(__NVCC__) || __CUDACC_VER_MAJOR__ < 12
#error "nvcc's macros are missing"
#endif

__managed__ int total = 5;
static __device__ __managed__ int parts[4];
template <class T> __managed__ T scaled;
int *second = &parts[1];

struct Guard {
  int value;
  __device__ ~Guard() { value = 0; }
};

template <int N> __global__ void add() {
  __shared__ Guard guard;
  guard.value = N;
  register int narrowed[] = {threadIdx.x};
  parts[1] = guard.value + narrowed[0];
  scaled<float> = total += N;
}

struct Early {
  Early() { add<2> << <1, 1>> >(); }
} early;

int main() {
  assert(cudaDeviceSynchronize() == cudaSuccess);
  printf("%d %d %g %d\n", total, *second, scaled<float>, max(3, total));
}
