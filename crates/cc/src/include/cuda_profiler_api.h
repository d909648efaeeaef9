// For a toolkit that lacks this header, as pip's wheels do.
#pragma once

extern "C" cudaError_t cudaProfilerStart(void);
extern "C" cudaError_t cudaProfilerStop(void);
