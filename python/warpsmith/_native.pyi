"""The extension module, from crates/python. Only this package calls it."""

import os
from collections.abc import Sequence
from typing import final

from typing_extensions import Self

from ._arrays import Array
from ._kernels import Request
from ._results import Agreement
from ._sources import Text

__all__ = [
    "VERSION",
    "Check",
    "Compiler",
    "Device",
    "Module",
    "assemble",
    "disassemble",
    "disassemble_raw",
    "launch_listener",
    "take_launch_sites",
]

VERSION: str

@final
class Device:
    @staticmethod
    def cpu(arch: str | None) -> Device: ...
    @staticmethod
    def cuda() -> Device: ...

@final
class Compiler:
    def __new__(
        cls,
        *,
        arch: str | None = None,
        wave64: bool = False,
        ptx: str | None = None,
        opt: int = 3,
        ftz: bool = False,
        fp_contract: str = "on",
        sanitize: bool = False,
        link: Sequence[Text] = ...,
        include: Sequence[str | os.PathLike[str]] = ...,
        define: Sequence[str] = ...,
        std: str | None = None,
        strict_aliasing: bool = True,
        clang: str | os.PathLike[str] | None = None,
    ) -> Self: ...
    def compile(self, inputs: Sequence[Text], emit: str) -> bytes: ...
    def load(self, device: Device, input: Text) -> Module: ...
    def check(self, device: Device, input: Text, against: Text | None) -> Check: ...

@final
class Module:
    def kernels(self) -> list[str]: ...
    def signature(self, kernel: str) -> tuple[str, list[tuple[str, str, int, bool, bool]]]: ...
    def launch(self, request: Request, arguments: Sequence[Array | bytes]) -> None: ...
    def read_variable(self, name: str) -> bytes: ...
    def write_variable(self, name: str, value: bytes) -> None: ...

@final
class Check:
    def kernels(self) -> list[str]: ...
    def signature(self, kernel: str) -> tuple[str, list[tuple[str, str, int, bool, bool]]]: ...
    def launch(self, request: Request, arguments: Sequence[Array | bytes]) -> Agreement: ...

def assemble(
    source: Text,
    arch: str | None,
    wave64: bool,
    code_object_version: int,
    shared: bool,
    include: Sequence[str | os.PathLike[str]],
) -> bytes: ...
def disassemble(file: Text, arch: str | None, symbol: str | None, index: int | None) -> str: ...
def disassemble_raw(code: bytes, arch: str, wave64: bool) -> str: ...
def launch_listener(libraries: Sequence[str]) -> int: ...
def take_launch_sites() -> list[tuple[str, str, int]]: ...
