"""The kinds of training. Each is built for a rank, and returns the function that makes one step."""

import time

import torch
import torch.distributed as dist
from torch import nn

WIDTH, BATCH = 16, 8


class Block(nn.Module):
    """A layer that tells when its forward and backward passes are under way."""

    def __init__(self, reach):
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)
        self._reach = reach

    def forward(self, values):
        self._reach("forward")
        result = self.linear(values).tanh()
        if result.requires_grad:
            result.register_hook(lambda _: self._reach("backward"))
        return result


def _layers(reach, device):
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), Block(reach), nn.Linear(WIDTH, WIDTH)).to(device)


def _descend(model):
    # An optimizer would import the compiler, which takes seconds.
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.grad is not None:
                parameter -= 0.01 * parameter.grad
                parameter.grad = None


def _data_parallel(model):
    def step(batch):
        model(batch).square().mean().backward()
        _descend(model)

    return step


def ddp(reach, device):
    return _data_parallel(nn.parallel.DistributedDataParallel(_layers(reach, device)))


def fsdp2(reach, device):
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.fsdp import fully_shard

    mesh = DeviceMesh.from_group(dist.group.WORLD, device.type)
    model = _layers(reach, device)
    for part in (*model, model):
        fully_shard(part, mesh=mesh)
    return _data_parallel(model)


def pipeline(reach, device):
    from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

    rank, size = dist.get_rank(), dist.get_world_size()
    model = _layers(reach, device)
    schedule = ScheduleGPipe(PipelineStage(model, rank, size, device), 2, loss_fn=nn.functional.mse_loss)

    def step(batch):
        schedule.step(*([batch] if rank == 0 else []), **({"target": batch} if rank == size - 1 else {}))
        _descend(model)

    return step


def cuda_graph(reach, device):
    """A graph holds the collective, so PyTorch counts none as it is replayed. The CPU does the work plainly."""
    model, values = _layers(lambda phase: None, device), torch.zeros(BATCH, WIDTH, device=device)

    def work():
        with torch.no_grad():
            dist.all_reduce(model(values))

    replay = work if device.type == "cpu" else _capture(work)

    def step(batch):
        values.copy_(batch)
        replay()

    return step


def _capture(work):
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
        # Long enough for Muster to take the rank for one that stands still, and to look at it more closely.
        time.sleep(4)
    return graph.replay


def import_all(model):
    """Before the ranks are forked, so that each does not pay for it."""
    __import__({"fsdp2": "torch.distributed.fsdp", "pipeline": "torch.distributed.pipelining"}.get(model, "torch"))
    if model in ("fsdp2", "pipeline"):
        __import__("torch._dynamo")
