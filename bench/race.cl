// The kernels of the same names in kernels/, in OpenCL C.

kernel void saxpy(int n, float a, global const float *restrict x, global float *restrict y) {
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) y[i] = a * x[i] + y[i];
}

#define TILE 16

kernel void sgemm(global const float *a, global const float *b, global float *c, int m, int n, int k) {
  local float ta[TILE][TILE], tb[TILE][TILE];
  int x = get_local_id(0), y = get_local_id(1);
  int row = get_global_id(1), col = get_global_id(0);
  float sum = 0;
  for (int base = 0; base < k; base += TILE) {
    ta[y][x] = row < m && base + x < k ? a[row * k + base + x] : 0.f;
    tb[y][x] = col < n && base + y < k ? b[(base + y) * n + col] : 0.f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TILE; i++) sum += ta[y][i] * tb[i][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < m && col < n) c[row * n + col] = sum;
}

kernel void stencil(global const float *restrict in, global float *restrict out, int nx, int ny, int nz, float rate) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x < 1 || y < 1 || x >= nx - 1 || y >= ny - 1) return;
  size_t plane = (size_t)nx * ny, at = plane + y * nx + x;
  float below = in[at - plane], here = in[at];
  for (int z = 1; z < nz - 1; z++, at += plane) {
    float above = in[at + plane];
    out[at] = here + rate * (in[at - 1] + in[at + 1] + in[at - nx] + in[at + nx] + below + above - 6.f * here);
    below = here;
    here = above;
  }
}

kernel void mandelbrot(global int *out, int width, float step, int limit) {
#pragma OPENCL FP_CONTRACT OFF
  int px = get_global_id(0), py = get_global_id(1), count = 0;
  float cx = px * step - 2.f, cy = py * step - 1.25f, x = 0, y = 0;
  while (count < limit && x * x + y * y <= 4.f) {
    float next = x * x - y * y + cx;
    y = 2.f * x * y + cy;
    x = next;
    count++;
  }
  out[py * width + px] = count;
}

// OpenCL 1.2 has no shuffles, so the whole tree is in local memory.
kernel void reduce_shuffle(global const float *in, global float *sums, unsigned n) {
  local float partial[128];
  unsigned own = get_local_id(0);
  float v = 0;
  for (unsigned i = get_global_id(0); i < n; i += get_global_size(0)) v += in[i];
  partial[own] = v;
  for (unsigned offset = get_local_size(0) / 2; offset > 0; offset /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own < offset) partial[own] += partial[own + offset];
  }
  if (own == 0) sums[get_group_id(0)] = partial[0];
}
