"""Runs a job of two ranks on each port given, all with the same key names. They stay until a line arrives."""

import os
import sys
import traceback

import torch
import torch.distributed as dist


def run(job, port, rank, finish):
    os.environ["MASTER_PORT"] = port
    dist.init_process_group("gloo", rank=rank, world_size=2)
    store = dist.distributed_c10d._get_default_store()
    store.add("total", job)
    total = torch.tensor([job])
    dist.all_reduce(total)
    assert total.item() == store.add("total", 0) == 2 * job

    def look():
        seen = [other for other in range(1, len(sys.argv)) if store.add(f"mark-{other}", 0)]
        assert seen == [job], seen

    store.add(f"mark-{job}", 1)
    look()
    os.write(1, f"job {job} rank {rank} holds only its own keys\n".encode())
    os.read(finish, 1)
    # By now every job has written its keys.
    look()


finish, keep_open = os.pipe()
children = []
for job, port in enumerate(sys.argv[1:], start=1):
    for rank in range(2):
        children.append(os.fork())
        if children[-1] == 0:
            os.close(keep_open)
            try:
                run(job, port, rank, finish)
            except BaseException:  # noqa: BLE001
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
input()
os.close(keep_open)
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
