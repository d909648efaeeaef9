"""What `warpsmith exec` does for a command, done for this process."""

import ctypes
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from . import _native
from ._results import Error, fails_with_error

DRIVER = "libcuda.so.1"
CUDA_ERROR_NOT_INITIALIZED = 3


class Settings(NamedTuple):
    """What the driver reads from the environment, once."""

    arch: str | None
    sanitize: bool

    @staticmethod
    def of_environment() -> "Settings":
        sanitize = os.environ.get("WARPSMITH_SANITIZE", "") not in ("", "0", "false", "off", "no")
        return Settings(os.environ.get("WARPSMITH_ARCH") or None, sanitize)

    def check(self) -> None:
        """With a misspelt architecture the driver would not start, and tests that need it would skip themselves."""
        _native.Device.cpu(self.arch)


def program() -> Path:
    """The `warpsmith` program that was installed with this package."""
    from importlib import metadata  # It takes longer to import than all the rest.

    recorded = [Path(file.locate()) for file in metadata.files("warpsmith") or () if file.match("bin/warpsmith")]
    # `pip install --target` moves the program after it has recorded its place.
    for path in [Path(__file__).parents[1] / "bin/warpsmith", *recorded]:
        if path.is_file():
            return path
    raise Error("the warpsmith program is missing, so install the package again")


@fails_with_error
def stand_in(*, arch: str | None = None, sanitize: bool | None = None) -> None:
    """Puts Warpsmith in place of CUDA's libraries and nvcc, for this process and those that it starts.

    Call it before anything uses CUDA. The defaults are those of WARPSMITH_ARCH and WARPSMITH_SANITIZE.
    """
    current = Settings.of_environment()
    wanted = Settings(arch or current.arch, current.sanitize if sanitize is None else sanitize)
    wanted.check()
    _check_driver_can_change(wanted != current)
    done = subprocess.run([program(), "exec", "--", "/usr/bin/env", "-0"], capture_output=True, check=False)
    if done.returncode != 0:
        raise Error(done.stderr.decode(errors="replace").strip())
    os.environ.update(os.fsdecode(entry).partition("=")[::2] for entry in done.stdout.split(b"\0") if entry)
    os.environ.update(WARPSMITH_ARCH=wanted.arch or "", WARPSMITH_SANITIZE=str(int(wanted.sanitize)))
    links = Path(os.environ["LD_LIBRARY_PATH"].partition(":")[0])
    for link in sorted(links.iterdir()):
        ctypes.CDLL(str(link), os.RTLD_GLOBAL)
        # So far the loader knows a library only by its path and its soname.
        ctypes.CDLL(str(links / DRIVER)).warpsmithOpenBeside(os.fsencode(link.name))


def _check_driver_can_change(changes_settings: bool) -> None:
    try:
        driver = ctypes.CDLL(DRIVER, os.RTLD_NOLOAD)
    except OSError:
        return
    if not hasattr(driver, "warpsmithRecover"):
        raise Error("NVIDIA's driver is loaded already, so Warpsmith cannot stand in for it")
    if changes_settings and driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != CUDA_ERROR_NOT_INITIALIZED:
        raise Error("the device is in use already, so its architecture and its sanitizer cannot change")
