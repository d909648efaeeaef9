"""Modules and checks, their kernels, and launching them."""

import operator
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Generic, NamedTuple, Protocol, SupportsIndex, TypeAlias, TypeVar

from . import _native
from ._arguments import Parameter, encode
from ._arrays import Array
from ._results import Agreement, Error, fails_with_error

Extent: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
"""x alone, or up to three of x, y and z."""
Outcome_co = TypeVar("Outcome_co", covariant=True)


class Request(NamedTuple):
    """A launch as the extension module takes it, but for the arguments."""

    kernel: str
    grid: list[int]
    block: list[int]
    cluster: list[int] | None
    shared: int
    timeout: timedelta | None
    sanitize: bool


class Code(Protocol[Outcome_co]):
    """What the extension's `Module` and `Check` have in common."""

    def kernels(self) -> list[str]: ...
    def signature(self, kernel: str) -> tuple[str, list[tuple[str, str, int, bool, bool]]]: ...
    def launch(self, request: Request, arguments: Sequence[Array | bytes]) -> Outcome_co: ...


class Launcher(Protocol[Outcome_co]):
    """A kernel with its grid and its block."""

    def __call__(
        self, *arguments: object, shared: int = 0, cluster: Extent | None = None, timeout: float | None = None
    ) -> Outcome_co:
        """Runs the kernel to its end. `shared` is the dynamic shared memory in bytes, and `timeout` is in seconds."""


class Kernel(Generic[Outcome_co]):
    """`kernel[grid, block](*arguments)` launches it."""

    name: str
    parameters: list[Parameter]

    def __init__(self, code: Code[Outcome_co], name: str, sanitize: bool, takes_gpu_arrays: bool) -> None:
        self.name, described = code.signature(name)
        self.parameters = [Parameter(*fields) for fields in described]
        self._code = code
        self._sanitize = sanitize
        self._takes_gpu_arrays = takes_gpu_arrays

    @fails_with_error
    def __getitem__(self, shape: tuple[Extent, Extent]) -> Launcher[Outcome_co]:
        if not isinstance(shape, tuple) or len(shape) != 2:
            raise Error(f"a launch is written {self.name}[grid, block](arguments)")
        grid = _extent("grid", shape[0])
        block = _extent("block", shape[1])

        @fails_with_error
        def launch(
            *arguments: object, shared: int = 0, cluster: Extent | None = None, timeout: float | None = None
        ) -> Outcome_co:
            if len(arguments) != len(self.parameters):
                raise Error(f"{self} has {len(self.parameters)} parameters, but the launch gives {len(arguments)}")
            clusters = None if cluster is None else _extent("cluster", cluster)
            patience = None if timeout is None else timedelta(seconds=timeout)
            encoded = [encode(index, *pair) for index, pair in enumerate(zip(self.parameters, arguments))]
            request = Request(self.name, grid, block, clusters, shared, patience, self._sanitize)
            return self._code.launch(request, [self._placed(argument) for argument in encoded])

        return launch

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    def _placed(self, argument: Array | bytes) -> Array | bytes:
        """An array that is on the GPU already is passed as its address."""
        if isinstance(argument, bytes) or not argument.is_on_gpu:
            return argument
        if not self._takes_gpu_arrays:
            raise Error("an array in a GPU's memory needs a module from load(..., device='cuda')")
        return argument.address.to_bytes(8, "little")


class Kernels(Generic[Outcome_co]):
    """Kernels by their names. Iterating gives the names."""

    def __init__(self, code: Code[Outcome_co], sanitize: bool, takes_gpu_arrays: bool) -> None:
        self._code = code
        self._sanitize = sanitize
        self._takes_gpu_arrays = takes_gpu_arrays

    @fails_with_error
    def __getitem__(self, name: str) -> Kernel[Outcome_co]:
        return Kernel(self._code, name, self._sanitize, self._takes_gpu_arrays)

    def __iter__(self) -> Iterator[str]:
        return iter(self._code.kernels())

    def __repr__(self) -> str:
        return f"<warpsmith.{type(self).__name__} with {', '.join(self) or 'no kernels'}>"


class Module(Kernels[None]):
    """Kernels and variables on a device. `load` makes it."""

    _code: _native.Module

    @fails_with_error
    def read_variable(self, name: str) -> bytes:
        """All of a `.global` or `.const` variable."""
        return self._code.read_variable(name)

    @fails_with_error
    def write_variable(self, name: str, value: object) -> None:
        """Replaces all of a variable with the bytes of a NumPy array, or of any other buffer."""
        self._code.write_variable(name, bytes(memoryview(value)))  # type: ignore[arg-type]


class Check(Kernels[Agreement]):
    """Kernels whose launches give an `Agreement`, or fail with `CheckError`. `check` makes it."""


def _extent(what: str, extent: Extent) -> list[int]:
    lengths = [operator.index(length) for length in (extent if isinstance(extent, Sequence) else [extent])]
    if not 1 <= len(lengths) <= 3 or not all(0 <= length < 1 << 32 for length in lengths):
        raise Error(f"the {what} is {extent!r}, but it has to be one to three numbers that fit in 32 bits")
    return lengths + [1] * (3 - len(lengths))
