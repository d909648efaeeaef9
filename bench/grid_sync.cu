// Times a kernel that does little but `grid.sync()`, on grids of several shapes.
// Each prints a line: its blocks, the threads in each, and the least CPU seconds of a launch on one core.
#include <cooperative_groups.h>
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

constexpr int Steps = 10, Rounds = 3;

// In each step a thread reads what a distant block wrote in the step before.
__global__ void mix(unsigned* now, unsigned* next) {
  auto grid = cooperative_groups::this_grid();
  unsigned own = grid.thread_rank(), count = grid.size();
  for (int step = 0; step < Steps; step++) {
    next[own] = now[own] * 3 + now[(own + count / 2 + step) % count];
    grid.sync();
    unsigned* old = now;
    now = next;
    next = old;
  }
}

int main() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(!sched_setaffinity(0, sizeof one, &one));
  // A block on each multiprocessor of an A100; all the threads that it holds; and all the blocks.
  const unsigned shapes[][2] = {{108, 64}, {864, 256}, {3456, 32}};
  for (auto [blocks, threads] : shapes) {
    size_t size = blocks * threads * sizeof(unsigned);
    unsigned *now, *next;
    REQUIRE(!cudaMalloc(&now, size) && !cudaMalloc(&next, size) && !cudaMemset(now, 1, size));
    void* arguments[] = {&now, &next};
    double least = 1e9;
    for (int round = 0; round < Rounds; round++) {
      clock_t start = clock();
      REQUIRE(!cudaLaunchCooperativeKernel((void*)mix, blocks, threads, arguments) && !cudaDeviceSynchronize());
      least = std::min(least, double(clock() - start) / CLOCKS_PER_SEC);
    }
    printf("%u %u %f\n", blocks, threads, least);
  }
}
