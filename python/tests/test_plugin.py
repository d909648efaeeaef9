"""`pytest --warpsmith`, on tests that use Numba."""

import re
from textwrap import dedent

import pytest

from samples import IR

PRELUDE = """
import os, subprocess, sys, unittest
import numpy as np, pytest
from numba import cuda

@cuda.jit(lineinfo=True)
def fill(out):
    out[cuda.threadIdx.x] = 7

@cuda.jit
def collide(out):
    out[0] = cuda.threadIdx.x

def overrun():
    fill[1, 64](cuda.device_array(8, np.int32))

def race():
    collide[1, 64](cuda.device_array(1, np.int32))

def works():
    out = cuda.device_array(64, np.int32)
    fill[1, 64](out)
    assert (out.copy_to_host() == 7).all()

def capability():
    return tuple(cuda.get_current_device().compute_capability)
"""


def run(pytester: pytest.Pytester, tests: str, *options: str) -> pytest.RunResult:
    pytester.makepyfile(test_it=PRELUDE + dedent(tests))
    return pytester.runpytest_subprocess("-rA", *options)


def assert_bad_tests_alone_fail(result: pytest.RunResult, count: int) -> None:
    """Of `count` tests, those whose names start with `test_bad`."""
    summary = [line.split()[:2] for line in result.outlines if re.match("(PASSED|FAILED|ERROR) test_", line)]
    names = {name for _, name in summary}
    assert len(names) == count
    assert {name for outcome, name in summary if outcome != "PASSED"} == {it for it in names if "::test_bad" in it}


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_a_fault_fails_its_own_test_however_that_ends(pytester: pytest.Pytester, options: list[str]) -> None:
    tests = """
        @pytest.fixture(scope="module")
        def kept():
            return cuda.to_device(np.arange(4))

        @pytest.fixture
        def faulty_teardown():
            yield
            overrun()

        def test_bad_never_looks(kept): overrun()
        def test_keeps_its_fixture(kept): assert kept.copy_to_host().tolist() == [0, 1, 2, 3]
        def test_bad_looks(): overrun(); cuda.synchronize()
        def test_bad_catches():
            overrun()
            with pytest.raises(Exception): cuda.synchronize()
        def test_bad_skips(): overrun(); pytest.skip()
        def test_bad_teardown(faulty_teardown): pass
        def test_bad_child(): subprocess.run([sys.executable, "-c", "import test_it; test_it.overrun()"])
        class Old(unittest.TestCase):
            def test_bad_unittest(self): overrun()
        def test_races_unseen(): race()
        def test_is_clean(): works()
        @pytest.mark.xfail(strict=True)
        def test_is_known(): overrun()
    """
    result = run(pytester, tests, "--warpsmith", *options)
    assert_bad_tests_alone_fail(result, 10)
    assert result.parseoutcomes()["xfailed"] == 1
    kernel_line = "error: out of bounds: *test_it.py:7:*"
    result.stdout.fnmatch_lines(["*_ test_bad_never_looks _*", kernel_line, "launched at *test_it.py:*", "    fill*"])


def test_a_trap_fails_only_a_test_that_is_not_told(pytester: pytest.Pytester) -> None:
    tests = """
        import samples, warpsmith
        from cuda.bindings import driver

        def stop():
            cuda.synchronize()
            module = driver.cuModuleLoadData(warpsmith.compile(samples.IR).encode() + b"\\0")[1]
            driver.cuLaunchKernel(driver.cuModuleGetFunction(module, b"stop")[1], 1, 1, 1, 1, 1, 1, 0, 0, 0, 0)

        def test_bad(): stop()
        def test_expects_it():
            stop()
            assert driver.cuCtxSynchronize()[0] == driver.CUresult.CUDA_ERROR_LAUNCH_FAILED
        def test_is_clean(): works()
    """
    pytester.makepyfile(samples=f"IR = {IR!r}")
    assert_bad_tests_alone_fail(run(pytester, tests, "--warpsmith-sanitize"), 3)


@pytest.mark.parametrize("options", [[], ["-n", "2", "--dist=loadgroup", "--junitxml=report.xml"]])
def test_a_marker_chooses_the_device(pytester: pytest.Pytester, options: list[str]) -> None:
    tests = """
        def test_is_on_the_sessions(): works(); assert capability() == (8, 9)
        def test_bad_race(): race()
        def test_bad_same_race(): race()

        @pytest.mark.warpsmith(sanitize=False)
        def test_races_unseen(): race()

        @pytest.mark.warpsmith(arch="sm_90")
        @pytest.mark.xdist_group("hopper")
        class TestHopper:
            def test_is_on_it(self): works(); assert capability() == (9, 0)
            def test_bad_crash(self): os._exit(3)
            def test_bad_race(self): race()

            @pytest.mark.warpsmith(sanitize=False)
            def test_has_both(self): race(); assert capability() == (9, 0)

        def test_is_back(): works(); assert capability() == (8, 9)
    """
    pytester.makepyfile(test_later="def test_in_another_module(): pass")
    result = run(pytester, tests, "--warpsmith-sanitize", "--warpsmith-arch", "sm_89", *options)
    assert_bad_tests_alone_fail(result, 10)
    result.stdout.fnmatch_lines(["*ended with the status 3*"])
    for test in ["test_bad_same_race", "TestHopper.test_bad_race"]:
        result.stdout.fnmatch_lines([f"*_ {test} _*", "error: race: *", "launched at *", "    collide*"])


def test_an_expected_fault_leaves_the_exit_status_alone(pytester: pytest.Pytester) -> None:
    assert run(pytester, "@pytest.mark.xfail\ndef test_known(): race()", "--warpsmith-sanitize").ret == 0


def test_a_fault_on_import_is_the_modules(pytester: pytest.Pytester) -> None:
    result = run(pytester, "overrun()\ndef test_nothing(): pass", "--warpsmith")
    result.stdout.fnmatch_lines(["*ERROR collecting test_it.py*", "error: out of bounds: *"])


@pytest.mark.parametrize("marker", ["arch='sm_1'", "arch=90", "sanitise=False"])
def test_a_misspelt_setting_is_refused(pytester: pytest.Pytester, marker: str) -> None:
    pytester.makepyfile(f"import pytest\n@pytest.mark.warpsmith({marker})\ndef test_nothing(): pass")
    pytester.runpytest_subprocess("--warpsmith").assert_outcomes(errors=1)
    assert pytester.runpytest_subprocess("--warpsmith-arch=sm_1").ret == pytest.ExitCode.USAGE_ERROR


def test_without_the_option_nothing_is_replaced(pytester: pytest.Pytester) -> None:
    test = "@pytest.mark.warpsmith(arch='sm_90')\ndef test_it(): assert 'WARPSMITH_DEVICE' not in os.environ"
    pytester.makepyfile(f"import os, pytest\n{test}")
    pytester.runpytest_subprocess("--strict-markers").assert_outcomes(passed=1)
