// C = A B^T for square matrices of halves, by AMD's matrix instructions, with fragments straight from global memory.
template <typename T, int COUNT> using Vector = T __attribute__((ext_vector_type(COUNT)));

#ifdef __gfx942__
// A wave for each 32 x 32 tile.
extern "C" __global__ void mfma_f16(const _Float16 *a, const _Float16 *b, float *c, int n, int words) {
  using Fragment = Vector<_Float16, 4>;
  int line = threadIdx.x % 32, half = threadIdx.x / 32, depth = 2 * words;
  a += (blockIdx.y * 32 + line) * depth + 4 * half, b += (blockIdx.x * 32 + line) * depth + 4 * half;
  Vector<float, 16> sums = {};
  for (int k = 0; k < depth; k += 8)
    sums = __builtin_amdgcn_mfma_f32_32x32x8f16(*(const Fragment *)(a + k), *(const Fragment *)(b + k), sums, 0, 0, 0);
  for (int i = 0; i < 16; i++) c[(blockIdx.y * 32 + i / 4 * 8 + 4 * half + i % 4) * n + blockIdx.x * 32 + line] = sums[i];
}
#endif

#ifdef __gfx1100__
// A wave for each 16 x 32 tile.
extern "C" __global__ void wmma_f16(const _Float16 *a, const _Float16 *b, float *c, int n, int words) {
  using Fragment = Vector<_Float16, 16>;
  int line = threadIdx.x % 16, half = threadIdx.x / 16, depth = 2 * words;
  a += (blockIdx.y * 16 + line) * depth, b += (blockIdx.x * 32 + line) * depth;
  Vector<float, 8> sums[2] = {};
  for (int k = 0; k < depth; k += 16)
    for (int j = 0; j < 2; j++)
      sums[j] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(*(const Fragment *)(a + k), *(const Fragment *)(b + 16 * j * depth + k), sums[j]);
  for (int j = 0; j < 2; j++)
    for (int i = 0; i < 8; i++) c[(blockIdx.y * 16 + 2 * i + half) * n + blockIdx.x * 32 + 16 * j + line] = sums[j][i];
}
#endif
