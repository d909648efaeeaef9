"""Running a test whose marker asks for another device.

Numba and Triton ask the device once what it is, and keep the kernels that they have compiled for it. So a process has
one device, and each other has a worker: a second pytest with the same arguments, which runs the tests that it is sent.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Generator
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import pytest

from .._results import Error
from .._stand_in import Settings

# What a worker leaves to the process that sends it tests.
WORKER_OPTIONS: dict[str, object] = {
    "basetemp": None,
    "cacheclear": False,
    "dist": "no",
    "distload": False,
    "log_file": os.devnull,
    "maxfail": 0,
    "no_header": True,
    "no_summary": True,
    "numprocesses": None,
    "stepwise": False,
    "trace": False,
    "usepdb": False,
    "xmlpath": None,
}


class Dispatcher:
    """The side of the process that the user started, or of one of xdist's."""

    def __init__(self, own: Settings) -> None:
        self._own = own
        self._workers: dict[Settings, tuple[subprocess.Popen[bytes], Connection[Any, Any]]] = {}

    def pytest_report_header(self) -> str:
        return f"warpsmith: {self._own.arch or 'sm_80'} on the CPU{', sanitized' if self._own.sanitize else ''}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if isinstance(mistake := self._settings(item), str):
            pytest.fail(f"the marker `warpsmith` is wrong: {mistake}", pytrace=False)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except KeyboardInterrupt:
            for process, _ in self._workers.values():
                process.kill()
            raise
        finally:
            for settings in list(self._workers):
                self._dismiss(settings)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        settings = self._settings(item)
        if settings == self._own or isinstance(settings, str):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        follower = nextitem.nodeid if nextitem and self._settings(nextitem) == settings else None
        ends_session = (pytest.exit.Exception, KeyboardInterrupt)
        sent = pytest.CallInfo.from_call(lambda: self._send(settings, item, follower), "call", ends_session)
        # The last test that ran here has left the fixtures that it shares with this one.
        left = pytest.CallInfo.from_call(
            lambda: item.session._setupstate.teardown_exact(nextitem), "teardown", ends_session
        )
        if sent.excinfo and settings in self._workers:
            self._workers[settings][0].kill()
            self._dismiss(settings)
        for call in (sent, left):
            if call.excinfo:
                item.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, call))
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _settings(self, item: pytest.Item) -> Settings | str:
        """The nearest marker that names a setting decides it. A text says what is wrong with the markers."""
        settings = self._own
        for marker in reversed(list(item.iter_markers("warpsmith"))):
            if marker.args or marker.kwargs.keys() - Settings._fields:
                return "it takes the keywords arch and sanitize"
            settings = settings._replace(**{name: value for name, value in marker.kwargs.items() if value is not None})
        try:
            settings.check()
        except (Error, TypeError) as error:
            return str(error)
        return settings

    def _send(self, settings: Settings, item: pytest.Item, follower: str | None) -> None:
        if settings not in self._workers:
            self._workers[settings] = _start(settings, item.config)
        process, connection = self._workers[settings]
        try:
            connection.send((item.nodeid, follower))
            while isinstance(answer := connection.recv(), dict):
                report = item.config.hook.pytest_report_from_serializable(config=item.config, data=answer)
                report.nodeid = item.nodeid
                item.ihook.pytest_runtest_logreport(report=report)
        except (EOFError, ConnectionError):
            answer = f"has ended with the status {process.wait()}"
        if answer:
            pytest.fail(f"the process for {settings} {answer}", pytrace=False)

    def _dismiss(self, settings: Settings) -> None:
        process, connection = self._workers.pop(settings)
        connection.close()
        process.wait()


def _start(settings: Settings, config: pytest.Config) -> "tuple[subprocess.Popen[bytes], Connection[Any, Any]]":
    ours, theirs = Pipe()
    with theirs:
        order = json.dumps([theirs.fileno(), *settings])
        # With the same path it imports what this process does, however that was started.
        start = "import json, sys; sys.path[:] = json.loads(sys.argv.pop(1)); import pytest; sys.exit(pytest.main())"
        command = [sys.executable, "-c", start, json.dumps(sys.path), f"--warpsmith-worker={order}"]
        process = subprocess.Popen(
            [*command, *config.invocation_params.args],
            cwd=config.invocation_params.dir,
            stdin=subprocess.DEVNULL,
            stdout=None if config.getoption("capture") == "no" else subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    return process, ours


class Worker:
    """For each test it answers with the reports, and then with None, or with why it cannot run it."""

    def __init__(self, order: str) -> None:
        descriptor, arch, sanitize = json.loads(order)
        os.set_inheritable(descriptor, False)
        self.settings = Settings(arch, sanitize)
        self._connection: Connection[Any, Any] = Connection(descriptor)

    @staticmethod
    def add_option(group: pytest.OptionGroup) -> None:
        group.addoption("--warpsmith-worker", help=argparse.SUPPRESS)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        self._config = config
        vars(config.option).update(WORKER_OPTIONS, tx=[])
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}
        while True:
            try:
                wanted, follower = self._connection.recv()
            except EOFError:
                return True
            # xdist's `--dist loadgroup` adds "@group" to a test's name.
            if item := items.get(wanted) or items.get(wanted.rpartition("@")[0]):
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=items.get(follower))
            self._connection.send(None if item else "has not collected this test")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._connection.send(self._config.hook.pytest_report_to_serializable(config=self._config, report=report))
