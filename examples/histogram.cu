// A whole program: `warpsmith run examples/histogram.cu -- mississippi`.
// With `--sanitize -DHASTY` it is reported for reading the counts before the kernel has ended.
#include <cstdio>
#include <cstring>

__managed__ unsigned counts[256];

__global__ void count(const unsigned char *text, int length) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < length) atomicAdd(&counts[text[i]], 1);
}

int main(int argc, char **argv) {
  const char *text = argc > 1 ? argv[1] : "abracadabra";
  int length = strlen(text);
  unsigned char *on_device;
  cudaMalloc(&on_device, length);
  cudaMemcpy(on_device, text, length, cudaMemcpyHostToDevice);
  count<<<length / 128 + 1, 128>>>(on_device, length);
#ifndef HASTY
  if (cudaError_t error = cudaDeviceSynchronize()) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
#endif
  for (int letter = 0; letter < 256; letter++)
    if (counts[letter]) printf("%c: %u\n", letter, counts[letter]);
  cudaFree(on_device);
}
