// A toolkit's headers, as clang needs them, with what nvcc would add.
#pragma clang system_header

#include <__clang_cuda_runtime_wrapper.h>

// With nvcc, a kernel has `new` and `delete` without asking.
#include <new>

// Without this, only nvcc gets `cooperative_groups::cluster_group`.
#if __clang_major__ >= 17
#define _CG_CLUSTER_INTRINSICS_AVAILABLE
#endif
