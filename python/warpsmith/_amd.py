"""Assembling and disassembling AMD code objects."""

import os
from collections.abc import Sequence

from . import _native
from ._results import fails_with_error
from ._sources import Source, read


@fails_with_error
def assemble(
    source: Source,
    *,
    arch: str | None = None,
    wave64: bool = False,
    code_object_version: int = 6,
    shared: bool = False,
    include: Sequence[str | os.PathLike[str]] = (),
) -> bytes:
    """Assembles AMDGPU source into a relocatable code object, or with `shared` a loadable one.

    `arch` is such as "gfx90a:xnack+", and by default the source's `.amdgcn_target`. `include` adds folders for `.include`.
    """
    return _native.assemble(read(source), arch, wave64, code_object_version, shared, include)


@fails_with_error
def disassemble(code: Source, *, symbol: str | None = None, arch: str | None = None, index: int | None = None) -> str:
    """Prints a code object, or one of its symbols, as source that assembles to the same bytes.

    Of a bundle or a HIP program with several code objects, `arch` or `index` chooses one.
    """
    return _native.disassemble(read(code), arch, symbol, index)


@fails_with_error
def disassemble_raw(code: Source, *, arch: str, wave64: bool = False) -> str:
    """Prints bare instruction bytes, one instruction a line."""
    return _native.disassemble_raw(read(code).contents, arch, wave64)
