"""Times the steps of a four-rank DDP job, bare and under `muster run`.

A host's speed drifts by far more than the difference. So both jobs are started, and take turns of a second, in which
the other is stopped with all its processes.

Usage: python step_cost.py [ROUNDS [TURNS]]
"""

import contextlib
import mmap
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

MUSTER = Path(__file__).resolve().parents[5] / "muster"
RANKS = 4
WARM_UP_STEPS = 500
STEPS_PER_LOOK_AT_CLOCKS = 50
TURN_SECONDS = 1


def hook_cpu_seconds():
    """The hook's threads are the only ones that `threading` does not list."""
    unlisted = set(sys._current_frames()) - {thread.ident for thread in threading.enumerate()}
    return sum(time.clock_gettime(time.pthread_getcpuclockid(thread)) for thread in unlisted)


def agent_cpu_clock():
    """The agent is the rank's Java ancestor."""
    process = Path("/proc/self")
    while process.exists():
        if (process / "comm").read_text() == "java\n":
            # How Linux names the CPU clock of a process.
            return (~int(process.name) << 3) | 2
        process = Path("/proc", (process / "stat").read_text().rpartition(")")[2].split()[1])
    return None


def counters(file):
    """The steps so far, and the CPU seconds of the hook and the agent. Rank 0 writes them, and `Job` reads."""
    return memoryview(mmap.mmap(file.fileno(), 0)).cast("d")


def train(rank, port, shared):
    import torch
    import torch.distributed as dist

    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=RANKS)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(8))))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    inputs = torch.randn(32, 64)
    agent_clock = agent_cpu_clock()
    while True:
        optimizer.zero_grad()
        model(inputs).sum().backward()
        optimizer.step()
        if rank == 0:
            shared[0] += 1
        if rank == 0 and shared[0] % STEPS_PER_LOOK_AT_CLOCKS == 0:
            shared[1], shared[2] = hook_cpu_seconds(), time.clock_gettime(agent_clock) if agent_clock else 0


def launch(path):
    import torch.multiprocessing as mp

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with open(path, "r+b") as file:
        mp.start_processes(train, args=(port, counters(file)), nprocs=RANKS, start_method="fork")


class Job:
    """One job, which is stopped between its turns."""

    def __init__(self, prefix, file, stack):
        file.truncate(3 * 8)
        self.shared, self.seconds = counters(file), 0
        self.process = subprocess.Popen([*prefix, sys.executable, __file__, "job", file.name], start_new_session=True)
        stack.callback(self.end)
        while self.shared[0] < WARM_UP_STEPS:
            if self.process.poll() is not None:
                sys.exit("The job ended while it warmed up.")
            time.sleep(0.1)
        os.killpg(self.process.pid, signal.SIGSTOP)
        self.at_start = list(self.shared)

    def take_turn(self):
        start = time.monotonic()
        os.killpg(self.process.pid, signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        os.killpg(self.process.pid, signal.SIGSTOP)
        self.seconds += time.monotonic() - start

    def per_second(self):
        return [(now - before) / self.seconds for now, before in zip(self.shared, self.at_start)]

    def end(self):
        os.killpg(self.process.pid, signal.SIGTERM)
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.wait()


def one_round(turns, bare_first):
    prefixes = {"bare": [], "wrapped": [MUSTER, "run", "--"]}
    with contextlib.ExitStack() as stack:
        jobs = {
            name: Job(prefixes[name], stack.enter_context(tempfile.NamedTemporaryFile()), stack)
            for name in sorted(prefixes, reverse=not bare_first)
        }
        for _ in range(turns):
            for one in jobs.values():
                one.take_turn()
        bare_steps, (steps, hook, agent) = jobs["bare"].per_second()[0], jobs["wrapped"].per_second()
    return {
        "A bare step, ms": 1000 / bare_steps,
        "Added by muster run, %": 100 * (bare_steps / steps - 1),
        "A rank's watcher, % of a core": 100 * hook,
        "The agent, % of a core": 100 * agent,
    }


def compare(rounds=12, turns=15):
    results = [one_round(turns, bare_first=number % 2 == 0) for number in range(rounds)]
    for figure in results[0]:
        values = [result[figure] for result in results]
        print(f"{figure}: {statistics.mean(values):.2f}, standard error {statistics.stdev(values) / rounds**0.5:.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["job"]:
        launch(sys.argv[2])
    else:
        compare(*map(int, sys.argv[1:]))
