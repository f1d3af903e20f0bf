"""Starts its own two ranks with mp.spawn."""

import os

import torch.multiprocessing as mp
from train import train


def rank(number):
    os.environ.update(RANK=str(number), WORLD_SIZE="2")
    train()


if __name__ == "__main__":
    mp.spawn(rank, nprocs=2)
