// The part of race.c that runs OpenCL C on PoCL, with one thread.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem device_x, device_y, device_upper_x;

static cl_device_id find_pocl(void) {
  cl_platform_id platform;
  cl_device_id device;
  setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
  setenv("POCL_MAX_PTHREAD_COUNT", "1", 1);
  setenv("POCL_CACHE_DIR", "pocl-cache", 1);
  REQUIRE(!clGetPlatformIDs(1, &platform, 0) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, 0));
  return device;
}

static void load(const char *name, const char *path) {
  static char text[1 << 16];
  FILE *file = fopen(path, "r");
  REQUIRE(file && fread(text, 1, sizeof text - 1, file) && feof(file) && !fclose(file));
  cl_device_id device = find_pocl();
  cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
  cl_program program = clCreateProgramWithSource(context, 1, &(const char *){text}, 0, 0);
  REQUIRE(!clBuildProgram(program, 1, &device, "", 0, 0));
  REQUIRE(kernel = clCreateKernel(program, name, 0));
  REQUIRE(queue = clCreateCommandQueue(context, device, 0, 0));
  REQUIRE(device_x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, 0));
  REQUIRE(device_y = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof y, y, 0));
  REQUIRE(device_upper_x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x / 2, x + N / 2, 0));
}

static void launch(const Launch *it) {
  for (int i = 0; i < 6 && it->arguments[i].value; i++)
    REQUIRE(!clSetKernelArg(kernel, i, it->arguments[i].size, it->arguments[i].value));
  size_t local[] = {it->block[0], it->block[1]}, global[] = {it->grid[0] * local[0], it->grid[1] * local[1]};
  REQUIRE(!clEnqueueNDRangeKernel(queue, kernel, 2, 0, global, local, 0, 0, 0) && !clFinish(queue));
}

static void read_y(float *to) { REQUIRE(!clEnqueueReadBuffer(queue, device_y, CL_TRUE, 0, sizeof y, to, 0, 0, 0)); }
