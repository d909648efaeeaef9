"""Clients as pip installs them, unchanged. Their own tests are in `clients`, and each runs in a pytest of its own."""

from pathlib import Path

import pytest

CLIENTS = Path(__file__).parent / "clients"


@pytest.mark.parametrize(
    ("file", "arch", "variable"),
    [
        ("test_numba.py", "sm_80", ""),
        ("test_cuda_core.py", "sm_90", ""),
        ("test_tinygrad.py", "sm_80", ""),
        ("test_triton.py", "sm_80", ""),
        ("test_triton.py", "sm_90", "WARPSMITH_TRITON_COMPILER"),
    ],
)
def test_client(
    pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch, file: str, arch: str, variable: str
) -> None:
    if variable:
        monkeypatch.setenv(variable, "1")
    options = ["--warpsmith-sanitize", f"--warpsmith-arch={arch}", "-pno:cacheprovider"]
    assert pytester.runpytest_subprocess(CLIENTS / file, *options).ret == pytest.ExitCode.OK
