"""Starts a Ray of one node at the address given, in the folder given, and trains on two of its workers."""

import os
import sys

import ray
import torch
import torch.distributed as dist
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer, prepare_model


def train():
    model = prepare_model(torch.nn.Linear(4, 1))
    model(torch.randn(8, 4)).square().mean().backward()
    total = torch.ones(1)
    dist.all_reduce(total)
    assert total.item() == 2


address, folder = sys.argv[1:]
ray.init(
    "local", num_cpus=3, include_dashboard=False, object_store_memory=10**8, _node_ip_address=address, _temp_dir=folder
)
TorchTrainer(train, scaling_config=ScalingConfig(num_workers=2), run_config=RunConfig(storage_path=os.getcwd())).fit()
ray.shutdown()
