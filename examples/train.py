"""A small gloo training for torchrun, which saves checkpoints and resumes from them. It knows nothing of Muster.

To give the manual something to show, the last rank can crash or hang. It does so only in a job that began at step 0.
"""

import argparse
import os
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

SAVE_EVERY = 10


def load_batch(step: int, crash_at: int, hang_at: int) -> torch.Tensor:
    if step == crash_at:
        raise ValueError("shard 7 is corrupt")
    if step == hang_at:
        time.sleep(3600)
    time.sleep(0.02)
    return torch.randn(32, 8)


def save(layer: torch.nn.Module, step: int, path: str) -> None:
    # A job that is killed while it writes must not leave half a checkpoint.
    torch.save({"step": step, "weights": layer.state_dict()}, path + ".new")
    os.replace(path + ".new", path)


def train(args: argparse.Namespace) -> None:
    dist.init_process_group("gloo")
    rank, world_size = dist.get_rank(), dist.get_world_size()
    layer = torch.nn.Linear(8, 1)
    start = 0
    if args.checkpoint and os.path.exists(args.checkpoint):
        saved = torch.load(args.checkpoint)
        layer.load_state_dict(saved["weights"])
        start = saved["step"]
        if rank == 0:
            print(f"Resuming at step {start}", flush=True)
    model = DistributedDataParallel(layer)
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr)
    faults = (args.crash_at, args.hang_at) if start == 0 and rank == world_size - 1 else (-1, -1)
    for step in range(start, args.steps):
        inputs = load_batch(step, *faults)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        if args.checkpoint and rank == 0 and (step + 1) % SAVE_EVERY == 0:
            save(layer, step + 1, args.checkpoint)
    dist.barrier()
    if rank == 0:
        print(f"Trained for {args.steps} steps on {world_size} ranks", flush=True)
    # Gloo can deadlock if the model is freed just as its threads stop.
    del model
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--checkpoint", help="a file that every node can read")
    parser.add_argument("--crash-at", type=int, default=-1, metavar="STEP")
    parser.add_argument("--hang-at", type=int, default=-1, metavar="STEP")
    train(parser.parse_args())


if __name__ == "__main__":
    main()
