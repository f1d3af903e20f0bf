"""Talks to the agent. Each message has a connection of its own, so threads and signal handlers need no lock."""

from __future__ import annotations

import _socket
import contextlib
import os
import struct
from typing import NamedTuple

from . import errors, native
from .kept_connection import KeptConnection
from .messages import Hold, Message, Reply, Say

# How long a reply is awaited: to news, and to a question whose answer changes what the program sees.
NEWS_SECONDS = 0.2
QUESTION_SECONDS = 3.0

HOLD_SECONDS = 60.0
MOST_REPLY_BYTES = 1 << 20
MOST_LINES_SAID = 64


class _Unanswered(NamedTuple):
    connection: KeptConnection
    sent_at: float


class Agent:
    def __init__(self, name: str) -> None:
        # An abstract socket lives in one network namespace, as do the loopback ports that the agent hands out.
        self._address = "\0" + name
        self._lifeline: KeptConnection | None = None
        self._holding = native.new_lock()
        self._unanswered: _Unanswered | None = None
        self._said: set[str] = set()

    @property
    def is_held(self) -> bool:
        return self._lifeline is not None

    def lifeline_descriptor(self) -> int | None:
        connection = None if self._lifeline is None else self._lifeline.socket()
        return None if connection is None else connection.fileno()

    def hold(self, seconds: float | None = None) -> None:
        """Opens the lifeline, which the kernel closes when the process ends in whatever way.

        Given `seconds`, it is as impatient as `tell`. Raises OSError if the agent is out of reach.
        """
        # The agent would take a second lifeline for a new process with the same pid.
        if not self._holding.acquire(timeout=HOLD_SECONDS):
            raise TimeoutError("timed out")
        try:
            if self._lifeline is None:
                self._lifeline = KeptConnection(self._open_lifeline(seconds))
        finally:
            self._holding.release()

    def ask(self, message: Message) -> Reply:
        """Waits for as long as it takes. Raises OSError if the agent is out of reach."""
        with contextlib.closing(self._send(message, may_block=True)) as connection:
            return self._receive(connection, None)

    def tell(self, message: Message, seconds: float = NEWS_SECONDS) -> Reply | None:
        """Returns None if no reply came in time. The agent still reads the message when it can."""
        with errors.Ignoring(OSError):
            return self._deliver(message, seconds)
        return None

    def post(self, message: Message) -> None:
        """Awaits no reply."""
        with errors.Ignoring(OSError):
            self._send(message).close()

    def say(self, line: str) -> None:
        """The agent prints a line once, however many processes send it."""
        if line in self._said or len(self._said) >= MOST_LINES_SAID:
            return
        self._said.add(line)
        with errors.Ignoring(OSError):
            self._deliver(Say(line), NEWS_SECONDS)
            return
        if len(self._said) == 1:
            with errors.Ignoring(OSError):
                os.write(2, f"muster: {line}\n".encode(errors="replace"))

    def connect(self, may_block: bool = False) -> native.Socket:
        """A frozen agent's queue of callers fills up, and a connection that may not block then fails."""
        connection = native.Socket(_socket.AF_UNIX)
        try:
            connection.setblocking(may_block)
            connection.connect(self._address)
        except BaseException:
            connection.close()
            raise
        return connection

    def forget_closed_connections(self) -> None:
        """Python closes every socket as it shuts down, and would close a file that has taken over one's descriptor."""
        for kept in (self._lifeline, self._unanswered and self._unanswered.connection):
            if kept:
                kept.socket()

    def forget_parent(self) -> None:
        """A forked data loader must not keep its dead rank looking alive."""
        lifeline, self._lifeline = self._lifeline, None
        if lifeline is not None:
            lifeline.close()
        self._holding = native.new_lock()
        self._forget_unanswered()

    def _open_lifeline(self, seconds: float | None) -> native.Socket:
        connection = self._send(Hold(), may_block=seconds is None)
        try:
            if seconds is None:
                self._receive(connection, HOLD_SECONDS)
            elif self._receive_in_time(connection, seconds) is None:
                raise TimeoutError("timed out")
        except BaseException:
            connection.close()
            raise
        return connection

    def _send(self, message: Message, may_block: bool = False) -> native.Socket:
        line = message.encode()
        connection = self.connect(may_block)
        try:
            connection.sendall(line, _socket.MSG_NOSIGNAL)
        except BaseException:
            connection.close()
            raise
        return connection

    def _deliver(self, message: Message, seconds: float) -> Reply | None:
        sent_at = native.now()
        connection = self._send(message)
        try:
            reply = self._receive_in_time(connection, seconds)
        except BaseException:
            connection.close()
            raise
        if reply is None and self._unanswered is None:
            # Its late reply will show that the agent is back.
            self._unanswered = _Unanswered(KeptConnection(connection), sent_at)
        else:
            connection.close()
        return reply

    def _receive_in_time(self, connection: native.Socket, seconds: float) -> Reply | None:
        """The time counts from the oldest message without a reply, so a silent agent is waited for only once."""
        silent_since = self._silent_since()
        while True:
            silence = native.now() - silent_since
            left = seconds - silence
            if left <= 0 or (silence >= NEWS_SECONDS and _is_peer_stopped(connection)):
                return None
            if _is_readable(connection, min(left, NEWS_SECONDS)):
                return self._receive(connection, QUESTION_SECONDS)

    def _silent_since(self) -> float:
        unanswered = self._unanswered
        connection = None if unanswered is None else unanswered.connection.socket()
        if unanswered is not None and connection is not None and not _is_readable(connection, 0):
            return unanswered.sent_at
        self._forget_unanswered()
        return native.now()

    def _forget_unanswered(self) -> None:
        unanswered, self._unanswered = self._unanswered, None
        if unanswered is not None:
            unanswered.connection.close()

    def _receive(self, connection: native.Socket, seconds: float | None) -> Reply:
        connection.settimeout(seconds)
        line = b""
        while not line.endswith(b"\n"):
            more = connection.recv(65536)
            if not more or len(line) > MOST_REPLY_BYTES:
                raise ConnectionResetError("the agent closed the connection")
            line += more
        self._forget_unanswered()
        try:
            return Reply.decode(line)
        except (ValueError, AttributeError):
            raise ConnectionResetError("the agent's reply is not a JSON object") from None


def _is_readable(connection: native.Socket, seconds: float) -> bool:
    """A connection that was closed or has failed is readable too."""
    try:
        connection.settimeout(seconds)
        connection.recv(1, _socket.MSG_PEEK)
    except OSError as error:
        if errors.is_programs(error):
            raise
        return not isinstance(error, (BlockingIOError, _socket.timeout))
    return True


def _is_peer_stopped(connection: native.Socket) -> bool:
    """An agent that is only slow is worth a longer wait than one that a signal or a debugger has stopped."""
    pid, _, _ = struct.unpack("3i", connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12))
    with errors.Ignoring(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b") ")[2][:1] in (b"T", b"t")
    return False


AGENT = Agent(os.environ.get("MUSTER_AGENT", ""))
os.register_at_fork(after_in_child=AGENT.forget_parent)
