// With second.cu, relocatable code that shares functions and variables, and has private ones of the same names.
#include <cstdio>

extern __managed__ int shared_total;
static __device__ int own;
__device__ int twice(int);
void add_other();

static __global__ void add() { shared_total += twice(own); }

int main() {
  int ten = 10;
  cudaMemcpyToSymbol(own, &ten, sizeof ten);
  add<<<1, 1>>>();
  add_other();
  cudaDeviceSynchronize();
  printf("%d\n", shared_total);
}
