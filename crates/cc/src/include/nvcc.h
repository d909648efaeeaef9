// The macros by which source knows nvcc. A toolkit's libraries would take them to promise nvcc's own built-in functions,
// so those learn which compiler this is first.
#pragma clang system_header

#if __has_include(<cuda/std/__cccl/compiler.h>)
#include <cuda/std/__cccl/compiler.h>
#endif
#if __has_include(<nv/target>)
#include <nv/target>
#endif

#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ WARPSMITH_CUDA_MAJOR
#define __CUDACC_VER_MINOR__ WARPSMITH_CUDA_MINOR
#define __CUDACC_VER_BUILD__ 0

// CUTLASS leaves this out for clang. Its tensor maps would then be copied to the stack, where no GPU reads them.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700 && !defined(CUTLASS_GRID_CONSTANT)
#define CUTLASS_GRID_CONSTANT __grid_constant__
#endif

#ifdef WARPSMITH_RDC
#define __CUDACC_RDC__ 1
// A kernel cannot launch another, which Thrust and CUB would otherwise prepare for.
#define CUB_DISABLE_CDP
#define CCCL_DISABLE_CDP
#endif
#ifdef WARPSMITH_DEBUG
#define __CUDACC_DEBUG__ 1
#endif
#ifdef WARPSMITH_RELAXED_CONSTEXPR
#define __CUDACC_RELAXED_CONSTEXPR__ 1
#endif
#ifdef WARPSMITH_EXTENDED_LAMBDA
#define __CUDACC_EXTENDED_LAMBDA__ 1
// To clang a lambda for the device is an ordinary one, with none of the limits that these ask about.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false
#endif
