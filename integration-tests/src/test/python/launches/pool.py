"""Runs programs side by side, on workers that each have a network and pids of their own."""

import collections
import json
import math
import os
import queue
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from .program_code import layout_of
from .verdict import Verdict

PACKAGE = Path(__file__).resolve().parent
UNSHARE = ("unshare", "--map-root-user", "--net", "--uts", "--pid", "--mount-proc", "--kill-child")
NOT_INHERITED = re.compile(r"(MUSTER|MASTER|TORCH|TORCHELASTIC|PET|GLOO|SLURM|PBS|LSB|OMPI)_.*|RANK|WORLD_SIZE")


class Pool:
    def __init__(self, size, scratch, **settings):
        self._workers = [_Worker(scratch, settings) for _ in range(size)]

    def compare(self, sources):
        """Yields each source's index with its verdict, as they come."""
        waiting = {False: collections.deque(), True: collections.deque()}
        for index, source in enumerate(sources):
            waiting[layout_of(source)["server"]].append(index)
        verdicts = queue.SimpleQueue()
        share = math.ceil(len(self._workers) * len(waiting[True]) / max(len(sources), 1))

        def work(worker, prefers_server):
            for indexes in (waiting[prefers_server], waiting[not prefers_server]):
                # A change between programs with and without a server costs a worker its agents.
                is_worth_it = len(indexes) > 4 * len(self._workers) or share == len(self._workers)
                while (is_worth_it or indexes is waiting[prefers_server]) and (index := _take(indexes)) is not None:
                    verdicts.put((index, worker.compare(sources[index])))

        for number, worker in enumerate(self._workers):
            threading.Thread(target=work, args=(worker, number < share), daemon=True).start()
        for _ in sources:
            index, verdict = verdicts.get()
            if verdict is None:
                sys.exit(f"A worker broke down on this program:\n{sources[index]}")
            yield index, verdict

    def close(self):
        for worker in self._workers:
            worker.close()


def _take(indexes):
    try:
        return indexes.popleft()
    except IndexError:
        return None


class _Worker:
    def __init__(self, scratch, settings):
        folder = tempfile.mkdtemp(dir=scratch)
        env = {name: value for name, value in os.environ.items() if not NOT_INHERITED.fullmatch(name)}
        env.update(TMPDIR=folder, GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
        env["JAVA_TOOL_OPTIONS"] = f"-XX:-UsePerfData -Djava.io.tmpdir={folder}"
        self._process = subprocess.Popen(
            [*UNSHARE, "sh", PACKAGE / "namespaces.sh", sys.executable, "-m", "launches.worker", json.dumps(settings)],
            cwd=PACKAGE.parent,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def compare(self, source):
        """None if the worker has ended."""
        try:
            self._process.stdin.write(json.dumps(source).encode() + b"\n")
            return Verdict(**json.loads(self._process.stdout.readline()))
        except (OSError, ValueError):
            return None

    def close(self):
        self._process.kill()
        self._process.wait()
