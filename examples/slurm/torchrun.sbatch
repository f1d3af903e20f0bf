#!/bin/bash
# One torchrun for each node: sbatch --nodes=2 --cpus-per-task=32 torchrun.sbatch --nproc_per_node=8 train.py
set -euo pipefail
# Jobs that share their first node need different ports.
endpoint=$(hostname):$((20000 + SLURM_JOB_ID % 9000))
srun --ntasks="$SLURM_NNODES" --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_ON_NODE" \
  muster run -- \
  torchrun --nnodes="$SLURM_NNODES" --rdzv_backend=c10d --rdzv_endpoint="$endpoint" --rdzv_id="$SLURM_JOB_ID" "$@"
