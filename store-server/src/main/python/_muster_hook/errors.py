"""Puts the program's errors into words, and adds Muster's words to them."""

from __future__ import annotations

import traceback

MOST_CHARS = 1000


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
    return " ".join(text.split())[:MOST_CHARS]


def explain(error: BaseException, explanation: str | None) -> None:
    """Only an error of PyTorch's kind, whose one argument is its text, is changed."""
    if explanation and isinstance(error, (RuntimeError, OSError)) and len(error.args) == 1:
        error.args = (f"{error.args[0]}\nMuster: {explanation}",)
