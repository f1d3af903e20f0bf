"""Three gloo ranks that hang in the way that the first argument names. Rank 2 is the odd one, where there is one."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist

SIZE = 3
# Several samples of the watcher's, so that the last one shows where the rank then stays.
SEEN_SECONDS = 2
# For the last collective before a destroy: gloo can deadlock if a tensor is freed just as its threads stop.
KEPT = torch.zeros(1)


def load_shard():
    time.sleep(600)


def skipped(rank):
    if rank == 2:
        load_shard()
    dist.barrier()


def spinning(rank):
    while rank == 2:
        pass
    dist.all_reduce(torch.ones(1))


def different(rank):
    if rank == 2:
        dist.broadcast(torch.ones(1), src=0)
    dist.all_reduce(torch.ones(1))


def subgroup(rank):
    pair = dist.new_group([1, 2])
    if rank != 1:
        load_shard()
    dist.all_reduce(torch.ones(1), group=pair)


def uneven(rank):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    for _ in range(3 if rank == 2 else 4):
        model(torch.ones(2)).sum().backward()
    load_shard()


def after_sends(rank):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    # Where these are counted, rank 0 waits with the lowest count of all.
    for _ in range(3 if rank > 0 else 0):
        dist.recv(torch.ones(1), src=1) if rank == 2 else dist.send(torch.ones(1), dst=2)
    if rank == 2:
        load_shard()
    model(torch.ones(2)).sum().backward()


def unsent(rank):
    if rank == 0:
        dist.recv(torch.ones(1), src=2)
    load_shard()


def unreceived(rank):
    if rank == 0:
        dist.send(torch.ones(1), dst=2)
    load_shard()


def crossed(rank):
    if rank < 2:
        dist.recv(torch.ones(1), src=1 - rank)
    load_shard()


def awaited(rank):
    if rank == 0:
        request = dist.irecv(torch.ones(1), src=2)
        request.wait()
    load_shard()


def awaited_for_a_time(rank):
    if rank == 0:
        request = dist.irecv(torch.ones(1), src=2)
        request.wait(timeout=timedelta(hours=1))
    load_shard()


def exited(rank):
    if rank == 2:
        # As a data loader does, the child keeps gloo's sockets open, so the peers get no error.
        if os.fork() == 0:
            load_shard()
        os._exit(0)
    dist.barrier()


def frozen(rank):
    if rank == 2:
        time.sleep(SEEN_SECONDS), os.kill(os.getpid(), signal.SIGSTOP)
    dist.barrier()


def hogging(rank):
    if rank == 2:
        time.sleep(SEEN_SECONDS), ctypes.PyDLL(None).sleep(600)
    dist.barrier()


def on_file(rank):
    if rank == 2:
        load_shard()
    dist.barrier()


def on_own_store(rank):
    if rank == 2:
        load_shard()
    dist.barrier()


def save_checkpoint(folder):
    while not os.path.exists(os.path.join(folder, "saved")):
        time.sleep(0.05)


def slow_checkpoint(rank):
    if rank == 0:
        save_checkpoint(sys.argv[3])
    dist.barrier()
    keep_working()


def keep_working():
    done = KEPT
    while not done:
        done += os.path.exists(os.path.join(sys.argv[3], "done"))
        dist.all_reduce(done)
        time.sleep(0.01)


def uneventful(rank):
    dist.barrier()


def healthy(rank):
    """Each part lasts longer than --stall-after, and looks like a hang to a careless eye."""
    pair = dist.new_group([0, 1])
    # Two ranks train while the third waits for them.
    for _ in range(60 if rank < 2 else 0):
        dist.all_reduce(torch.ones(1), group=pair)
        time.sleep(0.05)
    dist.barrier()
    # One is found in the same receive each time.
    for _ in range(60):
        if rank == 0:
            dist.recv(torch.ones(1), src=1)
        elif rank == 1:
            time.sleep(0.05)
            dist.send(torch.ones(1), dst=0)
    # Nobody waits, though the counts may now differ.
    time.sleep(6 if rank == 2 else 3)
    if rank > 0:
        return
    # Rank 0 saves its model after the others have gone.
    time.sleep(3)


def run(rank, scenario, port, folder):
    if scenario == "on_file":
        where = {"init_method": f"file://{folder}/store{port}"}
    elif scenario == "on_own_store":
        store = dist.TCPStore("127.0.0.1", port, SIZE, rank == 0, timedelta(seconds=300))
        # 2.5's init prints its arguments, and its TCPStore cannot be printed without a name server.
        where = {"store": dist.PrefixStore("own", store) if torch.__version__.startswith("2.5.") else store}
    else:
        where = {"init_method": f"tcp://127.0.0.1:{port}"}
    dist.init_process_group("gloo", rank=rank, world_size=SIZE, **where)
    dist.all_reduce(KEPT)
    globals()[scenario](rank)
    dist.destroy_process_group()


if __name__ == "__main__":
    arguments = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    ranks = [multiprocessing.get_context("fork").Process(target=run, args=(it, *arguments)) for it in range(SIZE)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))
