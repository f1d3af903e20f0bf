"""A connection that outlasts the call that opened it. The program may close any descriptor, as a daemon does."""

from __future__ import annotations

import fcntl
import os

from . import errors, native

# Linux hands out the lowest free number, so few programs ever come to use one so high. The usual limit is 1024.
LOWEST_DESCRIPTOR = 960


class KeptConnection:
    """It never writes to or closes a descriptor that has become the program's."""

    def __init__(self, connection: native.Socket) -> None:
        self._socket = _moved_high(connection)
        self._file = _file_of(self._socket.fileno())

    def socket(self) -> native.Socket | None:
        """None once it is closed, by whomever."""
        if self._socket.fileno() >= 0 and _file_of(self._socket.fileno()) != self._file:
            self._socket.detach()
        return self._socket if self._socket.fileno() >= 0 else None

    def close(self) -> None:
        if self.socket() is not None:
            with errors.Ignoring(OSError):
                self._socket.close()


def _moved_high(connection: native.Socket) -> native.Socket:
    with errors.Ignoring(OSError):
        moved = native.Socket(fileno=fcntl.fcntl(connection, fcntl.F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR))
        moved.settimeout(connection.gettimeout())
        connection.close()
        return moved
    return connection


def _file_of(descriptor: int) -> tuple[int, int] | None:
    with errors.Ignoring(OSError):
        status = os.fstat(descriptor)
        return status.st_dev, status.st_ino
    return None
