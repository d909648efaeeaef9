"""NVIDIA's driver for Triton, over our stand-in, with the host's tensors in the place of a GPU's."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Sequence
from ctypes import c_uint64
from typing import Any

from triton.backends.nvidia import driver as nvidia
from triton.runtime import _allocation

from .._stand_in import Settings, stand_in
from . import _cuda
from ._switches import has_our_driver, runs_on_cpu
from ._tensors import extents
from .compiler import PTX_MARK

# Two launches may share a tensor, and its memory can be registered only once.
_LAUNCHING = threading.Lock()


class Launcher(nvidia.CudaLauncher):  # type: ignore[misc]
    """A launch with tensors of the host's ends before it returns, since torch uses those with no wait."""

    def __init__(self, src: Any, metadata: Any) -> None:
        super().__init__(src, metadata)
        self._names = [str(name) for name in src.signature]

    def __call__(self, *arguments: Any) -> None:
        own = arguments[len(arguments) - len(self._names) :]
        lent = extents(zip(self._names, own), bounds_views=Settings.of_environment().sanitize)
        with _LAUNCHING, contextlib.ExitStack() as cleanup:
            _cuda.enter_context()
            for start, end, names, _ in lent:
                if not _cuda.is_known(start):
                    label = " and ".join(names)
                    _cuda.call("warpsmithRegister", c_uint64(start), c_uint64(end - start), label.encode())
                    cleanup.callback(_cuda.call, "warpsmithUnregister", c_uint64(start))
            contextvars.copy_context().run(self._launch, arguments)
            if lent:
                _cuda.synchronize()

    def _launch(self, arguments: Sequence[Any]) -> None:
        # A program that has set no allocator fails here as it would on a GPU.
        if not isinstance(_allocation._allocator.get(), _allocation.NullAllocator):
            _allocation.set_allocator(_cuda.Scratch)
        super().__call__(*arguments)


class Driver(nvidia.CudaDriver):  # type: ignore[misc]
    @staticmethod
    def is_active() -> bool:
        return runs_on_cpu()

    def __init__(self) -> None:
        """NVIDIA's would ask `torch.cuda` about the device."""
        if not has_our_driver():
            stand_in()
        self.launcher_cls = Launcher
        self.utils = nvidia.CudaUtils()
        load = self.utils.load_binary
        self.utils.load_binary = lambda name, binary, *rest: load(name, binary.rpartition(PTX_MARK)[2], *rest)

    def get_current_device(self) -> int:
        _cuda.enter_context()
        return 0

    def set_current_device(self, device: int) -> None:
        if device != 0:
            raise ValueError(f"there is no device {device}")

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        _cuda.enter_context()
        return _cuda.capability()

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> Any:
        return _cuda

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return _run_once

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: None) -> None:
        pass


def _run_once(kernel_call: Callable[[], None], *, quantiles: Sequence[float], **_: object) -> list[float]:
    """The CPU's times say nothing of a GPU's. So each configuration runs once, and the first that fits is chosen."""
    kernel_call()
    _cuda.synchronize()
    return [1.0] * len(quantiles)


# Triton wants exactly one driver to be active.
_nvidias_is_active = nvidia.CudaDriver.is_active
nvidia.CudaDriver.is_active = staticmethod(lambda: not runs_on_cpu() and _nvidias_is_active())
