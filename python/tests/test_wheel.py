"""The wheel's tag is true of every binary in it, those inside the program too."""

import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from warpsmith import _native

# What every manylinux system has.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s)\.so\.\d|ld-linux.*")


def test_the_tag_is_true(tmp_path: Path) -> None:
    wheel = metadata.distribution("warpsmith").read_text("WHEEL") or ""
    [promised] = re.findall(r"^Tag: cp310-abi3-manylinux_2_(\d+)_", wheel, re.MULTILINE)
    program = Path(sys.executable).with_name("warpsmith")
    subprocess.run([program, "exec", "true"], env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)}, check=True)
    libraries = list(tmp_path.glob("warpsmith/libraries-*/*.so"))
    assert len(libraries) >= 5
    needs = subprocess.check_output(["readelf", "-dVW", program, _native.__file__, *libraries], text=True)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= int(promised)
    assert all(map(SYSTEM_LIBRARIES.fullmatch, re.findall(r"Shared library: \[(.*)\]", needs)))
