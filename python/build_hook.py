"""The step of the wheel's build that runs Cargo, and that tags the wheel with what its binaries need.

WARPSMITH_PROFILE names Cargo's profile, which is `release` by default.
"""

import json
import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

EXTENSION = "warpsmith/_native.abi3.so"
# The oldest that Rust's standard library supports.
OLDEST_GLIBC = (2, 17)


class CargoHook(BuildHookInterface):  # type: ignore[type-arg]  # How many it has depends on the version.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        program, libraries = build(Path(self.root))
        extension = next(path for path in libraries if path.name == "libwarpsmith_python.so")
        if version == "editable":
            place = Path(self.root, "python", EXTENSION)
            place.unlink(missing_ok=True)  # It may be in use.
            shutil.copy(extension, place)
        else:
            build_data["force_include"][str(stripped(extension))] = EXTENSION
        build_data["shared_scripts"][str(stripped(program))] = "warpsmith"
        build_data["pure_python"] = False
        # The other libraries are inside the program, where no tool that checks a wheel would see them.
        major, minor = max(map(glibc_needed, [program, *libraries]))
        build_data["tag"] = f"cp310-abi3-manylinux_{major}_{minor}_{platform.machine()}"


def build(root: Path) -> tuple[Path, list[Path]]:
    """Gives the program, and every shared library of ours."""
    if platform.libc_ver()[0] != "glibc":
        raise RuntimeError("Warpsmith's Python package is for Linux with glibc")
    if not shutil.which("cargo"):
        raise RuntimeError("building Warpsmith needs Rust 1.95 or later, and there is no `cargo` on PATH")
    profile = os.environ.get("WARPSMITH_PROFILE", "release")
    command = ["cargo", "build", "--locked", f"--profile={profile}", "--message-format=json-render-diagnostics"]
    done = subprocess.run([*command, "-pwarpsmith", "-pwarpsmith-python"], cwd=root, stdout=subprocess.PIPE, check=True)
    built = [message for message in map(json.loads, done.stdout.splitlines()) if "filenames" in message]
    program = next(Path(message["executable"]) for message in built if message["executable"])
    files = [name for message in built if "cdylib" in message["target"]["kind"] for name in message["filenames"]]
    return program, [Path(name) for name in files if name.endswith(".so")]


def stripped(binary: Path) -> Path:
    """A copy without the names of its functions, which would be a twentieth of the wheel."""
    copy = binary.with_name(f"{binary.name}.stripped")
    subprocess.run([os.environ.get("OBJCOPY", "objcopy"), "--strip-unneeded", binary, copy], check=True)
    return copy


def glibc_needed(binary: Path) -> tuple[int, ...]:
    with binary.open("rb") as file:
        needs = ELFFile(file).get_section_by_name(".gnu.version_r")
        assert isinstance(needs, GNUVerNeedSection)
        names = [version.name for _, versions in needs.iter_versions() for version in versions]
    numbers = [name.removeprefix("GLIBC_").split(".") for name in names if name.startswith("GLIBC_2.")]
    return max([OLDEST_GLIBC, *(tuple(map(int, parts[:2])) for parts in numbers)])
