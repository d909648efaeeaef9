"""A small, fast GPU tool chain: compiles LLVM IR, MLIR and CUDA source, and runs kernels with or without a GPU.

>>> ptx = warpsmith.compile(ir, arch="sm_80")
>>> warpsmith.load(ptx)["scale"][grid, block](array, 2.0)  # the array changes in place
"""

from ._amd import assemble, disassemble, disassemble_raw
from ._arguments import Parameter
from ._compile import CompileOptions, check, compile, load
from ._kernels import Check, Kernel, Launcher, Module
from ._native import VERSION as __version__
from ._results import Agreement, CheckError, Difference, Error, Fault, Location, Thread, Tolerance, ToolWarning
from ._sources import Source
from ._stand_in import stand_in

__all__ = [
    "Agreement",
    "Check",
    "CheckError",
    "CompileOptions",
    "Difference",
    "Error",
    "Fault",
    "Kernel",
    "Launcher",
    "Location",
    "Module",
    "Parameter",
    "Source",
    "Thread",
    "Tolerance",
    "ToolWarning",
    "__version__",
    "assemble",
    "check",
    "compile",
    "disassemble",
    "disassemble_raw",
    "load",
    "stand_in",
]
