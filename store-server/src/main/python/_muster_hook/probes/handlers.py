"""Finds out whether the program counts on "address already in use", as one does that tries port after port."""

from __future__ import annotations

import _socket
import ast
import contextlib
import linecache
import os
import re
import sys
from types import FrameType

from .. import native

NOT_THE_PROGRAMS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, os.path.dirname(os.__file__) + os.sep)
NAMES_OF_THE_ERROR = {"RuntimeError", "DistError", "DistNetworkError"}
NAMES_OF_ANY_ERROR = {"BaseException", "Exception"}
EXITS = {"exit", "_exit", "quit", "abort"}


def expects_taken_port(port: int) -> bool:
    """Whether the port is taken, and this thread is in a `try` that would carry on after PyTorch's error."""
    if not _is_taken(port):
        return False
    frame: FrameType | None = sys._getframe()
    # Below a child's first frame are those of the parent that it was forked from.
    while frame is not None and frame.f_globals.get("__name__") != "multiprocessing.process":
        file = frame.f_code.co_filename
        if file.startswith("<"):
            # Its source cannot be read, and whatever evaluates it catches errors only to show them.
            break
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
    around = [node for node in ast.walk(tree) if _body_has(node, line)]
    is_retried = any(isinstance(node, (ast.For, ast.While)) for node in around)
    handlers = [handler for node in around if isinstance(node, ast.Try) for handler in node.handlers]
    return any(_is_meant_for_the_error(handler, is_retried) and _carries_on(handler) for handler in handlers)


def _body_has(node: ast.AST, line: int) -> bool:
    is_block = isinstance(node, (ast.Try, ast.For, ast.While))
    body: list[ast.stmt] = getattr(node, "body", []) if is_block else []
    return bool(body) and body[0].lineno <= line <= (body[-1].end_lineno or 0)


def _is_meant_for_the_error(handler: ast.ExceptHandler, is_retried: bool) -> bool:
    """Many a program catches everything, only to log it."""
    names = NAMES_OF_ANY_ERROR if handler.type is None else {_name(node) for node in ast.walk(handler.type)}
    speaks_of_ports = re.search(r"(?i)(?<![a-z])port|in use|init_process_group", ast.dump(handler)) is not None
    return bool(names & NAMES_OF_THE_ERROR or (names & NAMES_OF_ANY_ERROR and (is_retried or speaks_of_ports)))


def _carries_on(handler: ast.ExceptHandler) -> bool:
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
