"""One rank of a sharded model, which is saved in the background in each of PyTorch's two ways, and restored."""

import os

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

if __name__ == "__main__":
    dist.init_process_group("gloo")
    model = fully_shard(torch.nn.Linear(4, 4), mesh=init_device_mesh("cpu", (dist.get_world_size(),)))
    for way in (AsyncCheckpointerType.THREAD, AsyncCheckpointerType.PROCESS):
        model(torch.randn(8, 4)).square().mean().backward()
        saved = model.weight.full_tensor().detach()
        dcp.async_save(model.state_dict(), checkpoint_id=way.value, async_checkpointer_type=way).result()
        dist.barrier()
        with torch.no_grad():
            model.weight.zero_()
        dcp.load(model.state_dict(), checkpoint_id=way.value)
        assert torch.equal(model.weight.full_tensor(), saved)
        os.write(1, f"restored from {way.value}\n".encode())
    dist.barrier()
    dist.destroy_process_group()
