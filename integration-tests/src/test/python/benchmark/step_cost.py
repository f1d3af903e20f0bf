"""Times the steps of a two-rank DDP job, bare and under `muster run`, in alternating rounds.

Usage: python step_cost.py [ROUNDS [SECONDS]]
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

MUSTER = Path(__file__).resolve().parents[5] / "muster"
RANKS = 2
WARM_UP_SECONDS = 2
STEPS_PER_LOOK_AT_CLOCK = 20


def hook_cpu_seconds():
    """The hook's threads are the only ones that `threading` does not list."""
    unlisted = set(sys._current_frames()) - {thread.ident for thread in threading.enumerate()}
    return sum(time.clock_gettime(time.pthread_getcpuclockid(thread)) for thread in unlisted)


def agent_cpu_seconds():
    """The agent is the rank's Java ancestor."""
    process = Path("/proc/self")
    while process.exists():
        if (process / "comm").read_text() == "java\n":
            return sum(int(thread.read_text().split()[0]) for thread in process.glob("task/*/schedstat")) / 1e9
        process = Path("/proc", (process / "stat").read_text().rpartition(")")[2].split()[1])
    return 0


def train(rank, port, seconds):
    import torch
    import torch.distributed as dist

    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=RANKS)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(8))))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    inputs = torch.randn(32, 64)

    def steps_in(duration):
        steps, over, end = 0, torch.zeros(1), time.monotonic() + duration
        while not over:
            for _ in range(STEPS_PER_LOOK_AT_CLOCK):
                optimizer.zero_grad()
                model(inputs).sum().backward()
                optimizer.step()
            steps += STEPS_PER_LOOK_AT_CLOCK
            over += time.monotonic() > end
            dist.all_reduce(over)
        return steps

    steps_in(WARM_UP_SECONDS)
    hook, agent, start = hook_cpu_seconds(), agent_cpu_seconds(), time.monotonic()
    steps = steps_in(seconds)
    took = time.monotonic() - start
    if rank == 0:
        figures = {
            "step, ms": 1000 * took / steps,
            "a rank's watcher, % of a core": 100 * (hook_cpu_seconds() - hook) / took,
            "the agent, % of a core": 100 * (agent_cpu_seconds() - agent) / took,
        }
        print(json.dumps(figures), flush=True)
    dist.barrier()
    dist.destroy_process_group()
    # Gloo can deadlock if the model is freed just as its threads stop.
    os._exit(0)


def job(seconds):
    import torch.multiprocessing as mp

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mp.start_processes(train, args=(port, seconds), nprocs=RANKS, start_method="fork")


def compare(rounds=10, seconds=10):
    prefixes = {"bare": [], "muster run": [MUSTER, "run", "--"]}
    results = {name: [] for name in prefixes}
    for number in range(rounds):
        for name in sorted(prefixes, reverse=number % 2 == 1):
            command = [*prefixes[name], sys.executable, __file__, "job", str(seconds)]
            results[name].append(json.loads(subprocess.check_output(command)))
    for name, runs in results.items():
        for figure in runs[0]:
            values = [run[figure] for run in runs]
            print(f"{name}: {figure}: {statistics.median(values):.3f} ({min(values):.3f} to {max(values):.3f})")


if __name__ == "__main__":
    if sys.argv[1:2] == ["job"]:
        job(int(sys.argv[2]))
    else:
        compare(*map(int, sys.argv[1:]))
