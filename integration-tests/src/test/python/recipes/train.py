"""One rank of a DDP job that starts fast: an optimizer would import the compiler.

With HOLD_UNTIL set, it keeps its group until that file exists.
"""

import os
import time

import torch
import torch.distributed as dist


def train():
    dist.init_process_group("gloo")
    torch.manual_seed(dist.get_rank())
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    for _ in range(30):
        inputs = torch.randn(32, 4)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True))
        model.zero_grad()
        loss.backward()
        for parameter in model.parameters():
            parameter.data -= 0.1 * parameter.grad
    assert loss.item() < 0.01, loss
    print(f"rank {dist.get_rank()} of {dist.get_world_size()} trained", flush=True)
    while not os.path.exists(os.environ.get("HOLD_UNTIL", "/")):
        time.sleep(0.05)
    dist.barrier()
    del model
    dist.destroy_process_group()


if __name__ == "__main__":
    train()
