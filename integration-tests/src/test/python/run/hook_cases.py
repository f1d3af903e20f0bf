"""Two ranks that lean on one detail of the hook or the agent. The first argument names the case."""

import contextlib
import gc
import multiprocessing
import os
import pickle
import sys
import time

import torch
import torch.distributed as dist


def init(rank):
    dist.init_process_group("gloo", init_method=f"tcp://localhost:{os.environ['MASTER_PORT']}", rank=rank, world_size=2)
    return dist.distributed_c10d._get_default_store()


def sockets(protocol):
    count = 0
    for fd in os.listdir("/proc/self/fd"):
        # Only a socket has this attribute.
        with contextlib.suppress(OSError):
            count += os.getxattr(f"/proc/self/fd/{fd}", "system.sockprotoname").startswith(protocol)
    return count


def stores_close_without_the_collector(rank):
    gc.disable()
    # Gloo can deadlock if a tensor is freed just as its threads stop.
    counts, kept = [], torch.ones(1)
    for _ in range(3):
        init(rank)
        dist.all_reduce(kept)
        in_use = sockets(b"TCP")
        dist.destroy_process_group()
        counts.append(sockets(b"TCP"))
        assert counts[-1] < in_use, (counts, in_use)
    assert len(set(counts)) == 1, counts
    # Only the rank's lifeline and its watcher's link stay.
    deadline = time.monotonic() + 10
    while sockets(b"UNIX") != 2:
        assert time.monotonic() < deadline, sockets(b"UNIX")
        time.sleep(0.01)


def large_values_pass_both_ways(rank):
    store, value = init(rank), bytes(range(251)) * 20_000
    store.set(f"from{rank}", value[rank:])
    assert store.get(f"from{1 - rank}") == value[1 - rank :]
    dist.barrier()


def wrapped_functions_can_be_pickled(rank):
    init(rank)
    for function in (sys.exit, os._exit, dist.init_process_group):
        assert pickle.loads(pickle.dumps(function)) is function
    dist.barrier()


def rpc_beside_a_group(rank):
    from torch.distributed import rpc

    init(rank)
    options = rpc.TensorPipeRpcBackendOptions(init_method=f"tcp://localhost:{os.environ['RPC_PORT']}")
    rpc.init_rpc(f"worker{rank}", rank=rank, world_size=2, rpc_backend_options=options)
    assert rpc.rpc_sync(f"worker{1 - rank}", abs, (-7,)) == 7
    rpc.shutdown()
    dist.barrier()


def trial(rank, number, may_start, has_started):
    may_start[rank].wait()
    has_started[rank].set()
    init(rank)
    total = torch.tensor([number])
    dist.all_reduce(total)
    assert total.item() == 2 * number, total
    dist.barrier()


def two_trials_on_one_port():
    """Rank 0 of one trial and rank 1 of the other begin first, and would make a whole group."""
    fork = multiprocessing.get_context("fork")
    may_start, has_started = ([[fork.Event(), fork.Event()] for _ in range(2)] for _ in range(2))

    def start(index):
        arguments = (100**index, may_start[index], has_started[index])
        torch.multiprocessing.start_processes(trial, arguments, nprocs=2, start_method="fork")

    parents = [fork.Process(target=start, args=(index,)) for index in range(2)]
    for parent in parents:
        parent.start()
    for index, rank in ((0, 0), (1, 1), (1, 0), (0, 1)):
        may_start[index][rank].set()
        has_started[index][rank].wait()
        # The test answers once the store has seen this rank.
        print("a rank has started", flush=True)
        sys.stdin.readline()
    for parent in parents:
        parent.join()
        assert parent.exitcode == 0


if sys.argv[1] == "two_trials_on_one_port":
    globals()[sys.argv[1]]()
else:
    for case in sys.argv[1:]:
        ranks = [multiprocessing.get_context("fork").Process(target=globals()[case], args=(r,)) for r in range(2)]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
            assert process.exitcode == 0, case
