"""Threads, signals and forks, and what the package finds in an environment that is not active."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import warpsmith
from samples import FOR_EVER, IR, SINE

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(home: Path, *words: object) -> str:
    """With nothing of the environment, or of a toolkit, in any variable."""
    variables = {"HOME": str(home), "PATH": "/usr/bin:/bin", "PYTHONPATH": str(Path(__file__).parent)}
    command = list(map(str, words))
    return subprocess.run(command, env=variables, cwd=home, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("prepare", [warpsmith.load, warpsmith.check])
def test_ctrl_c_ends_a_launch_and_the_module_goes_on(
    prepare: Callable[[str], warpsmith.Module | warpsmith.Check],
) -> None:
    count = prepare(IR)["count"][1, 1]
    out = np.zeros(1, np.int64)
    # A job that a shell starts in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread runs only if the launch has released the GIL.
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        count(out, FOR_EVER)
    assert out[0] == 0
    count(out, 5)
    assert out[0] == 5


def test_threads_keep_each_others_results() -> None:
    ir = """define ptx_kernel void @mark(ptr %data, i64 %index) {
              %at = getelementptr i8, ptr %data, i64 %index store i8 1, ptr %at ret void }"""
    mark = warpsmith.load(ir)["mark"][1, 1]
    data = np.zeros(400, np.uint8)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda index: mark(data, index), range(data.size)))
    assert data.all()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_launches_or_is_told_why_not() -> None:
    idle = warpsmith.load(IR)["count"][1, 1]
    busy = warpsmith.load(IR)["count"][1, 1]
    out = np.zeros(1, np.int64)
    idle(out, 2)
    with ThreadPoolExecutor() as pool:
        pool.submit(busy, out, FOR_EVER, timeout=3)
        time.sleep(0.5)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            try:
                idle(out, 3)
                busy(out, 4)
            except warpsmith.Error as error:
                os._exit(0 if "forked" in str(error) and out[0] == 3 else 1)
            finally:
                os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_the_module_finds_nvidias_wheels(tmp_path: Path) -> None:
    script = """if True:
        import samples, warpsmith
        assert warpsmith.compile(samples.SINE, emit="cubin").startswith(b"\\x7fELF")
        source = "#include <cuda_fp16.h>\\n__global__ void twice(half *x) { *x += *x; }"
        assert "add.f16" in warpsmith.compile(source, language="cuda")
    """
    run(tmp_path, sys.executable, "-c", script)


def test_the_program_finds_them_too_and_needs_no_other_file(tmp_path: Path) -> None:
    program = Path(sys.executable).with_name("warpsmith")
    (tmp_path / "sine.ll").write_text(SINE)
    assert "0.84147" in run(tmp_path, program, "run", "sine.ll", "zeros:f32:1", "f32:1")
    (tmp_path / "app.cu").write_text("#include <cuda_fp16.h>\n" + (EXAMPLES / "histogram.cu").read_text())
    run(tmp_path, program, "exec", "--", "nvcc", "app.cu", "-o", "app")
    built = run(tmp_path, program, "exec", "--", "./app", "abba")
    assert built and built == run(tmp_path, sys.executable, "-m", "warpsmith", "run", "app.cu", "--", "abba")


def test_the_gpu_takes_arrays_of_the_host_and_its_own(tmp_path: Path) -> None:
    """Our own driver library is the GPU here."""
    script = """if True:
        import ctypes, numpy as np, samples, warpsmith
        warpsmith.stand_in()
        assert ctypes.CDLL("libcuda.so").cuInit(0) == 0
        from cuda.core import Device
        copy = warpsmith.load(samples.IR, device="cuda")["copy"][1, 4]
        gpu = Device()
        gpu.set_current()
        buffer, out = gpu.allocate(16, stream=gpu.default_stream), np.zeros(4, np.int32)
        copy(buffer, np.arange(4, dtype=np.int32))
        copy(out, buffer)
        print(out)
        for call in [lambda: warpsmith.load(samples.IR)["copy"][1, 4](out, buffer), lambda: warpsmith.stand_in(arch="sm_90")]:
            try:
                call()
            except warpsmith.Error as error:
                print(error)
    """
    copied, misplaced, too_late = run(tmp_path, sys.executable, "-c", script).splitlines()
    assert copied == "[0 1 2 3]" and "device='cuda'" in misplaced and "in use already" in too_late
