"""Numba with nvJitLink installed, where it asks for LTO IR and links that into a cubin."""

# mypy: ignore-errors

import numpy as np
from numba import cuda


def test_cuda_source_is_linked_through_lto():
    source = cuda.CUSource('extern "C" __device__ int triple(int *out, int x) { *out = 3 * x; return 0; }')
    triple = cuda.declare_device("triple", "int32(int32)", link=source)

    @cuda.jit(lto=True)
    def kernel(data):
        data[cuda.grid(1)] = triple(data[cuda.grid(1)])

    data = cuda.to_device(np.arange(4, dtype=np.int32))
    kernel[1, 4](data)
    assert data.copy_to_host().tolist() == [0, 3, 6, 9]


def test_the_grid_synchronises():
    @cuda.jit
    def kernel(data):
        own = data[cuda.blockIdx.x]
        cuda.cg.this_grid().sync()
        data[3 - cuda.blockIdx.x] = own

    data = cuda.to_device(np.arange(4))
    kernel[4, 1](data)
    assert data.copy_to_host().tolist() == [3, 2, 1, 0]


def test_registers_follow_the_kernel_and_its_limit():
    def kernel(data):
        kept = cuda.local.array(24, np.float64)
        for at in range(24):
            kept[at] = data[at]
        cuda.syncthreads()
        for at in range(24):
            data[23 - at] = kept[at]

    free, limited = (cuda.jit(max_registers=limit)(kernel).specialize(np.zeros(24)) for limit in (None, 32))
    assert 48 < free.get_regs_per_thread() < 128
    assert limited.get_regs_per_thread() == 32
