"""From a Python object to the argument of a kernel's parameter."""

import ctypes
import math
import struct
import sys
from typing import Any, NamedTuple

from . import _arrays
from ._arrays import Array
from ._results import Error

FLOAT_FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d"}
# Some compilers declare every parameter as bits. Sixteen of those could be either of two floats.
BITS_FORMATS = {"b32": "<f", "b64": "<d"}
# How the type starts where an AMD code object gives only a size.
UNTYPED = "untyped"


class Parameter(NamedTuple):
    """One parameter of a kernel."""

    name: str
    type: str
    """Such as "u32". For an aggregate, the type of its elements."""
    size: int
    is_aggregate: bool
    is_pointer: bool
    """Whether it is marked as one. Many compilers mark none."""

    def __str__(self) -> str:
        return f"{self.size} bytes" if self.is_aggregate else "pointer" if self.is_pointer else self.type


def encode(index: int, parameter: Parameter, value: object) -> Array | bytes:
    try:
        return _encode(parameter, value)
    # A producer of DLPack refuses with any of the last three.
    except (Error, OverflowError, BufferError, RuntimeError, ValueError) as error:
        raise Error(f"arg{index} cannot be passed as {parameter}: {error}") from None


def _encode(parameter: Parameter, value: Any) -> Array | bytes:
    # NumPy is no dependency, and a value can be its own only once it has been imported.
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic):
        return _numpy_scalar(parameter, value)
    if isinstance(value, int | float):
        return _number(parameter, value)
    if isinstance(value, bytes | ctypes.Structure | ctypes.Union):
        return _sized(parameter, bytes(value))
    is_numpy = numpy and isinstance(value, numpy.ndarray)
    if not (is_numpy or value is None or hasattr(value, "__dlpack__")):
        raise Error(f"it is a {type(value).__name__}, and no number, array, bytes or None")
    if parameter.is_aggregate or parameter.size != 8 or parameter.type in FLOAT_FORMATS:
        raise Error("it would be a pointer")
    if value is None:
        return bytes(8)
    return _arrays.of_numpy(value) if is_numpy else _arrays.of_dlpack(value)


def _number(parameter: Parameter, value: float) -> bytes:
    if parameter.is_aggregate:
        raise Error("the PTX does not give its type, so pass a NumPy scalar or bytes")
    if parameter.type.startswith(UNTYPED) and parameter.size > 1:
        # Only these have the same bits as an integer and as a float.
        if value == 0 and math.copysign(1, value) > 0:
            return bytes(parameter.size)
        bits = 8 * parameter.size
        raise Error(f"the code object does not give its type, so pass numpy.int{bits}, numpy.float{bits} or bytes")
    if parameter.type in FLOAT_FORMATS:
        return struct.pack(FLOAT_FORMATS[parameter.type], float(value))
    if isinstance(value, int):
        # PTX keeps no signedness of its source's, so either reading of the bits is taken.
        bits = 8 * parameter.size
        if not -(1 << bits - 1) <= value < 1 << bits:
            raise Error(f"{value} does not fit")
        return value.to_bytes(parameter.size, "little", signed=value < 0)
    if parameter.type in BITS_FORMATS and not parameter.is_pointer:
        return struct.pack(BITS_FORMATS[parameter.type], value)
    raise Error("it is a float" + (", so pass a NumPy scalar of its type" if parameter.type == "b16" else ""))


def _numpy_scalar(parameter: Parameter, value: Any) -> bytes:
    takes_any = parameter.is_aggregate or parameter.type.startswith(("b", UNTYPED)) and not parameter.is_pointer
    is_float = value.dtype.kind == "f" or value.dtype.name == "bfloat16"
    # Floats of 16 bits are often declared as integers.
    is_right_kind = is_float == (parameter.type in FLOAT_FORMATS) or is_float and parameter.size == 2
    if value.dtype.hasobject or value.nbytes != parameter.size or not (takes_any or is_right_kind):
        raise Error(f"it is a NumPy {value.dtype}")
    return bytes(value.tobytes())


def _sized(parameter: Parameter, value: bytes) -> bytes:
    if len(value) != parameter.size:
        raise Error(f"it has {len(value)} bytes")
    return value
