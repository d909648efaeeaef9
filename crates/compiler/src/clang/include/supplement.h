// The attributes of CUDA that clang drops. Warpsmith's reader of IR takes them from these annotations.
#pragma clang system_header

#undef __managed__
#ifdef __CUDA_ARCH__
#define __managed__ __attribute__((device, annotate("warpsmith.managed", 1)))
#else
// The host learns the address at run time. For a thread-local variable clang asks for the address at each use, and
// `warpsmith cc` redirects those questions for the variables in this section.
#define __managed__ __attribute__((device, section("warpsmith.managed"))) thread_local
#endif

#undef __cluster_dims__
#define __cluster_dims__(...) __attribute__((annotate("warpsmith.cluster_dim", ##__VA_ARGS__)))
#undef __maxnreg__
#define __maxnreg__(count) __attribute__((annotate("warpsmith.maxnreg", count)))
#undef __block_size__
#define __block_size__(...) __attribute__((unavailable("__block_size__ is not supported")))
