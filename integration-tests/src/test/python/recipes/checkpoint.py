"""Saves a distributed checkpoint from PyTorch's helper processes, and loads it again."""

import os

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType

if __name__ == "__main__":
    dist.init_process_group("gloo")
    saved = {f"rank{dist.get_rank()}": torch.full((4,), dist.get_rank() + 1.0)}
    dcp.async_save(saved, checkpoint_id="checkpoint", async_checkpointer_type=AsyncCheckpointerType.PROCESS).result()
    dist.barrier()
    loaded = {"rank0": torch.zeros(4), "rank1": torch.zeros(4)}
    dcp.load(loaded, checkpoint_id="checkpoint")
    assert [tensor.sum().item() for tensor in loaded.values()] == [4, 8], loaded
    dist.barrier()
    os._exit(0)
