"""The few calls of our driver library that Triton does not make itself."""

import ctypes
import functools
import weakref
from ctypes import byref, c_char_p, c_float, c_int, c_uint64, c_void_p

from .._stand_in import DRIVER

COMPUTE_CAPABILITY = (75, 76)
POINTER_MEMORY_TYPE = 2


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(DRIVER)


def call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        meaning = c_char_p()
        _library().cuGetErrorString(status, byref(meaning))
        # Triton words its own errors so.
        raise RuntimeError(f"Triton Error [CUDA]: {(meaning.value or b'unknown error').decode()}")


def enter_context() -> None:
    """Gives the thread the primary context, unless it has one."""
    call("cuInit", 0)
    context = c_void_p()
    call("cuCtxGetCurrent", byref(context))
    if not context:
        call("cuDevicePrimaryCtxRetain", byref(context), 0)
        call("cuCtxSetCurrent", context)


def capability() -> tuple[int, int]:
    major, minor = c_int(), c_int()
    for part, attribute in zip((major, minor), COMPUTE_CAPABILITY):
        call("cuDeviceGetAttribute", byref(part), attribute, 0)
    return major.value, minor.value


def is_known(address: int) -> bool:
    """Whether kernels can reach an address already, as they can managed and pinned memory."""
    return not _library().cuPointerGetAttribute(byref(c_int()), POINTER_MEMORY_TYPE, c_uint64(address))


class Scratch:
    """Device memory, which has the alignment that a tensor of the host's lacks."""

    def __init__(self, size: int, alignment: int, stream: int | None) -> None:
        self._address = c_uint64()
        call("cuMemAlloc_v2", byref(self._address), c_uint64(size))
        weakref.finalize(self, _library().cuMemFree_v2, self._address)

    def data_ptr(self) -> int:
        return self._address.value


class Event:
    """As much of `torch.cuda.Event` as `triton.testing.do_bench` uses."""

    def __init__(self, enable_timing: bool = False) -> None:
        enter_context()
        self._handle = c_void_p()
        call("cuEventCreate", byref(self._handle), 0)
        weakref.finalize(self, _library().cuEventDestroy_v2, self._handle)

    def record(self) -> None:
        call("cuEventRecord", self._handle, None)

    def elapsed_time(self, end: "Event") -> float:
        milliseconds = c_float()
        call("cuEventElapsedTime", byref(milliseconds), self._handle, end._handle)
        return milliseconds.value


def synchronize() -> None:
    enter_context()
    call("cuCtxSynchronize")
