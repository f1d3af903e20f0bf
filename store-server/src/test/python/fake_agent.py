"""Listens where the agent would, records what the hook says, and answers as a test tells it to."""

import contextlib
import json
import socket
import struct
import threading
import uuid

PATIENCE_SECONDS = 40
SILENCE = object()
HANG_UP = object()
UNANSWERED = ("position", "started", "call_ended", "reaped")


class FakeAgent:
    def __init__(self):
        self.name = f"muster-test-{uuid.uuid4()}"
        # By request: a reply, a function from the message to one, SILENCE or HANG_UP.
        self.replies = {"declare": {"id": 1}, "await": {"port": 40001, "asked_port": 29500, "run": 1}}
        self._messages = []
        self._open_connections = 0
        self._changed = threading.Condition()
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind("\0" + self.name)
        self._listener.listen(128)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def heard(self, request):
        """Each has the `pid` of its sender, and `closed` once its connection is."""
        with self._changed:
            return [message for message in self._messages if message["request"] == request]

    def requests(self):
        with self._changed:
            return [message["request"] for message in self._messages if message["request"] != "position"]

    def wait_for(self, request, matches=lambda message: True):
        with self._changed:
            found = self._changed.wait_for(lambda: list(filter(matches, self.heard(request))), PATIENCE_SECONDS)
        assert found, f"no such {request} in {self.requests()}"
        return found[0]

    def drain(self):
        """Returns once all that was sent by processes that have ended is recorded."""
        with socket.socket(socket.AF_UNIX) as last:
            last.connect("\0" + self.name)
            last.sendall(b'{"request": "position", "is_last": true}\n')
            last.shutdown(socket.SHUT_WR)
            last.recv(1)
        with self._changed:
            assert self._changed.wait_for(lambda: self._open_connections == 0, PATIENCE_SECONDS)
            self._messages = [message for message in self._messages if "is_last" not in message]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                with self._changed:
                    self._open_connections += 1
                recorded = threading.Event()
                threading.Thread(target=self._serve, args=(connection, recorded), daemon=True).start()
                # So messages are recorded in the order in which they were sent.
                recorded.wait()

    def _serve(self, connection, recorded):
        pid = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        received = []
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as lines:
            for line in lines:
                message = {**json.loads(line), "pid": pid}
                received.append(message)
                with self._changed:
                    self._messages.append(message)
                    self._changed.notify_all()
                recorded.set()
                if not self._answer(connection, message):
                    break
        recorded.set()
        with self._changed:
            for message in received:
                message["closed"] = True
            self._open_connections -= 1
            self._changed.notify_all()

    def _answer(self, connection, message):
        reply = SILENCE if message["request"] in UNANSWERED else self.replies.get(message["request"], {"noted": True})
        if callable(reply):
            reply = reply(message)
        if reply not in (SILENCE, HANG_UP):
            connection.sendall(json.dumps(reply).encode() + b"\n")
        return reply is not HANG_UP
