// The part of race.c that runs PTX through the CUDA driver API.
#include <cuda.h>

static CUfunction kernel;
static CUdeviceptr device_x, device_y, device_upper_x;

static void load(const char *name, const char *path) {
  CUcontext context;
  CUmodule module;
  REQUIRE(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
  REQUIRE(!cuModuleLoad(&module, path) && !cuModuleGetFunction(&kernel, module, name));
  REQUIRE(!cuMemAlloc(&device_x, sizeof x) && !cuMemAlloc(&device_y, sizeof y));
  REQUIRE(!cuMemcpyHtoD(device_x, x, sizeof x) && !cuMemcpyHtoD(device_y, y, sizeof y));
  device_upper_x = device_x + sizeof x / 2;
}

static void launch(const Launch *it) {
  void *values[6];
  for (int i = 0; i < 6; i++) values[i] = it->arguments[i].value;
  REQUIRE(!cuLaunchKernel(kernel, it->grid[0], it->grid[1], 1, it->block[0], it->block[1], 1, 0, 0, values, 0));
  REQUIRE(!cuCtxSynchronize());
}

static void read_y(float *to) { REQUIRE(!cuMemcpyDtoH(to, device_y, sizeof y)); }
