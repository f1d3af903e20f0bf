"""Finds out whether the program counts on "address already in use", as one does that tries port after port."""

from __future__ import annotations

import _socket
import ast
import contextlib
import linecache
import os
import sys
from types import FrameType

from .. import native

NOT_THE_PROGRAMS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, os.path.dirname(os.__file__) + os.sep, "<")
CATCHES_THE_ERROR = {"BaseException", "Exception", "RuntimeError", "DistError", "DistNetworkError"}
EXITS = {"exit", "_exit", "quit", "abort"}


def expects_taken_port(port: int) -> bool:
    """Whether the port is taken, and this thread is in a `try` that would carry on after PyTorch's error."""
    if not _is_taken(port):
        return False
    frame: FrameType | None = sys._getframe()
    # Below a child's first frame are those of the parent that it was forked from.
    while frame is not None and frame.f_globals.get("__name__") != "multiprocessing.process":
        file = frame.f_code.co_filename
        is_programs = not file.startswith(NOT_THE_PROGRAMS) and "-packages" + os.sep not in file
        if is_programs and carries_on_after_error("".join(linecache.getlines(file)), frame.f_lineno):
            return True
        frame = frame.f_back
    return False


def carries_on_after_error(source: str, line: int) -> bool:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return False
    return any(
        node.body[0].lineno <= line <= (node.body[-1].end_lineno or 0) and any(map(_carries_on, node.handlers))
        for node in ast.walk(tree)
        if isinstance(node, ast.Try)
    )


def _carries_on(handler: ast.ExceptHandler) -> bool:
    if handler.type is not None and not CATCHES_THE_ERROR & {_name(node) for node in ast.walk(handler.type)}:
        return False
    last = handler.body[-1]
    if isinstance(last, ast.Raise):
        # As in `if "already in use" in str(error): continue`, before a `raise` for all other errors.
        return any(isinstance(node, (ast.Continue, ast.Break, ast.Return)) for node in ast.walk(handler))
    return not (isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and _name(last.value.func) in EXITS)


def _name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _is_taken(port: int) -> bool:
    """Reading the source takes time, so it is read only when it matters."""
    with contextlib.closing(native.Socket()) as trial:
        trial.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
        try:
            trial.bind(("0.0.0.0", port))
        except OSError:
            return True
    return False
