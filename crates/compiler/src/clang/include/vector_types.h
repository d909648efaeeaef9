// CUDA's vectors, for a machine with no toolkit. Any C or C++ compiler can read this.
#pragma once
#pragma GCC system_header

#ifndef __CUDACC__
#define __host__
#define __device__
#define __global__
#define __forceinline__ __inline__ __attribute__((always_inline))
#endif
#define __align__(bytes) __attribute__((aligned(bytes)))

#define WARPSMITH_MAKER static __host__ __device__ __inline__ __attribute__((always_inline, artificial))
#define WARPSMITH_VECTORS(name, T)                                                                        \
  typedef struct name##1 { T x; } name##1;                                                                \
  typedef struct __align__(2 * sizeof(T)) name##2 { T x, y; } name##2;                                    \
  typedef struct name##3 { T x, y, z; } name##3;                                                          \
  typedef struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; } name##4;         \
  WARPSMITH_MAKER name##1 make_##name##1(T x) { name##1 made = {x}; return made; }                        \
  WARPSMITH_MAKER name##2 make_##name##2(T x, T y) { name##2 made = {x, y}; return made; }                \
  WARPSMITH_MAKER name##3 make_##name##3(T x, T y, T z) { name##3 made = {x, y, z}; return made; }        \
  WARPSMITH_MAKER name##4 make_##name##4(T x, T y, T z, T w) { name##4 made = {x, y, z, w}; return made; }
WARPSMITH_VECTORS(char, signed char)
WARPSMITH_VECTORS(uchar, unsigned char)
WARPSMITH_VECTORS(short, short)
WARPSMITH_VECTORS(ushort, unsigned short)
WARPSMITH_VECTORS(int, int)
WARPSMITH_VECTORS(uint, unsigned)
WARPSMITH_VECTORS(long, long)
WARPSMITH_VECTORS(ulong, unsigned long)
WARPSMITH_VECTORS(longlong, long long)
WARPSMITH_VECTORS(ulonglong, unsigned long long)
WARPSMITH_VECTORS(float, float)
WARPSMITH_VECTORS(double, double)

typedef struct dim3 {
  unsigned x, y, z;
#ifdef __cplusplus
  __host__ __device__ constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  __host__ __device__ constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  __host__ __device__ constexpr operator uint3() const { return {x, y, z}; }
#endif
} dim3;
