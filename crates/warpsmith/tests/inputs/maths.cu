// Each row of `out` is one function of all the inputs.
extern "C" __global__ void maths(const double *xs, const double *ys, double *out) {
  int count = gridDim.x * blockDim.x, at = blockIdx.x * blockDim.x + threadIdx.x;
  double x = xs[at];
  double results[] = {exp(x), exp2(x), exp10(x), log(x), log2(x), log10(x), sin(x), cos(x), tan(x), tanh(x), pow(x, ys[at])};
  for (double result : results) {
    out[at] = result;
    at += count;
  }
}
