"""cuda.core, which takes PTX, cubins and LTO IR from NVRTC."""

# mypy: ignore-errors

import numpy as np
import pytest
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Linker,
    LinkerOptions,
    Program,
    ProgramOptions,
    launch,
)

CALLEE = "__device__ int square(int x) { return x * x; }"
KERNEL = 'extern __device__ int square(int); extern "C" __global__ void fill(int *out) { out[threadIdx.x] = square(threadIdx.x); }'


def compiled(source, kind, **options):
    return Program(source, "c++", ProgramOptions(arch=f"sm_{Device().arch}", **options)).compile(kind)


def assert_fills(code):
    device = Device()
    device.set_current()
    stream = device.create_stream()
    buffer = LegacyPinnedMemoryResource().allocate(16)
    launch(stream, LaunchConfig(grid=1, block=4), code.get_kernel("fill"), buffer)
    stream.sync()
    assert np.from_dlpack(buffer).view(np.int32).tolist() == [0, 1, 4, 9]


@pytest.mark.parametrize("kind", ["ptx", "cubin"])
def test_one_program(kind):
    assert_fills(compiled(CALLEE + KERNEL, kind))


@pytest.mark.parametrize("kind", ["ptx", "cubin", "ltoir"])
def test_two_that_are_linked(kind):
    is_lto = kind == "ltoir" or None
    parts = [compiled(it, kind, relocatable_device_code=True, link_time_optimization=is_lto) for it in (CALLEE, KERNEL)]
    options = LinkerOptions(arch=f"sm_{Device().arch}", link_time_optimization=is_lto)
    assert_fills(Linker(*parts, options=options).link("cubin"))
    with pytest.raises(Exception, match="undefined reference to `square"):
        Linker(parts[1], options=options).link("cubin")
