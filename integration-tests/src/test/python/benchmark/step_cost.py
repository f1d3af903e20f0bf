"""Measures what `muster run` costs a healthy four-rank DDP job: the time of its steps, CPU, and traffic to its server.

A host's speed drifts by far more than a step differs. So a bare and a wrapped job are both started, and take short
turns, in which the other is stopped with all its processes.

Usage: python step_cost.py [ROUNDS [TURNS [SECONDS_OF_CPU_AND_TRAFFIC [MUSTER]]]]
"""

import contextlib
import inspect
import mmap
import os
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

MUSTER = sys.argv[4] if len(sys.argv) > 4 else Path(__file__).resolve().parents[5] / "muster"
RANKS = 4
# For each turn that follows, so that a short trial is soon over.
WARM_UP_STEPS = 8
STEPS_PER_LOOK_AT_CLOCKS = 50
TURN_SECONDS = 0.25


def hook_cpu_seconds():
    """The hook's threads are the only ones that `threading` does not list. It hides them from this call too."""
    unlisted = set(inspect.unwrap(sys._current_frames)()) - {thread.ident for thread in threading.enumerate()}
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


def counters(path):
    """The steps so far, and the CPU seconds of the hook and the agent. Rank 0 writes them, and `Job` reads."""
    with open(path, "r+b") as file:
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
            if shared[0] % STEPS_PER_LOOK_AT_CLOCKS == 0:
                shared[1], shared[2] = hook_cpu_seconds(), time.clock_gettime(agent_clock) if agent_clock else 0
            shared[0] += 1


def launch(path):
    import torch.multiprocessing as mp

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mp.start_processes(train, args=(port, counters(path)), nprocs=RANKS, start_method="fork")


class Job:
    """One job, which is stopped between its turns."""

    def __init__(self, prefix, warm_up_steps, stack):
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "counters")
        path.write_bytes(bytes(3 * 8))
        self.shared, self.seconds = counters(path), 0
        self.process = subprocess.Popen([*prefix, sys.executable, __file__, "job", path], start_new_session=True)
        stack.callback(self.end)
        while self.shared[0] < warm_up_steps:
            if self.process.poll() is not None:
                sys.exit("The job ended while it warmed up.")
            time.sleep(0.1)
        os.killpg(self.process.pid, signal.SIGSTOP)
        self.steps_at_start = self.shared[0]

    def take_turn(self):
        start = time.monotonic()
        os.killpg(self.process.pid, signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        os.killpg(self.process.pid, signal.SIGSTOP)
        self.seconds += time.monotonic() - start

    def steps_per_second(self):
        return (self.shared[0] - self.steps_at_start) / self.seconds

    def cpu_shares(self, seconds):
        """Lets it run. Returns the shares of a core that rank 0's hook and the agent took meanwhile."""
        before = list(self.shared[1:])
        os.killpg(self.process.pid, signal.SIGCONT)
        time.sleep(seconds)
        return [(now - then) / seconds for now, then in zip(self.shared[1:], before)]

    def end(self):
        os.killpg(self.process.pid, signal.SIGTERM)
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.wait()


def one_round(turns, bare_first):
    prefixes = {"bare": [], "wrapped": [MUSTER, "run", "--"]}
    with contextlib.ExitStack() as stack:
        jobs = {
            name: Job(prefixes[name], WARM_UP_STEPS * turns, stack) for name in sorted(prefixes, reverse=not bare_first)
        }
        for _ in range(turns):
            for one in jobs.values():
                one.take_turn()
        bare, wrapped = (jobs[name].steps_per_second() for name in ("bare", "wrapped"))
    return {"A bare step, ms": 1000 / bare, "Added by muster run, %": 100 * (bare / wrapped - 1)}


def cpu_use(seconds):
    """Of a job that is left running. One that takes turns would do the work of its stopped time as well."""
    with contextlib.ExitStack() as stack:
        job = Job([MUSTER, "run", "--"], 1, stack)
        young, settled = job.cpu_shares(seconds / 2), job.cpu_shares(seconds)
    hook, agent = settled
    return {
        "A rank's watcher, % of a core": 100 * hook,
        "The agent at first, % of a core": 100 * young[1],
        "The agent, % of a core": 100 * agent,
        "Both, % of the cores that the job fills": 100 * (RANKS * hook + agent) / min(RANKS, os.cpu_count()),
    }


def sent_to(port):
    """The packets with data, and the bytes, of the connections to that port so far."""
    sockets = subprocess.check_output(["ss", "-Htni", "state", "established", f"dport = :{port}"], text=True)
    return [sum(map(int, re.findall(rf"\b{field}:(\d+)", sockets))) for field in ("data_segs_out", "bytes_sent")]


def traffic(seconds):
    with contextlib.ExitStack() as stack:
        flags = ["--bind", "127.0.0.1", "--port", "off", "--admin-port", "0"]
        server = stack.enter_context(subprocess.Popen([MUSTER, *flags], stdout=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        port = next(found[1] for line in server.stdout if (found := re.search(r"http://[\d.]+:(\d+)", line)))
        prefix = [MUSTER, "run", "--server", f"127.0.0.1:{port}", "--"]
        job = Job(prefix, 1, stack)
        os.killpg(job.process.pid, signal.SIGCONT)
        # A young job's pulse is taken more often.
        time.sleep(seconds / 3)
        before = sent_to(port)
        time.sleep(seconds)
        frames, size = ((now - then) * 60 / seconds for now, then in zip(sent_to(port), before))
    return {"Frames to the server, a minute": frames, "Bytes to the server, a minute": size}


def compare(rounds=24, turns=60, seconds=120):
    results = [one_round(turns, bare_first=number % 2 == 0) for number in range(rounds)]
    for figure in results[0]:
        values = [result[figure] for result in results]
        error = f", standard error {statistics.stdev(values) / rounds**0.5:.2f}" if rounds > 1 else ""
        print(f"{figure}: {statistics.mean(values):.2f}{error}", flush=True)
    for figure, value in {**cpu_use(seconds), **traffic(seconds)}.items():
        print(f"{figure}: {value:.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["job"]:
        launch(sys.argv[2])
    else:
        compare(*map(int, sys.argv[1:4]))
