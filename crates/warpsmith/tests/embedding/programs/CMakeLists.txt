cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES native)
project(programs LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)

set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
add_library(second STATIC second.cu)
add_executable(app first.cu)
target_link_libraries(app PRIVATE second CUDA::cuda_driver)
