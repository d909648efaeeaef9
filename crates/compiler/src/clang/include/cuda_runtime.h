// The runtime API's overloads for C++, for a machine with no toolkit.
#pragma once
#pragma GCC system_header

#include "cuda_runtime_api.h"

#ifdef __cplusplus
#define WARPSMITH_OVERLOAD template <class T> static inline cudaError_t

WARPSMITH_OVERLOAD cudaMalloc(T **made, size_t size) { return cudaMalloc((void **)made, size); }
WARPSMITH_OVERLOAD cudaMallocPitch(T **made, size_t *pitch, size_t width, size_t height) {
  return cudaMallocPitch((void **)made, pitch, width, height);
}
WARPSMITH_OVERLOAD cudaMallocManaged(T **made, size_t size, unsigned flags = cudaMemAttachGlobal) {
  return cudaMallocManaged((void **)made, size, flags);
}
WARPSMITH_OVERLOAD cudaMallocAsync(T **made, size_t size, cudaStream_t stream) {
  return cudaMallocAsync((void **)made, size, stream);
}
WARPSMITH_OVERLOAD cudaHostAlloc(T **made, size_t size, unsigned flags) { return cudaHostAlloc((void **)made, size, flags); }
WARPSMITH_OVERLOAD cudaMallocHost(T **made, size_t size, unsigned flags = 0) { return cudaHostAlloc(made, size, flags); }
WARPSMITH_OVERLOAD cudaHostGetDevicePointer(T **found, void *host, unsigned flags) {
  return cudaHostGetDevicePointer((void **)found, host, flags);
}

WARPSMITH_OVERLOAD cudaGetSymbolAddress(void **found, const T &symbol) {
  return cudaGetSymbolAddress(found, (const void *)&symbol);
}
WARPSMITH_OVERLOAD cudaGetSymbolSize(size_t *found, const T &symbol) { return cudaGetSymbolSize(found, (const void *)&symbol); }
WARPSMITH_OVERLOAD cudaMemcpyToSymbol(const T &symbol, const void *from, size_t size, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpyToSymbol((const void *)&symbol, from, size, offset, kind);
}
WARPSMITH_OVERLOAD cudaMemcpyFromSymbol(void *to, const T &symbol, size_t size, size_t offset = 0,
                                        cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpyFromSymbol(to, (const void *)&symbol, size, offset, kind);
}
WARPSMITH_OVERLOAD cudaMemcpyToSymbolAsync(const T &symbol, const void *from, size_t size, size_t offset = 0,
                                           cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0) {
  return cudaMemcpyToSymbolAsync((const void *)&symbol, from, size, offset, kind, stream);
}
WARPSMITH_OVERLOAD cudaMemcpyFromSymbolAsync(void *to, const T &symbol, size_t size, size_t offset = 0,
                                             cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0) {
  return cudaMemcpyFromSymbolAsync(to, (const void *)&symbol, size, offset, kind, stream);
}

WARPSMITH_OVERLOAD cudaLaunchKernel(T *kernel, dim3 grid, dim3 block, void **arguments, size_t shared = 0,
                                    cudaStream_t stream = 0) {
  return cudaLaunchKernel((const void *)kernel, grid, block, arguments, shared, stream);
}
WARPSMITH_OVERLOAD cudaFuncSetAttribute(T *kernel, cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute((const void *)kernel, attribute, value);
}
WARPSMITH_OVERLOAD cudaFuncSetCacheConfig(T *kernel, cudaFuncCache preference) {
  return cudaFuncSetCacheConfig((const void *)kernel, preference);
}
WARPSMITH_OVERLOAD cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, T *kernel, int threads, size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void *)kernel, threads, shared);
}

static inline cudaError_t cudaEventCreate(cudaEvent_t *made, unsigned flags) { return cudaEventCreateWithFlags(made, flags); }
#endif
