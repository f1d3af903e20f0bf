"""A DDP job that saves checkpoints, and meets each of the given faults once. It knows nothing of Muster.

Usage: faulty_training.py FOLDER [FAULT...], under a launcher that sets RANK or SLURM_PROCID. With NODE=N/M it starts
its node's ranks itself, with mp.spawn. Each line of FOLDER/events is a time, and what happened then.
"""

import hashlib
import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

FOLDER, FAULTS = Path(sys.argv[1]), sys.argv[2:]
STEPS, STEPS_BETWEEN_FAULTS, STEPS_BETWEEN_SAVES, STEP_SECONDS = 88, 8, 3, 0.01
WIDTH = 8
DEVICE = os.environ.get("DEVICE", "cpu")
PAUSE_SECONDS = float(os.environ.get("PAUSE_SECONDS", "0"))


def note(event):
    with (FOLDER / "events").open("a") as events:
        events.write(f"{time.time():.3f} {event}\n")


def hang():
    os.read(os.pipe()[0], 1)


def fail():
    raise ValueError("a planted fault")


STRIKES = {
    "exception": fail,
    "sigkill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "hung-rank": hang,
    "hung-loader": lambda: None,
    "frozen": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "pause": lambda: time.sleep(PAUSE_SECONDS),
}


def step_of(fault):
    return STEPS_BETWEEN_FAULTS * (fault + 1)


def pending_faults(rank, size):
    """By step. Faults take turns among the ranks."""
    due = {step_of(number): number for number in range(len(FAULTS)) if not (FOLDER / f"met{number}").exists()}
    return {step: number for step, number in due.items() if (number + 1) % size == rank}


class Batches(torch.utils.data.Dataset):
    def __init__(self, rank, hangs_at):
        self._rank, self._hangs_at = rank, hangs_at

    def __getitem__(self, step):
        if step in self._hangs_at:
            hang()
        return torch.randn(4, WIDTH, generator=torch.Generator().manual_seed(1000 * step + self._rank))


def load(model, velocity):
    if not (FOLDER / "checkpoint").exists():
        return 0
    saved = torch.load(FOLDER / "checkpoint")
    model.weight.data.copy_(saved["weight"])
    velocity.copy_(saved["velocity"])
    return saved["step"]


def save(model, velocity, step):
    torch.save({"weight": model.weight.data, "velocity": velocity, "step": step}, FOLDER / "checkpoint.new")
    (FOLDER / "checkpoint.new").replace(FOLDER / "checkpoint")


def train(rank, size):
    # NCCL refuses two ranks on one GPU only if it takes them for one host.
    os.environ["NCCL_HOSTID"] = f"host-of-rank-{rank}"
    timeout = timedelta(seconds=float(os.environ.get("COLLECTIVE_TIMEOUT", "1800")))
    dist.init_process_group("gloo" if DEVICE == "cpu" else "nccl", rank=rank, world_size=size, timeout=timeout)
    torch.manual_seed(0)
    # With one parameter, DDP adds the ranks' gradients in one order from its first step on.
    model = torch.nn.Linear(WIDTH, WIDTH, bias=False).to(DEVICE)
    velocity = torch.zeros_like(model.weight)
    first = load(model, velocity)
    ddp = torch.nn.parallel.DistributedDataParallel(model)
    faults = pending_faults(rank, size)
    batches = Batches(rank, {step for step, number in faults.items() if FAULTS[number] == "hung-loader"})
    options = {"batch_size": None, "num_workers": 1, "multiprocessing_context": "fork"}
    loader = iter(torch.utils.data.DataLoader(batches, sampler=range(first, STEPS), **options))
    for step in range(first, STEPS):
        if step in faults:
            (FOLDER / f"met{faults[step]}").touch()
            note(f"fault {faults[step]}")
            STRIKES[FAULTS[faults[step]]]()
        batch = next(loader).to(DEVICE)
        time.sleep(STEP_SECONDS)
        (ddp(batch) - batch).square().mean().backward()
        model.weight.data -= 0.05 * velocity.mul_(0.9).add_(model.weight.grad)
        model.weight.grad = None
        if rank == 0:
            note(f"step {step}")
            if (step + 1) % STEPS_BETWEEN_SAVES == 0:
                save(model, velocity, step + 1)
    if rank == 0:
        note(f"weights {hashlib.sha256(repr(model.weight.tolist()).encode()).hexdigest()}")
    # On PyTorch 1.9 the process would not exit if these outlived their group.
    del ddp, loader
    dist.barrier()
    dist.destroy_process_group()


def spawned(index, node, nodes, size):
    train(node * size // nodes + index, size)


def main():
    if "NODE" in os.environ:
        node, nodes = map(int, os.environ["NODE"].split("/"))
        size = int(os.environ["WORLD_SIZE"])
        method = os.environ.get("START_METHOD", "spawn")
        mp.start_processes(spawned, (node, nodes, size), nprocs=size // nodes, start_method=method)
    elif "RANK" in os.environ:
        train(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    else:
        train(int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"]))


if __name__ == "__main__":
    main()
