"""Tells the program's errors from the hook's, puts them into words, and adds Muster's words to them."""

from __future__ import annotations

import traceback

MOST_CHARS = 1000
LONGEST_CHAIN = 16


def describe(error: BaseException | None) -> str | None:
    """The text of a failure, or None for a clean end."""
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return None
    text = "".join(traceback.format_exception_only(type(error), error))
    if isinstance(error, SystemExit):
        # mp.spawn, and many a script, catch the real error and then exit.
        text = describe(error.__context__) or f"it exited with {error.code!r}"
    elif type(error).__name__ == "ChildFailedError" and "[0]:" in text:
        # torchrun lists every failure, and marks the first with a zero.
        text = "torchrun's first failure: " + text.partition("[0]:")[2].partition("error_file")[0]
    elif " in DataLoader worker process " in text and "\nOriginal Traceback" in text:
        # PyTorch puts the worker's whole traceback between its own first line and the worker's error.
        first, _, trace = text.partition("\nOriginal Traceback")
        frames = trace.rpartition("\n  File ")[2].splitlines()[1:]
        text = " ".join([first, *(line for line in frames if not line.startswith(" "))])
    return " ".join(text.split())[:MOST_CHARS]


def origin_of(error: BaseException | None) -> BaseException | None:
    """The first error of the chain that led to this one. A rank's own error may hide a timeout, or the reverse."""
    origin = None
    for _ in range(LONGEST_CHAIN):
        if error is not None:
            error = error.__context__ if error.__cause__ is None else error.__cause__
        origin = origin if error is None else error
    return origin


def glimpse(error: BaseException | None) -> str | None:
    """As `describe`, for another thread's error. It runs none of the program's code, such as a `__str__`."""
    if not isinstance(error, Exception):
        return None
    is_plain = type(error).__module__ == "builtins" and all(type(part) in (str, int) for part in error.args)
    text = str(error) if is_plain else " ".join(part for part in error.args if type(part) is str)
    return " ".join(f"{type(error).__name__}: {text}".split()).rstrip(":")[:MOST_CHARS]


def explain(error: BaseException, explanation: str | None) -> None:
    """Only an error of PyTorch's kind, whose one argument is its text, is changed."""
    if explanation and isinstance(error, (RuntimeError, OSError)) and len(error.args) == 1:
        error.args = (f"{error.args[0]}\nMuster: {explanation}",)


def is_programs(error: BaseException) -> bool:
    """Whether one of the program's signal handlers raised it. Python runs those in the middle of any code.

    A handler is known by its argument, which is the frame that it interrupted.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(
        argument is interrupted
        for interrupted, frame in zip(frames, frames[1:])
        if not str(frame.f_globals.get("__name__")).startswith("_muster_hook")
        for value in frame.f_locals.values()
        for argument in (value if type(value) is tuple else (value,))
    )


class Ignoring:
    """As `contextlib.suppress`, for code that may run on the program's main thread."""

    def __init__(self, *kinds: type[Exception]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        return isinstance(error, self._kinds) and not is_programs(error)
