"""What comes back from the extension module: errors, warnings, and what a check finds."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Literal, NamedTuple, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Location(NamedTuple):
    """A place in a text. Lines and columns are counted from 1."""

    file: str
    line: int
    column: int


class Thread(NamedTuple):
    """One thread of a launch, at one instruction."""

    block: tuple[int, int, int]
    thread: tuple[int, int, int]
    ptx: Location | None
    source: Location | None
    """What the line table says of the instruction."""


class Fault(NamedTuple):
    """What a kernel did wrong on the CPU."""

    kernel: str
    threads: list[Thread]
    """The thread that met the fault, and then any other that has a part in it."""
    memory: tuple[str, int] | None
    """The buffer or the variable that was reached for, and the offset in bytes."""


class Difference(NamedTuple):
    """The first element of an array that a check finds wrong."""

    argument: int
    element: int
    expected: str
    found: str
    elements: int
    """How many are wrong, in all the arrays."""
    store: Thread | None
    """The thread that last stored it."""


class Tolerance(NamedTuple):
    """The elements of one array that differ, but by no more than the IR allows."""

    argument: int
    elements: int
    largest: float


class Agreement(NamedTuple):
    """How closely the PTX agrees with the IR. With no tolerances it agrees exactly."""

    tolerances: list[Tolerance]
    freedom: str
    """What in the IR allows differences."""
    not_compared: int
    """How many elements differ only where the IR says nothing, as in padding."""
    warning: str | None
    """Something undefined that the kernel relies on, and that happened to come out the same."""


class Error(Exception):
    """Any failure. Its text is the whole report, as the `warpsmith` program prints it."""

    __module__ = "warpsmith"

    kind: str = "other"
    """A word of `warpsmith run --json`, such as "bounds" or "race". It is "other" unless a kernel faulted."""
    message: str
    """The cause, in one line."""
    location: Location | None = None
    fault: Fault | None = None

    def __init__(self, report: str) -> None:
        super().__init__(report)
        self.message = report


class CheckError(Error):
    """The PTX does not do what the IR says, or the kernel itself is faulty."""

    __module__ = "warpsmith"

    culprit: Literal["kernel", "compiler", "assembler"]
    pass_name: str | None = None
    """The first of Warpsmith's passes after which the result changes."""
    difference: Difference | None = None


class ToolWarning(UserWarning):
    """A warning of clang, of ptxas or of the assembler."""

    __module__ = "warpsmith"


def fails_with_error(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Has a public function refuse an unfit argument, or a file that cannot be read, with `Error`."""

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except (TypeError, ValueError, OverflowError, OSError) as error:
            # A signal's handler raises this to end the call, and its caller expects it back.
            if isinstance(error, TimeoutError):
                raise
            raise Error("\n".join([str(error), *getattr(error, "__notes__", ())])) from error

    return call


def deliver(texts: list[str], printed: str) -> None:
    """Takes the warnings of a job of the extension module, and what it printed."""
    print(printed, end="")
    for text in texts:
        # Above this are a public function, `fails_with_error` and the user's call.
        warnings.warn(text, ToolWarning, stacklevel=4)
