"""`pytest --warpsmith`: its options, and putting Warpsmith in place before anything can use CUDA."""

import pytest

from .._results import Error
from .._stand_in import Settings, stand_in
from .faults import Faults
from .workers import Dispatcher, Worker

MARKER = (
    "warpsmith(arch=None, sanitize=None): under --warpsmith, run the test on this GPU, or with the sanitizer on or off"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpsmith", "running CUDA kernels on the CPU")
    group.addoption(
        "--warpsmith", action="store_true", help="run kernels on the CPU, and fail a test whose kernel faults"
    )
    group.addoption(
        "--warpsmith-sanitize",
        action="store_true",
        help="the same, and also look for races, uses of uninitialised memory and divergent barriers",
    )
    group.addoption("--warpsmith-arch", metavar="SM", help="the same, as this GPU (default: sm_80)")
    Worker.add_option(group)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if not (options.warpsmith or options.warpsmith_sanitize or options.warpsmith_arch):
        return
    worker = options.warpsmith_worker and Worker(options.warpsmith_worker)
    arch, sanitize = worker.settings if worker else (options.warpsmith_arch, options.warpsmith_sanitize or None)
    try:
        stand_in(arch=arch, sanitize=sanitize)
    except Error as error:
        raise pytest.UsageError(f"--warpsmith: {error}") from None
    faults = Faults()
    early_config.add_cleanup(faults.close)
    early_config.pluginmanager.register(faults, "warpsmith-faults")
    early_config.pluginmanager.register(worker or Dispatcher(Settings.of_environment()), "warpsmith-workers")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", MARKER)
