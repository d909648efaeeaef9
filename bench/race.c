// Times a kernel, through the CUDA driver API, beside the function of the same name in scalar.c.
// Usage: race NAME FILE.ptx ROUNDS. Each round prints a line: the CPU seconds of C and of the kernel on one core, and
// how many times sooner the kernel ends on two.
#define _GNU_SOURCE
#include <cuda.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "scalar.c"

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
#define INT(value) &(int){value}
#define FLOAT(value) &(float){value}

enum { N = 1 << 23, SIDE = 320 };
static float x[N], y[N], y_of_kernel[N];
static CUdeviceptr device_x, device_y;

static void run_c(const char *name) {
  if (!strcmp(name, "saxpy")) saxpy(N, 2.5f, x, y);
  if (!strcmp(name, "sgemm")) sgemm(x, x + N / 2, y, SIDE, SIDE, SIDE);
  if (!strcmp(name, "stencil")) stencil(x, y, 256, 256, 128, 0.125f);
  if (!strcmp(name, "mandelbrot")) mandelbrot((int *)y, 512, 0.005f, 256);
  if (!strcmp(name, "reduce_shuffle")) reduce_shuffle(x, y, N, 2048);
}

static void run_kernel(const char *name, CUfunction kernel) {
  CUdeviceptr *x = &device_x, *y = &device_y, upper_x = device_x + N / 2 * sizeof(float);
  struct {
    const char *name;
    unsigned grid[2], block[2];
    void *arguments[6];
  } launches[] = {
      {"saxpy", {16384, 1}, {128, 1}, {INT(N), FLOAT(2.5f), x, y}},
      {"sgemm", {SIDE / 16, SIDE / 16}, {16, 16}, {x, &upper_x, y, INT(SIDE), INT(SIDE), INT(SIDE)}},
      {"stencil", {16, 64}, {16, 4}, {x, y, INT(256), INT(256), INT(128), FLOAT(0.125f)}},
      {"mandelbrot", {32, 64}, {16, 8}, {y, INT(512), FLOAT(0.005f), INT(256)}},
      {"reduce_shuffle", {2048, 1}, {128, 1}, {x, y, INT(N)}},
  }, *it = launches;
  while (strcmp(it->name, name)) REQUIRE(++it < launches + sizeof launches / sizeof *it);
  REQUIRE(!cuLaunchKernel(kernel, it->grid[0], it->grid[1], 1, it->block[0], it->block[1], 1, 0, 0, it->arguments, 0));
  REQUIRE(!cuCtxSynchronize());
}

static double now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// The machine starts as many threads as it may use cores.
static void use_cores(const cpu_set_t *all, int count) {
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (int core = 0; core < CPU_SETSIZE && CPU_COUNT(&chosen) < count; core++)
    if (CPU_ISSET(core, all)) CPU_SET(core, &chosen);
  REQUIRE(!sched_setaffinity(0, sizeof chosen, &chosen));
}

static CUfunction load(const char *name, const char *path) {
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  REQUIRE(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
  REQUIRE(!cuModuleLoad(&module, path) && !cuModuleGetFunction(&kernel, module, name));
  REQUIRE(!cuMemAlloc(&device_x, sizeof x) && !cuMemAlloc(&device_y, sizeof y));
  for (int i = 0; i < N; i++) x[i] = y[i] = (float)rand() / (float)RAND_MAX;
  REQUIRE(!cuMemcpyHtoD(device_x, x, sizeof x) && !cuMemcpyHtoD(device_y, y, sizeof y));
  return kernel;
}

static void compare(const char *name, CUfunction kernel) {
  run_c(name);
  run_kernel(name, kernel);
  REQUIRE(!cuMemcpyDtoH(y_of_kernel, device_y, sizeof y));
  // Read as floats, Mandelbrot's counts are tiny.
  double floor = strcmp(name, "mandelbrot") ? 1e-5 : 0;
  for (int i = 0; i < N; i++) REQUIRE(fabs(y[i] - y_of_kernel[i]) <= 1e-4 * fabs(y[i]) + floor);
}

int main(int argc, char **argv) {
  cpu_set_t all;
  REQUIRE(argc == 4 && !sched_getaffinity(0, sizeof all, &all));
  const char *name = argv[1];
  CUfunction kernel = load(name, argv[2]);
  compare(name, kernel);
  for (int round = atoi(argv[3]); round > 0; round--) {
    use_cores(&all, 1);
    double c = -now(CLOCK_PROCESS_CPUTIME_ID);
    run_c(name);
    c += now(CLOCK_PROCESS_CPUTIME_ID);

    double ours = -now(CLOCK_PROCESS_CPUTIME_ID), alone = -now(CLOCK_MONOTONIC);
    run_kernel(name, kernel);
    ours += now(CLOCK_PROCESS_CPUTIME_ID), alone += now(CLOCK_MONOTONIC);

    use_cores(&all, 2);
    double paired = -now(CLOCK_MONOTONIC);
    run_kernel(name, kernel);
    paired += now(CLOCK_MONOTONIC);
    printf("%f %f %f\n", c, ours, alone / paired);
  }
}
