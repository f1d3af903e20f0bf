"""One of two ranks under accelerate, on processors even when the launcher expects GPUs."""

import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
model = accelerator.prepare(torch.nn.Linear(4, 1))
accelerator.backward(model(torch.randn(8, 4)).square().mean())
assert accelerator.gather(torch.tensor([accelerator.process_index])).tolist() == [0, 1]
accelerator.wait_for_everyone()
del model
accelerator.free_memory()
accelerator.end_training()
