"""One node of a planned job. Its arguments are the plan as JSON, the node's number, and a shared folder."""

import json
import multiprocessing.connection
import os
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from . import faults, models
from .plan import Plan

PLAN, NODE, FOLDER = Plan(**json.loads(sys.argv[1])), int(sys.argv[2]), Path(sys.argv[3])
PER_NODE = PLAN.size // PLAN.nodes
# Gloo can deadlock if a tensor is freed just as its threads stop.
KEPT = []


class Batches(torch.utils.data.Dataset):
    def __init__(self, rank):
        self._rank = rank

    def __len__(self):
        return PLAN.steps

    def __getitem__(self, step):
        if (PLAN.kind, PLAN.rank, PLAN.step) == ("hang_loader", self._rank, step):
            faults.hang(PLAN)
        return torch.full((models.BATCH, models.WIDTH), step / PLAN.steps)


class Trainer:
    def __init__(self, rank):
        self._rank = rank
        self._step = None
        self._device = torch.device(PLAN.device)

    def reach(self, phase):
        is_due = phase == PLAN.phase and (self._step in (None, PLAN.step) or PLAN.kind == "slow")
        is_mine = self._rank == PLAN.rank or PLAN.kind == "all_hang"
        is_restart = PLAN.kind == "raise_once" and os.environ["TORCHELASTIC_RESTART_COUNT"] != "0"
        # A pipeline tries its layers before the first step.
        is_trial = self._step is None and phase in ("forward", "backward")
        if is_due and PLAN.in_step:
            self._await_the_others("fault")
        if is_due and is_mine and not is_restart and not is_trial and PLAN.kind in faults.BY_KIND:
            faults.BY_KIND[PLAN.kind](PLAN)

    def _pause_healthily(self):
        """Either pause holds the others up as much as a slow rank would."""
        takes_its_turn = PLAN.pauses == "turns" and self._step // 5 % PLAN.size == self._rank
        saves = PLAN.pauses == "saves" and self._rank == 0 and self._step % 60 == 59
        time.sleep(2 * PLAN.step_seconds if takes_its_turn else 20 * PLAN.step_seconds if saves else 0)

    def run(self):
        # The collective timeout is short, and on a busy machine the ranks take unequally long to import PyTorch.
        self._await_the_others(f"attempt{os.environ.get('TORCHELASTIC_RESTART_COUNT', '0')}")
        self.reach("before_init")
        for _ in range(PLAN.inits):
            backend, timeout = "gloo" if PLAN.device == "cpu" else "nccl", timedelta(seconds=PLAN.timeout)
            dist.init_process_group(backend, rank=self._rank, world_size=PLAN.size, timeout=timeout)
            try:
                self._train()
            except faults.Leave:
                pass
            except ValueError:
                if PLAN.kind == "raise_then_wait":
                    dist.barrier()
                raise
            self._step = None
            dist.destroy_process_group()
        self.reach("after_destroy")

    def _train(self):
        self.reach("build")
        step = getattr(models, PLAN.model)(self.reach, self._device)
        total = torch.ones(1000, device=self._device)
        KEPT.append(total)
        workers = {"num_workers": 1, "multiprocessing_context": "fork"} if PLAN.kind == "hang_loader" else {}
        for number, batch in enumerate(torch.utils.data.DataLoader(Batches(self._rank), batch_size=None, **workers)):
            self._step = number
            self.reach("data")
            time.sleep(PLAN.step_seconds)
            self._pause_healthily()
            step(batch.to(self._device))
            self.reach("update")
            dist.all_reduce(total.fill_(1))
            if total[0].item() != PLAN.size:
                raise ArithmeticError("the ranks' sum is wrong")

    def _await_the_others(self, meeting):
        arrivals = FOLDER / meeting
        arrivals.mkdir(exist_ok=True)
        (arrivals / str(self._rank)).touch()
        while len(os.listdir(arrivals)) < PLAN.size:
            time.sleep(0.05)


def run(rank):
    # NCCL refuses two ranks on one GPU only if it takes them for one host.
    os.environ["NCCL_HOSTID"] = f"host-of-rank-{rank}"
    Trainer(rank).run()


def fork_ranks():
    """As a launcher does, it ends the other ranks as soon as one fails."""
    ranks = [
        multiprocessing.get_context("fork").Process(target=run, args=(NODE * PER_NODE + it,)) for it in range(PER_NODE)
    ]
    for rank in ranks:
        rank.start()
    while any(rank.is_alive() for rank in ranks) and not any(rank.exitcode for rank in ranks):
        multiprocessing.connection.wait([rank.sentinel for rank in ranks if rank.is_alive()], timeout=0.1)
    has_failed = any(rank.exitcode for rank in ranks)
    for rank in ranks:
        rank.terminate()
    for rank in ranks:
        rank.join(1)
        rank.kill()
    sys.exit(has_failed)


models.import_all(PLAN.model)
if PLAN.launcher == "fork":
    fork_ranks()
else:
    run(int(os.environ["RANK"]))
