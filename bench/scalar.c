// What the kernels of the same names compute, as a C programmer would write it.
#include <stddef.h>

__attribute__((noipa)) void saxpy(int n, float a, const float *x, float *y) {
  for (int i = 0; i < n; i++) y[i] = a * x[i] + y[i];
}

__attribute__((noipa)) void sgemm(const float *a, const float *b, float *c, int m, int n, int k) {
  for (int row = 0; row < m; row++)
    for (int col = 0; col < n; col++) {
      float sum = 0;
      for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
      c[row * n + col] = sum;
    }
}

__attribute__((noipa)) void stencil(const float *in, float *out, int nx, int ny, int nz, float rate) {
  size_t plane = (size_t)nx * ny;
  for (int z = 1; z < nz - 1; z++)
    for (int y = 1; y < ny - 1; y++)
      for (int x = 1; x < nx - 1; x++) {
        size_t at = z * plane + y * nx + x;
        float around = in[at - 1] + in[at + 1] + in[at - nx] + in[at + nx] + in[at - plane] + in[at + plane];
        out[at] = in[at] + rate * (around - 6.f * in[at]);
      }
}

__attribute__((noipa)) void mandelbrot(int *out, int width, float step, int limit) {
  for (int py = 0; py < width; py++)
    for (int px = 0; px < width; px++) {
      float cx = px * step - 2.f, cy = py * step - 1.25f, x = 0, y = 0;
      int count = 0;
      for (; count < limit && x * x + y * y <= 4.f; count++) {
        float next = x * x - y * y + cx;
        y = 2.f * x * y + cy;
        x = next;
      }
      out[py * width + px] = count;
    }
}

__attribute__((noipa)) void reduce_shuffle(const float *in, float *sums, unsigned n, int blocks) {
  for (int block = 0; block < blocks; block++) sums[block] = 0;
  for (unsigned base = 0; base < n; base += 128) {
    float sum = 0;
    for (unsigned i = base; i < base + 128 && i < n; i++) sum += in[i];
    sums[base / 128 % blocks] += sum;
  }
}
