"""Trains a small model with DistributedDataParallel on gloo. Nothing here is specific to Muster.

Run by itself, it starts four ranks on this machine. With RANK and WORLD_SIZE set, as torchrun sets them,
or under srun, it is one rank. Either way it meets its peers at MASTER_ADDR and MASTER_PORT, or else localhost:29500.
"""

import os
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch.nn.parallel import DistributedDataParallel

LOCAL_RANKS = 4
STEPS = 50


def train(rank: int, world_size: int) -> None:
    dist.init_process_group("gloo", rank=rank, world_size=world_size)
    # Each rank draws its own data, so only the exchange of gradients keeps the models alike.
    torch.manual_seed(rank)
    layer = torch.nn.Linear(8, 1)
    model = DistributedDataParallel(layer)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses = []
    for _ in range(STEPS):
        inputs = torch.randn(32, 8)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())

    mine = layer.weight.detach()
    everyones = [torch.empty_like(mine) for _ in range(world_size)]
    dist.all_gather(everyones, mine)
    if not all(torch.equal(mine, other) for other in everyones):
        sys.exit("The ranks ended with different weights.")
    if rank == 0:
        print(f"Trained on {world_size} ranks: loss {losses[0]:.3f} -> {losses[-1]:.3f}", flush=True)
    # Gloo can deadlock if the model or these tensors are freed just as its threads stop.
    del model
    dist.destroy_process_group()


def main() -> None:
    os.environ.setdefault("MASTER_ADDR", "localhost")
    os.environ.setdefault("MASTER_PORT", "29500")
    if "RANK" in os.environ:
        train(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    elif "SLURM_STEP_NUM_TASKS" in os.environ:
        train(int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_STEP_NUM_TASKS"]))
    else:
        mp.start_processes(train, args=(LOCAL_RANKS,), nprocs=LOCAL_RANKS, start_method="spawn")


if __name__ == "__main__":
    main()
