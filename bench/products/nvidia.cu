// C = A B^T for square matrices, by each family of NVIDIA's matrix instructions. A row of A or B has `words` words.

__device__ unsigned window(const void *p) { return (unsigned)__cvta_generic_to_shared(p); }

// 32 words of each of some rows, in the order that a descriptor with no swizzle has them.
template <int ROWS> struct Tile {
  uint4 chunks[8][ROWS];

  __device__ void fetch(const unsigned *first, int words) {
    for (int i = threadIdx.x; i < 8 * ROWS; i += 128) chunks[i % 8][i / 8] = ((const uint4 *)(first + i / 8 * words))[i % 8];
  }

  // Eight words of each of 16 rows.
  __device__ uint4 fragment(int step, int row) const {
    uint4 to;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
                 : "r"(window(&chunks[2 * step + threadIdx.x / 16 % 2][row + threadIdx.x % 16]))
                 : "memory");
    return to;
  }

  __device__ unsigned long long descriptor(int step) const {
    return window(chunks[2 * step]) / 16 | ROWS << 16 | 8ull << 32 | (__CUDA_ARCH__ >= 1000 ? 1ull << 46 : 0);
  }
};

// A block for each 64 x 64 tile, and a warp for each quarter of that.
#define MMA(name, Sum, constraint, form)                                                                        \
  extern "C" __global__ void name(const unsigned *a, const unsigned *b, Sum *c, int n, int words) {             \
    __shared__ Tile<64> of_a, of_b;                                                                             \
    int top = threadIdx.x / 64 * 32, left = threadIdx.x / 32 % 2 * 32;                                          \
    Sum sums[8][4] = {};                                                                                        \
    for (int k = 0; k < words; k += 32) {                                                                       \
      of_a.fetch(a + blockIdx.y * 64 * words + k, words);                                                       \
      of_b.fetch(b + blockIdx.x * 64 * words + k, words);                                                       \
      __syncthreads();                                                                                          \
      for (int step = 0; step < 4; step++) {                                                                    \
        uint4 rows[] = {of_a.fragment(step, top), of_a.fragment(step, top + 16)};                               \
        uint4 columns[] = {of_b.fragment(step, left), of_b.fragment(step, left + 16)};                          \
        _Pragma("unroll") for (int j = 0; j < 8; j++) {                                                         \
          uint4 x = rows[j / 4], y = columns[j / 2 % 2];                                                        \
          asm("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                 \
              : constraint(sums[j][0]), constraint(sums[j][1]), constraint(sums[j][2]), constraint(sums[j][3])  \
              : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(j % 2 ? y.y : y.x), "r"(j % 2 ? y.w : y.z));        \
        }                                                                                                       \
      }                                                                                                         \
      __syncthreads();                                                                                          \
    }                                                                                                           \
    c += (blockIdx.y * 64 + top + threadIdx.x % 32 / 4) * n + blockIdx.x * 64 + left + threadIdx.x % 4 * 2;     \
    for (int j = 0; j < 8; j++)                                                                                 \
      for (int i = 0; i < 4; i++) c[(j / 4 * 16 + i / 2 * 8) * n + j % 4 * 8 + i % 2] = sums[j][i];             \
  }
MMA(mma_f16, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
MMA(mma_bf16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(mma_tf32, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
MMA(mma_s8, int, "+r", "m16n8k32.row.col.s32.s8.s8.s32")

#if __CUDA_ARCH__ >= 900
__device__ void publish_tiles() {
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
}

#define EIGHT(constraint, at)                                                                                   \
  constraint(sums[at]), constraint(sums[at + 1]), constraint(sums[at + 2]), constraint(sums[at + 3]),           \
      constraint(sums[at + 4]), constraint(sums[at + 5]), constraint(sums[at + 6]), constraint(sums[at + 7])
#endif

#if __CUDA_ARCH__ == 900
// A warpgroup for each 64 x 64 tile.
extern "C" __global__ void wgmma_f16(const unsigned *a, const unsigned *b, float *c, int n, int words) {
  __shared__ Tile<64> of_a, of_b;
  float sums[32] = {};
  for (int k = 0; k < words; k += 32) {
    of_a.fetch(a + blockIdx.y * 64 * words + k, words);
    of_b.fetch(b + blockIdx.x * 64 * words + k, words);
    publish_tiles();
    asm volatile("wgmma.fence.sync.aligned;");
    for (int step = 0; step < 4; step++)
      asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,"
                   "%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %33, 1, 1, 1, 0, 0;"
                   : EIGHT("+f", 0), EIGHT("+f", 8), EIGHT("+f", 16), EIGHT("+f", 24)
                   : "l"(of_a.descriptor(step)), "l"(of_b.descriptor(step)));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    __syncthreads();
  }
  c += (blockIdx.y * 64 + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4) * n + blockIdx.x * 64 + threadIdx.x % 4 * 2;
  for (int i = 0; i < 32; i++) c[i / 2 % 2 * 8 * n + i / 4 * 8 + i % 2] = sums[i];
}
#endif

#if __CUDA_ARCH__ == 1000
// A block of four warps for each 128 x 64 tile.
extern "C" __global__ void tcgen05_f16(const unsigned *a, const unsigned *b, float *c, int n, int words) {
  constexpr unsigned SUMS_IN_F32 = 1 << 4, FORM = SUMS_IN_F32 | 64 / 8 << 17 | 128 / 16 << 24;
  __shared__ Tile<128> of_a;
  __shared__ Tile<64> of_b;
  __shared__ unsigned long long done;
  __shared__ unsigned columns;
  if (threadIdx.x < 32) asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 64;" ::"r"(window(&columns)) : "memory");
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(window(&done)) : "memory");
  for (int k = 0; k < words; k += 32) {
    of_a.fetch(a + blockIdx.y * 128 * words + k, words);
    of_b.fetch(b + blockIdx.x * 64 * words + k, words);
    publish_tiles();
    if (threadIdx.x == 0) {
      for (int step = 0; step < 4; step++)
        asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %4, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, adds; }"
                     ::"r"(columns), "l"(of_a.descriptor(step)), "l"(of_b.descriptor(step)), "r"(FORM), "r"(k + step));
      asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(window(&done)) : "memory");
    }
    asm volatile("{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1; @!over bra again; }"
                 ::"r"(window(&done)), "r"(k / 32 % 2) : "memory");
  }
  c += (blockIdx.y * 128 + threadIdx.x) * n + blockIdx.x * 64;
  for (int first = 0; first < 64; first += 8) {
    float sums[8];
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x8.b32 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8]; tcgen05.wait::ld.sync.aligned;"
                 : EIGHT("=f", 0) : "r"(columns + (threadIdx.x / 32 * 32 << 16) + first));
    for (int i = 0; i < 8; i++) c[first + i] = sums[i];
  }
  __syncthreads();
  if (threadIdx.x < 32) asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 64;" ::"r"(columns));
}
#endif
