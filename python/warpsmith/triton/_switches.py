"""When this back end takes the place of NVIDIA's."""

import ctypes
import os

from .._results import Error
from .._stand_in import DRIVER


def has_our_driver() -> bool:
    try:
        return hasattr(ctypes.CDLL(DRIVER, os.RTLD_NOLOAD), "warpsmithRegister")
    except OSError:
        return False


def runs_on_cpu() -> bool:
    chosen = os.environ.get("TRITON_DEFAULT_BACKEND")
    return chosen == "warpsmith" if chosen else has_our_driver()


def compiles_llvm_ir() -> bool:
    value = os.environ.get("WARPSMITH_TRITON_COMPILER") or "0"
    if value not in ("0", "1"):
        raise Error(f"WARPSMITH_TRITON_COMPILER is `{value}`, but it has to be 1 or 0")
    return value == "1"
