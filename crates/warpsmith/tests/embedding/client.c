// A user of the driver API, built with NVIDIA's header. Its argument is kernels.ptx.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(fact) ((fact) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #fact), exit(1)))
#define OK(call) CHECK((call) == CUDA_SUCCESS)

int main(int argc, char **argv) {
  CUcontext context;
  CUmodule module;
  CUfunction scale, greet;
  CUdeviceptr data;
  CUevent ended;
  size_t pitch;
  unsigned rows[2][3] = {{1, 2, 3}, {4, 5, 6}}, back[2][3] = {0}, factor = 10;
  CHECK(argc == 2);
  OK(cuInit(0));
  OK(cuCtxCreate(&context, 0, 0));
  OK(cuModuleLoad(&module, argv[1]));
  OK(cuModuleGetFunction(&scale, module, "scale"));
  OK(cuModuleGetFunction(&greet, module, "greet"));
  OK(cuEventCreate(&ended, CU_EVENT_DISABLE_TIMING));

  OK(cuMemAllocPitch(&data, &pitch, sizeof rows[0], 2, 4));
  OK(cuMemcpy2D(&(CUDA_MEMCPY2D){
      .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = rows, .srcPitch = sizeof rows[0],
      .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = data, .dstPitch = pitch,
      .WidthInBytes = sizeof rows[0], .Height = 2}));
  CUlaunchAttribute attributes[] = {
      {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1},
      {.id = CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, .value.launchCompletionEvent.event = ended},
  };
  CUlaunchConfig config = {1, 1, 1, 3, 1, 1, .attrs = attributes, .numAttrs = 2};
  OK(cuLaunchKernelEx(&config, scale, (void *[]){&factor, &data}, NULL));
  OK(cuEventSynchronize(ended));
  OK(cuMemcpy3D(&(CUDA_MEMCPY3D){
      .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = data, .srcPitch = pitch, .srcHeight = 1,
      .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = back, .dstPitch = sizeof back[0], .dstHeight = 1,
      .WidthInBytes = sizeof back[0], .Height = 1, .Depth = 2}));
  CHECK(back[0][2] == 35 && back[1][2] == 6);

  puts("before");
  OK(cuLaunchKernel(greet, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
  OK(cuCtxSynchronize());
  puts("after");
  CHECK(cuDestroyExternalMemory(NULL) == CUDA_ERROR_NOT_SUPPORTED);
  return cuCtxDestroy(context);
}
