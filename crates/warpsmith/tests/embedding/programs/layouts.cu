// Prints what our own headers must agree on with the toolkit's.
#include <cstddef>
#include <cstdio>

#define AT(member) offsetof(cudaDeviceProp, member)

int main() {
  printf("%zu %zu %zu %zu\n", sizeof(cudaDeviceProp), AT(major), AT(multiProcessorCount), AT(clusterLaunch));
  printf("%d %d %d %d\n", cudaErrorIllegalAddress, cudaErrorNotReady, cudaMemcpyDefault, cudaDevAttrWarpSize);
  printf("%zu %zu %zu\n", alignof(float4), alignof(char4), sizeof(dim3));
}
