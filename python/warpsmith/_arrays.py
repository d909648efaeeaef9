"""Finding the memory of a NumPy array, or of any array that speaks DLPack."""

import ctypes
import math
from typing import Any, NamedTuple

from ._results import Error

ELEMENTS = {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"}
# A pointer says nothing of strides, and a kernel that is also given them would misread a packed copy.
NOT_CONTIGUOUS = "it is not contiguous in C's order, so pass a contiguous copy, or the array that it is a view of"

# The numbers of dlpack.h.
DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 4: "bf", 5: "c"}
DLPACK_HOSTS = {1, 3}  # the CPU's memory, and CUDA's pinned memory
DLPACK_GPUS = {2, 13}  # CUDA's device memory, and its managed memory
DLPACK_READ_ONLY = 1
LEGACY_STREAM = 1


class Array(NamedTuple):
    """An array as the extension module takes it."""

    address: int
    size: int
    """In bytes."""
    element: str
    """How a check compares it. Any other type counts as "u8"."""
    is_writable: bool
    is_on_gpu: bool
    owner: object
    """It keeps the memory alive."""


class Tensor(ctypes.Structure):
    """DLTensor"""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class VersionedTensor(ctypes.Structure):
    """DLManagedTensorVersioned"""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def of_numpy(array: Any) -> Array:
    dtype = array.dtype
    if dtype.hasobject or not dtype.isnative:
        raise Error(f"a kernel cannot read elements of the type {dtype}")
    if not array.flags.c_contiguous:
        raise Error(NOT_CONTIGUOUS)
    element = _element("bf" if dtype.name == "bfloat16" else dtype.kind, 8 * dtype.itemsize)
    return Array(array.ctypes.data, array.nbytes, element, array.flags.writeable, False, array)


def of_dlpack(array: Any) -> Array:
    """The capsule is not consumed, so it keeps the memory until it is dropped."""
    device, number = array.__dlpack_device__()
    is_on_gpu = device in DLPACK_GPUS and number == 0
    if not is_on_gpu and device not in DLPACK_HOSTS:
        raise Error("it is in the memory of neither the host nor the first NVIDIA GPU")
    stream = LEGACY_STREAM if is_on_gpu else None
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # This is how the standard has a consumer find a producer from before version 1.
        capsule = array.__dlpack__(stream=stream)
    if _capsule_name(capsule) == b"dltensor_versioned":
        versioned = VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if versioned.major != 1:
            raise Error(f"it speaks version {versioned.major} of DLPack")
        tensor = versioned.tensor
        is_writable = not versioned.flags & DLPACK_READ_ONLY
    else:
        tensor = Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        is_writable = True
    shape = tensor.shape[: tensor.ndim]
    if tensor.strides and not _is_contiguous(shape, tensor.strides[: tensor.ndim]):
        raise Error(NOT_CONTIGUOUS)
    size = (math.prod(shape) * tensor.lanes * tensor.bits + 7) // 8
    element = _element(DLPACK_KINDS.get(tensor.code, ""), tensor.bits)
    return Array(tensor.data + tensor.byte_offset, size, element, is_writable, is_on_gpu, capsule)


def _element(kind: str, bits: int) -> str:
    name = f"f{bits // 2}" if kind == "c" else f"{kind}{bits}"
    return name if name in ELEMENTS else "u8"


def _is_contiguous(shape: list[int], strides: list[int]) -> bool:
    packed = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return 0 in shape or all(length == 1 or stride == step for length, stride, step in zip(shape, strides, packed))
