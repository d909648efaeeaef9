// Times a kernel beside the function of the same name in scalar.c: through the CUDA driver API, or with -DOPENCL on PoCL.
// Usage: race NAME FILE ROUNDS, where the file has PTX or OpenCL C. Each round prints a line: the CPU seconds of C and of the
// kernel on one core, and how many times sooner the kernel ends on two.
#define _GNU_SOURCE
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "scalar.c"

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

enum { N = 1 << 23, SIDE = 320 };
static float x[N], y[N], y_of_kernel[N];

typedef struct {
  void *value;
  size_t size;
} Argument;

typedef struct {
  const char *name;
  unsigned grid[2], block[2];
  Argument arguments[6];
} Launch;

// Either has the buffers device_x, device_y and device_upper_x, and the functions load, launch and read_y.
#ifdef OPENCL
#include "race_opencl.c"
#else
#include "race_cuda.c"
#endif

static void run_c(const char *name) {
  if (!strcmp(name, "saxpy")) saxpy(N, 2.5f, x, y);
  if (!strcmp(name, "sgemm")) sgemm(x, x + N / 2, y, SIDE, SIDE, SIDE);
  if (!strcmp(name, "stencil")) stencil(x, y, 256, 256, 128, 0.125f);
  if (!strcmp(name, "mandelbrot")) mandelbrot((int *)y, 512, 0.005f, 256);
  if (!strcmp(name, "reduce_shuffle")) reduce_shuffle(x, y, N, 2048);
}

#define INT(value) {&(int){value}, sizeof(int)}
#define FLOAT(value) {&(float){value}, sizeof(float)}
#define BUFFER(name) {&device_##name, sizeof device_##name}

static void run_kernel(const char *name) {
  Launch launches[] = {
      {"saxpy", {16384, 1}, {128, 1}, {INT(N), FLOAT(2.5f), BUFFER(x), BUFFER(y)}},
      {"sgemm", {SIDE / 16, SIDE / 16}, {16, 16}, {BUFFER(x), BUFFER(upper_x), BUFFER(y), INT(SIDE), INT(SIDE), INT(SIDE)}},
      {"stencil", {16, 64}, {16, 4}, {BUFFER(x), BUFFER(y), INT(256), INT(256), INT(128), FLOAT(0.125f)}},
      {"mandelbrot", {32, 64}, {16, 8}, {BUFFER(y), INT(512), FLOAT(0.005f), INT(256)}},
      {"reduce_shuffle", {2048, 1}, {128, 1}, {BUFFER(x), BUFFER(y), INT(N)}},
  }, *it = launches;
  while (strcmp(it->name, name)) REQUIRE(++it < launches + sizeof launches / sizeof *it);
  launch(it);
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

static void compare(const char *name) {
  run_c(name);
  run_kernel(name);
  read_y(y_of_kernel);
  // Read as floats, Mandelbrot's counts are tiny.
  double floor = strcmp(name, "mandelbrot") ? 1e-5 : 0;
  for (int i = 0; i < N; i++) REQUIRE(fabs(y[i] - y_of_kernel[i]) <= 1e-4 * fabs(y[i]) + floor);
}

int main(int argc, char **argv) {
  cpu_set_t all;
  REQUIRE(argc == 4 && !sched_getaffinity(0, sizeof all, &all));
  const char *name = argv[1];
  for (int i = 0; i < N; i++) x[i] = y[i] = (float)rand() / (float)RAND_MAX;
  load(name, argv[2]);
  compare(name);
  for (int round = atoi(argv[3]); round > 0; round--) {
    use_cores(&all, 1);
    double c = -now(CLOCK_PROCESS_CPUTIME_ID);
    run_c(name);
    c += now(CLOCK_PROCESS_CPUTIME_ID);

    double ours = -now(CLOCK_PROCESS_CPUTIME_ID), alone = -now(CLOCK_MONOTONIC);
    run_kernel(name);
    ours += now(CLOCK_PROCESS_CPUTIME_ID), alone += now(CLOCK_MONOTONIC);

    use_cores(&all, 2);
    double paired = -now(CLOCK_MONOTONIC);
    run_kernel(name);
    paired += now(CLOCK_MONOTONIC);
    printf("%f %f %f\n", c, ours, alone / paired);
  }
}
