// y = a x + y. This needs clang, but no CUDA toolkit:
//
//   warpsmith run examples/saxpy.cu --grid 4 --block 256 i32:1000 f32:2 iota:f32:1000 zeros:f32:1000
extern "C" __global__ void saxpy(int n, float a, const float *__restrict__ x, float *__restrict__ y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}
