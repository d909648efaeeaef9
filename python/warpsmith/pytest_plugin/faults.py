"""Failing the test that caused a fault or a finding, and making the device usable again for the next."""

import ctypes
import linecache
import os
import site
import sysconfig
import tempfile
from collections.abc import Generator

import pytest

from .. import _native
from .._stand_in import DRIVER

RUNTIMES = ("libcudart.so.12", "libcudart.so.13")
PROBLEM = pytest.StashKey[str]()


class Faults:
    """The libraries write to a journal, which crates/ffi describes, from the test's process and from its children."""

    def __init__(self) -> None:
        self._journal = tempfile.NamedTemporaryFile(prefix="warpsmith-", buffering=0)  # noqa: SIM115
        self._outer_journal = os.environ.get("WARPSMITH_JOURNAL", "")
        os.environ["WARPSMITH_JOURNAL"] = self._journal.name
        self._driver = ctypes.CDLL(DRIVER)
        self._driver.warpsmithRecover.restype = ctypes.c_bool
        folders = [*site.getsitepackages(), site.getusersitepackages(), *map(sysconfig.get_path, ["stdlib", "scripts"])]
        # Generated code has a name such as "<string>".
        listener = _native.launch_listener(["<", *(os.path.join(folder, "") for folder in folders)])
        self._driver.warpsmithListenToLaunches(ctypes.c_void_p(listener))

    def close(self) -> None:
        self._driver.warpsmithListenToLaunches(None)
        os.environ["WARPSMITH_JOURNAL"] = self._outer_journal
        self._journal.close()

    # These three are innermost, so that what a kernel prints while it ends is captured for its test.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._watch(item, ends_test=False)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._watch(item, ends_test=False)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._watch(item, ends_test=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        problem = item.stash.get(PROBLEM, "")
        item.stash[PROBLEM] = ""
        if not problem:
            return (yield)
        # As an exception it is seen by `xfail`. One of the test's own is kept, for its traceback.
        failure = pytest.CallInfo.from_call(lambda: pytest.fail(problem, pytrace=False), call.when).excinfo
        call.excinfo = call.excinfo or failure
        report = yield
        if report.skipped and not hasattr(report, "wasxfail"):
            report.outcome = "failed"
            report.longrepr = problem
        elif call.excinfo is not failure and (add_section := getattr(report.longrepr, "addsection", None)):
            add_section("warpsmith", problem)
        return report

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """A module may launch kernels while it is imported."""
        report = yield
        if problem := self._recover(ends_test=True):
            report.longrepr = f"{report.longrepr}\n\n{problem}" if report.failed else problem
            report.outcome = "failed"
        return report

    def _watch(self, item: pytest.Item, ends_test: bool) -> Generator[None, None, None]:
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException:
            item.stash[PROBLEM] = self._recover(ends_test)
            raise
        item.stash[PROBLEM] = self._recover(ends_test)

    def _recover(self, ends_test: bool) -> str:
        """Waits for the device, and gives the report of what went wrong since the last time, if anything did."""
        has_failed = self._driver.warpsmithRecover(ends_test)
        entries = [entry.partition("\n") for entry in self._journal.read().decode(errors="replace").split("\0")]
        launches = _native.take_launch_sites()
        reports = "\n".join(dict.fromkeys(text.rstrip() for kind, _, text in entries if kind == "report"))
        if reports:
            for runtime in RUNTIMES:
                ctypes.CDLL(runtime).cudaGetLastError()
        if not has_failed and all(kind != "failure" for kind, _, _ in entries):
            return ""
        lines = [reports or "a kernel failed"]
        for kernel, file, line in launches:
            if f"`{kernel}`" in reports:
                lines += [f"launched at {file}:{line}", f"    {linecache.getline(file, line).strip()}"]
        return "\n".join(lines)
