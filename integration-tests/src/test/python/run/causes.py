"""Jobs that fail in the way that the first argument names, because of rank 1."""

import ctypes
import fcntl
import mmap
import multiprocessing
import os
import queue
import signal
import socket
import sys
import threading
import time
from datetime import timedelta
from sys import exit as early_exit

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

SCENARIO, FOLDER = sys.argv[1:3]
SIZE = int(os.environ.get("WORLD_SIZE", "3"))
TIMEOUT = timedelta(seconds=int(os.environ.get("TIMEOUT", "600")))
# Gloo can deadlock if a tensor is freed just as its threads stop.
KEPT = torch.zeros(4)


def read_shard():
    os.read(os.pipe()[0], 1)


def take_lock():
    with open(os.path.join(FOLDER, "lock"), "w") as first, open(os.path.join(FOLDER, "lock")) as second:
        fcntl.flock(first, fcntl.LOCK_EX), fcntl.flock(second, fcntl.LOCK_EX)


def read_config():
    os.stat(os.path.join(FOLDER, "config.yaml"))


def check_batch():
    raise ValueError("the batch is empty")


def read_null():
    ctypes.string_at(0)


def read_truncated():
    with open(os.path.join(FOLDER, "mapped"), "wb+") as file:
        file.truncate(4096)
        mapped = mmap.mmap(file.fileno(), 4096)
        file.truncate(0)
        mapped[0]


def get_killed():
    # A kill leaves no trace, so only a sample can show the line.
    time.sleep(1.5), os.kill(os.getpid(), signal.SIGKILL)


def fill_memory():
    time.sleep(1.5), list(map(bytearray(b"x").__mul__, [32 << 20] * 64))


def flush_logs():
    queue.Queue().get()


class Shards(torch.utils.data.Dataset):
    def __init__(self, is_stuck):
        self.is_stuck = is_stuck

    def __len__(self):
        return 6

    def __getitem__(self, index):
        if self.is_stuck and index == 3:
            read_shard()
        return index


def init(rank):
    dist.init_process_group("gloo", rank=rank, world_size=SIZE, timeout=TIMEOUT)


def train(rank, fault=None, steps=6):
    for step in range(steps):
        if fault and rank == 1 and step == 3:
            fault()
        dist.all_reduce(KEPT)


def with_fault(fault):
    def scenario(rank):
        init(rank)
        train(rank, fault)

    return scenario


def before_init(fault, ranks=(1,)):
    def scenario(rank):
        if rank in ranks:
            fault()
        init(rank)
        train(rank)

    return scenario


def leave():
    raise SystemExit(1)


def stops_early(rank):
    init(rank)
    train(rank, steps=3 if rank == 1 else 6)


def wraps_its_timeout(rank):
    try:
        with_fault(read_shard)(rank)
    except RuntimeError as error:
        raise LookupError("the step failed") from error


def waits_with_a_timeout(rank):
    init(rank)
    train(rank)
    if rank == 1:
        read_shard()
    work = dist.all_reduce(KEPT, async_op=True)
    try:
        work.wait(TIMEOUT / 2)
    except RuntimeError:
        # Gloo's thread is still in the collective, and would hold up the exit.
        os._exit(1)


def unequal_sizes(rank):
    init(rank)
    train(rank)
    dist.all_reduce(torch.ones(int(os.environ["ODD_SIZE"]) if rank == 1 else 3000))


def other_kind(rank):
    init(rank)
    train(rank, lambda: dist.broadcast(KEPT, src=0))


def waits_in_finally(rank):
    init(rank)
    try:
        train(rank, check_batch)
    finally:
        dist.barrier()


def second_rendezvous(rank):
    init(rank)
    # Ranks 1 and 2 meet again, the other way round, as a trainer and its inference engine might.
    if rank > 0:
        side = dist.rendezvous(f"tcp://127.0.0.1:{os.environ['SIDE_PORT']}", rank=2 - rank, world_size=2)
        globals()["side_store"] = next(side)
    train(rank, read_shard)


def stuck_loaders(ranks):
    def scenario(rank):
        init(rank)
        for _ in torch.utils.data.DataLoader(Shards(rank in ranks), num_workers=2, multiprocessing_context="fork"):
            dist.all_reduce(KEPT)

    return scenario


def held_by_a_logger(rank):
    init(rank)
    if rank == 1:
        threading.Thread(target=flush_logs, name="logger").start()
    train(rank)


def own_port(rank):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        os.environ["MASTER_PORT"] = str(free.getsockname()[1])
    init(rank)


def forever(rank):
    init(rank)
    while True:
        train(rank)
        print("training", flush=True)
        time.sleep(0.2)


def builds_ddp(rank):
    init(rank)
    print("formed", flush=True)
    while rank == 1 or not os.path.exists(os.path.join(FOLDER, "go")):
        time.sleep(0.05)
    torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))


def serves(rank):
    init(rank)
    for _ in range(4):
        if rank == 0:
            time.sleep(2.5)
        dist.broadcast(KEPT, src=0)


def catches_its_exit(rank):
    init(rank)
    try:
        sys.exit(2)
    except SystemExit:
        train(rank)


def serve_idly(rank):
    init(rank)
    train(rank)
    read_shard()


def engine():
    """It is rank 0, and ends its own workers when it has no more for them."""
    workers = [multiprocessing.get_context("fork").Process(target=serve_idly, args=(rank,)) for rank in (1, 2)]
    for worker in workers:
        worker.start()
    init(0)
    train(0)
    time.sleep(0.5)
    workers[0].kill()
    os.kill(workers[1].pid, signal.SIGKILL)
    for worker in workers:
        worker.join()
    dist.destroy_process_group()


SCENARIOS = {
    "hangs": with_fault(read_shard),
    "raises": with_fault(check_batch),
    "exits": with_fault(lambda: early_exit(3)),
    "raises_exit": with_fault(leave),
    "segfaults": with_fault(read_null),
    "bus_error": with_fault(read_truncated),
    "killed": with_fault(get_killed),
    "out_of_memory": with_fault(fill_memory),
    "raises_before_init": before_init(read_config),
    "locked_before_init": before_init(take_lock),
    "all_locked_before_init": before_init(take_lock, range(SIZE)),
    "stuck_loader": stuck_loaders([1]),
    "all_loaders_stuck": stuck_loaders(range(SIZE)),
}


def run(rank):
    (SCENARIOS.get(SCENARIO) or globals()[SCENARIO])(rank)
    dist.destroy_process_group()


if __name__ == "__main__":
    if SCENARIO == "engine":
        engine()
    elif "RANK" in os.environ:
        run(int(os.environ["RANK"]))
    else:
        mp.start_processes(run, nprocs=SIZE, start_method="fork")
