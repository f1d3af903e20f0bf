"""One of two ranks under the Hugging Face Trainer, with a model that needs no download."""

import torch
import torch.distributed as dist
from transformers import Trainer, TrainingArguments


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def forward(self, inputs):
        return {"loss": self.layer(inputs).square().mean()}


arguments = TrainingArguments(
    "trainer", use_cpu=True, ddp_backend="gloo", num_train_epochs=1, per_device_train_batch_size=4, report_to="none"
)
trainer = Trainer(Model(), arguments, train_dataset=[{"inputs": inputs} for inputs in torch.randn(32, 4)])
# Each of the two ranks takes half of the eight batches.
assert trainer.train().global_step == 4
dist.barrier()
dist.destroy_process_group()
