"""A process that serves many programs: a zygote, an agent or a server."""

import shlex
import subprocess
import tempfile
import time
from pathlib import Path

START_SECONDS = 300


class Resident:
    def __init__(self, argv, zygote=None):
        """With a zygote, `argv` is that of a Python script."""
        self._name = shlex.join(argv)
        with tempfile.NamedTemporaryFile(suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            if zygote:
                self._process = zygote.fork(argv, {}, self._log)
                self.end = self._process.kill
            else:
                self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=log, stderr=log)
                # A zygote ends with its input, and its agent with it.
                self.end = self._process.stdin.close

    def is_alive(self):
        return self._process.poll() is None

    def output(self):
        return self._log.read_text(errors="replace")

    def await_line(self, text):
        deadline = time.monotonic() + START_SECONDS
        while text not in self.output():
            if not self.is_alive() or time.monotonic() > deadline:
                raise RuntimeError(f"{self._name} did not start:\n{self.output()}")
            time.sleep(0.1)
