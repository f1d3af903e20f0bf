"""A client of support/zygote.py, which forks processes from one imported PyTorch."""

import json
import select
import socket
import sys
import tempfile
from pathlib import Path

SCRIPT = Path(__file__).resolve().parent.parent / "support" / "zygote.py"
READY = "zygote ready"


class Zygote:
    def __init__(self):
        self.path = f"{tempfile.mkdtemp()}/socket"

    def argv(self, *python_flags):
        return [sys.executable, "-u", *python_flags, str(SCRIPT), self.path]

    def fork(self, argv, env, log):
        return Fork(self.path, {"argv": argv, "env": env, "log": str(log)})


class Fork:
    """Has the `poll` and `kill` of a `Popen`."""

    def __init__(self, path, request):
        Path(request["log"]).touch()
        self._connection = socket.socket(socket.AF_UNIX)
        self._connection.connect(path)
        self._connection.sendall(json.dumps(request).encode() + b"\n")
        self._answer = b""

    def poll(self):
        while self._answer.count(b"\n") < 2 and select.select([self._connection], [], [], 0)[0]:
            # Without a status, whatever was to report it has been killed.
            self._answer += self._connection.recv(64) or b"137\n"
        lines = self._answer.split(b"\n")
        return int(lines[1]) if len(lines) > 2 else None

    def kill(self):
        self._connection.close()
