// Times an empty launch with its synchronisation, beside a round trip to another thread, and watches the memory in use.
// It prints microseconds for each, and then the bytes that the process has gained for each launch.
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { LAUNCHES = 100000, ROUND_TRIPS = 10000 };

static const char ptx[] = ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }";
static CUfunction kernel;
static sem_t asked, answered;

static void check(CUresult result) {
  if (result != CUDA_SUCCESS) {
    fprintf(stderr, "a call gives %d\n", result);
    exit(1);
  }
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static double resident_bytes(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || fscanf(file, "%*d %ld", &pages) != 1) exit(1);
  fclose(file);
  return (double)pages * sysconf(_SC_PAGESIZE);
}

static double time_launches(CUstream stream) {
  double start = microseconds();
  for (int i = 0; i < LAUNCHES; i++) {
    check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    check(cuStreamSynchronize(stream));
  }
  return (microseconds() - start) / LAUNCHES;
}

static void *answer(void *unused) {
  for (int i = 0; i < ROUND_TRIPS; i++) {
    sem_wait(&asked);
    sem_post(&answered);
  }
  return unused;
}

static double time_round_trips(void) {
  pthread_t thread;
  sem_init(&asked, 0, 0);
  sem_init(&answered, 0, 0);
  pthread_create(&thread, NULL, answer, NULL);
  double start = microseconds();
  for (int i = 0; i < ROUND_TRIPS; i++) {
    sem_post(&asked);
    sem_wait(&answered);
  }
  pthread_join(thread, NULL);
  return (microseconds() - start) / ROUND_TRIPS;
}

int main(void) {
  CUcontext context;
  CUmodule module;
  CUstream stream;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, ptx));
  check(cuModuleGetFunction(&kernel, module, "empty"));
  check(cuStreamCreate(&stream, 0));

  // The first round starts the workers, and fills the allocator's caches.
  time_launches(stream);
  resident_bytes();
  double before = resident_bytes();
  double launch = time_launches(stream);
  double gained = resident_bytes() - before;
  printf("%f %f %f\n", launch, time_round_trips(), gained / LAUNCHES);
}
