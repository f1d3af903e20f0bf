"""Jobs of three ranks that work on PyTorch's own store. The argument names one."""

import ctypes
import os
import sys
import time

import torch
import torch.distributed as dist
from groups import BACKENDS, RELEASE, TIMEOUT, Gloo, NcclPattern, await_mark, connect, mark, meet, rank, say, world_size
from torch.distributed import rpc

LONGER_THAN_A_FENCE = 2.6
CLONE_NEWUSER, CLONE_NEWPID = 0x10000000, 0x20000000


def late_rank(backend):
    if rank() == 0:
        await_mark("begun.1")
        await_mark("begun.2")
        time.sleep(LONGER_THAN_A_FENCE)
    mark(f"begun.{rank()}")
    group = BACKENDS[backend]()
    group.agree("late")
    group.destroy()


def rank_zero_finishes_first():
    group, side = Gloo(), connect()
    if rank() == 0:
        side.set("result", "42")
        group.store.set("inner", "43")
    group.agree("first")
    if rank() == 0:
        group.destroy()
        return
    assert input() == "rank 0 is gone"
    assert (side.get("result"), group.store.get("inner")) == (b"42", b"43")
    # An application's wait in a closed run is never fenced.
    if rank() == 1:
        time.sleep(LONGER_THAN_A_FENCE)
        side.set("later", "44")
        group.store.set("later", "45")
    assert (group.store.get("later"), side.get("later")) == (b"45", b"44")


def shared_pid(backend):
    libc = ctypes.PyDLL(None)
    assert libc.unshare(CLONE_NEWPID) == 0 or libc.unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0
    # Unlike fork, this runs no handler of OpenMP, which trips over a pid that /proc does not show.
    if container := getattr(libc, "_Fork", os.fork)():
        sys.exit(os.waitpid(container, 0)[1] != 0)
    assert os.getpid() == 1
    time.sleep(0.2 * rank())
    group = BACKENDS[backend]()
    group.agree("shared")
    group.destroy()


def come_and_go(store):
    for counted in (False, True):
        second = connect(counted)
        second.add("visits", 1)
        del second
    if hasattr(store, "clone"):
        store.clone().add("visits", 1)


def gloo_subgroups():
    """Rank 1 awaits a slow rank 0 in a subgroup, while rank 2 makes and destroys others."""
    group = Gloo()
    if rank() == 0:
        time.sleep(LONGER_THAN_A_FENCE)
    come_and_go(group.store)
    pair = dist.new_group([0, 1])
    for _ in range(6):
        come_and_go(group.store)
        for members in ([2], [1, 2]):
            subgroup = dist.new_group(members)
            if rank() in members:
                total = torch.ones(1)
                dist.all_reduce(total, group=subgroup)
                assert total.item() == len(members)
                time.sleep(0.05)
                dist.destroy_process_group(subgroup)
    if rank() < 2:
        dist.all_reduce(torch.ones(1), group=pair)
    group.agree("subgroups")
    group.destroy()


def lazy_gloo():
    os.environ["TORCH_GLOO_LAZY_INIT"] = "1"
    gloo_subgroups()


def nccl_names_used_twice():
    """Rank 1 awaits a slow rank 0's id, while ranks 2 and 3 use one subgroup name and one pair again and again."""
    group = NcclPattern()
    if rank() == 0:
        await_mark("reused")
        time.sleep(LONGER_THAN_A_FENCE)
    for turn in range(4 if rank() >= 2 else 0):
        if rank() == 3:
            await_mark(f"published{turn}")
        group.share_id("0", f"subgroup{turn}", publisher=2, subgroup="7")
        group.share_id("2:3", f"pair{turn}", publisher=2)
        come_and_go(group.store)
        if rank() == 2:
            # A SET has no reply. This one's shows that both were applied.
            group.store.add("published", 1)
            mark(f"published{turn}")
            await_mark(f"read{turn}")
        else:
            mark(f"read{turn}")
    if rank() == 2:
        mark("reused")
    group.agree("names")
    group.destroy()


def start_rpc(size):
    options = rpc.TensorPipeRpcBackendOptions(num_worker_threads=2, _transports=["uv"], _channels=["basic"])
    rpc.init_rpc(f"worker{rank()}", rank=rank(), world_size=size, rpc_backend_options=options)


def call(peer):
    assert rpc.rpc_sync(f"worker{peer}", torch.add, args=(torch.ones(1), rank())).item() == 1 + rank()


def rpc_beside_a_group():
    group = Gloo()
    start_rpc(world_size())
    call((rank() + 1) % world_size())
    group.agree("before")
    rpc.shutdown()
    dist.new_group()
    group.agree("after")
    group.destroy()


def dynamic_rpc():
    """Ranks join and leave one after the other, while rank 0 stays."""
    if rank() > 0:
        await_mark(f"turn{rank()}")
    start_rpc(None)
    if rank() > 0:
        call(0)
    else:
        mark("turn1")
        await_mark(f"turn{world_size()}")
    rpc.shutdown()
    mark(f"turn{rank() + 1}")


def groups_under_a_prefix():
    group, side = Gloo(), connect()
    for name in ("replica/1", "replica/2", "AsyncCheckpointProcess/"):
        prefix = f"{name}/0//cpu/" if RELEASE >= (2, 0) else f"{name}/0"
        other = dist.ProcessGroupGloo(dist.PrefixStore(prefix, side), rank(), world_size(), TIMEOUT)
        total = torch.ones(1)
        other.allreduce([total]).wait()
        assert total.item() == world_size()
        meet(name.replace("/", "-"))
        time.sleep(0.05)
    dist.new_group()
    group.agree("prefix")
    group.destroy()


def lookalike_keys():
    group, side = Gloo(), connect()
    names = ("0/0/1", "0/0", "shards/0/0/1", "rank_1", "cpu//0/1", "store_based_barrier_key", "my_exception_dump")
    for turn in range(3):
        for store in (side, group.store):
            if rank() == turn:
                for name in names:
                    store.set(f"{name}" if store is side else f"app/{name}", str(turn))
                store.add("turns", 1)
            meet(f"set{turn}{store is side}")
            for name in names:
                assert store.get(name if store is side else f"app/{name}") == str(turn).encode(), name
            meet(f"read{turn}{store is side}")
    dist.new_group()
    group.agree("lookalike")
    group.destroy()


globals()[sys.argv[1]](*sys.argv[2:])
say("unharmed")
