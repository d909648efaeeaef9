"""Compiling, and the two ways to get kernels that can be launched: `load` and `check`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from . import _native
from ._kernels import Check, Module
from ._results import Error, fails_with_error
from ._sources import Source, Text, read
from ._stand_in import Settings

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CompileOptions(TypedDict, total=False):
    """The keywords of `compile`, `load` and `check`. They mean what the options of `warpsmith compile` do."""

    arch: str | None
    """Such as "sm_80" or "gfx942". By default the module's own `target-cpu`, else sm_75."""
    wave64: bool
    ptx: str | None
    """Such as "8.0". By default the lowest version that serves."""
    opt: int
    ftz: bool
    fp_contract: Literal["off", "on", "fast"]
    """Which multiplications and additions may be fused: none, those with the flag `contract`, or any."""
    sanitize: bool
    """Whether the code is for the sanitizer. With `load` and `check`, launches are then sanitized."""
    link: Sequence[Source]
    """Libraries, of which only what is called is taken. libdevice and ROCm's libraries are found without this."""
    language: Literal["cuda", "hip", "cl"] | None
    """For source that is no `.cu`, `.hip` or `.cl` file."""
    include: Sequence[str | os.PathLike[str]]
    define: Sequence[str]
    std: str | None
    strict_aliasing: bool
    clang: str | os.PathLike[str] | None


@overload
def compile(*sources: Source, emit: Literal["ptx", "llvm", "asm"] = ..., **options: Unpack[CompileOptions]) -> str: ...
@overload
def compile(*sources: Source, emit: Literal["cubin", "hsaco", "obj"], **options: Unpack[CompileOptions]) -> bytes: ...
@fails_with_error
def compile(*sources: Source, emit: str = "ptx", **options: Unpack[CompileOptions]) -> str | bytes:
    """Compiles LLVM IR, MLIR, CUDA, HIP or OpenCL C. Several sources are linked into one module.

    For an AMD GPU, `emit` is "hsaco" for a code object that can be loaded, "obj", "asm" or "llvm".
    """
    if not sources:
        raise Error("there is nothing to compile")
    names = ["<input>"] if len(sources) == 1 else [f"<input {index}>" for index in range(len(sources))]
    texts = [read(source, name, options.get("language")) for source, name in zip(sources, names)]
    output = _compiler(options).compile(texts, emit)
    return output if emit in ("cubin", "hsaco", "obj") else output.decode(errors="replace")


@fails_with_error
def load(source: Source, *, device: Literal["cpu", "cuda"] = "cpu", **options: Unpack[CompileOptions]) -> Module:
    """Loads PTX from any compiler, or anything that `compile` takes. `arch` is also the GPU that the CPU claims to be."""
    opened, text, options = _prepare(source, device, options)
    return Module(_compiler(options).load(opened, text), options.get("sanitize", False), device == "cuda")


@fails_with_error
def check(
    source: Source,
    *,
    against: Source | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    **options: Unpack[CompileOptions],
) -> Check:
    """Gives kernels whose launches compare the source's IR with its PTX or AMD code: ours, or that of `against`."""
    opened, text, options = _prepare(source, device, options)
    other = None if against is None else read(against, "<against>")
    return Check(_compiler(options).check(opened, text, other), options.get("sanitize", False), False)


def _prepare(source: Source, device: str, options: CompileOptions) -> tuple[_native.Device, Text, CompileOptions]:
    text = read(source, language=options.get("language"))
    if device == "cuda":
        return _native.Device.cuda(), text, options
    if device != "cpu":
        raise Error(f"device is {device!r}, but it has to be 'cpu' or 'cuda'")
    settings = Settings.of_environment()
    options = {"arch": settings.arch, "sanitize": settings.sanitize, **options}
    is_for_amd = (options["arch"] or "").startswith("gfx")
    return _native.Device.cpu(None if is_for_amd else options["arch"]), text, options


def _compiler(options: CompileOptions) -> _native.Compiler:
    if unknown := sorted(options.keys() - CompileOptions.__annotations__.keys()):
        raise Error(f"`{unknown[0]}` is no option. There are: {', '.join(CompileOptions.__annotations__)}")
    libraries = options.get("link", ())
    if isinstance(libraries, str | bytes | os.PathLike):
        raise Error("link has to be a list")
    keywords: dict[str, Any] = {"clang": os.environ.get("CLANG") or None, **options}
    keywords["link"] = [read(library, f"<library {index}>") for index, library in enumerate(libraries)]
    keywords.pop("language", None)
    return _native.Compiler(**keywords)
