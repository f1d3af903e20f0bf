"""One run of one program, from its start until the last of its processes has gone."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .plan import COMMANDS

POLL_SECONDS = 0.05
# However busy its processes look, a run ends after this many times the patience.
MOST_PATIENCES = 10
MOST_LOG_CHARS = 6000


class Execution:
    def __init__(self, source, layout, stage, first_port):
        self.folder = Path(tempfile.mkdtemp(prefix="run-")).resolve()
        self.report = self.folder / "report.json"
        self.hangs = False
        self.statuses = {}
        self._layout, self._stage, self._processes = layout, stage, {}
        self._env = {"FIRST_PORT": str(first_port), "PYTHON": sys.executable}
        for name in ("events", "results"):
            (self.folder / name).mkdir()
        (self.folder / "launches").symlink_to(Path(__file__).resolve().parent)
        (self.folder / "program.py").write_text(source)

    def run(self, patience):
        self._stage.prepare(self._layout)
        self.started_millis = time.time() * 1000
        try:
            self._start()
            self._await_end(patience)
        finally:
            self._end_everything()

    def failures(self):
        """The script's status is only compared, as a signal or an `exit 3` may be the program's subject."""
        return {name: status for name, status in self.statuses.items() if status and name != COMMANDS[0]}

    def results(self):
        return {file.name: file.read_text().strip() for file in (self.folder / "results").iterdir()}

    def excuses(self):
        return [json.loads(file.read_text()) for file in self.folder.glob("events/excuse of *")]

    def logs(self):
        logs = {file.stem: file.read_text(errors="replace") for file in sorted(self.folder.glob("*.log"))}
        logs["agents"] = self._stage.output()
        return {name: text[-MOST_LOG_CHARS:] for name, text in logs.items() if text.strip()}

    def _start(self):
        for name, place in self._layout["processes"].items():
            argv = [str(self.folder / "program.py"), name]
            self._processes[name] = self._stage.zygote(place).fork(argv, self._env, self.folder / f"{name}.log")
        if "script" in self._layout:
            (self.folder / "script.sh").write_text("\n".join(["export SCRIPT_PID=$$", *self._layout["script"], ""]))
            with open(self.folder / "script.log", "w") as log:
                command = self._processes[COMMANDS[0]] = subprocess.Popen(
                    [*self._stage.wrapper(self.report), "bash", "script.sh"],
                    cwd=self.folder,
                    env={**os.environ, **self._env},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self._announce("process group of the command", command.pid)

    def _await_end(self, patience):
        """A hang is `patience` seconds with no new event. A moment at which anyone is busy does not count."""
        deadline = time.monotonic() + MOST_PATIENCES * patience
        idle_seconds, last_event = 0.0, None
        while not self.failures():
            pause = max(POLL_SECONDS, idle_seconds / 10)
            time.sleep(pause)
            self._collect_statuses()
            if len(self.statuses) == len(self._processes) and not self._pids():
                return
            event = (self.folder / "events").stat().st_mtime_ns
            if event != last_event:
                idle_seconds, last_event = 0.0, event
            elif idle_seconds < 2 or not _anyone_is_busy():
                idle_seconds += pause
            if idle_seconds > patience or time.monotonic() > deadline:
                self.hangs = True
                return

    def _collect_statuses(self):
        for name, process in self._processes.items():
            if name not in self.statuses and (status := process.poll()) is not None:
                self.statuses[name] = status
                if name == COMMANDS[0]:
                    self._announce("end of the command", None)

    def _announce(self, event, value):
        (self.folder / "draft").write_text(json.dumps(value))
        (self.folder / "draft").replace(self.folder / "events" / event)

    def _pids(self):
        """The working folder marks the run's processes, however they have detached themselves."""
        pids = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/cwd") == str(self.folder):
                    pids.append(int(pid))
        return pids

    def _end_everything(self):
        for process in self._processes.values():
            process.kill()
        while pids := self._pids():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(POLL_SECONDS)


def _anyone_is_busy():
    """Whether a thread of another process runs, or waits for a CPU or the disk. A worker sees only its own."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task") if int(pid) != os.getpid() else ():
                if Path(f"/proc/{pid}/task/{thread}/stat").read_bytes().rpartition(b") ")[2][:1] in (b"R", b"D"):
                    return True
    return False
