#!/bin/bash
# One rank for each task: sbatch --nodes=2 --ntasks-per-node=8 tasks.sbatch python train.py
set -euo pipefail
MASTER_ADDR=$(hostname)
# Jobs that share their first node need different ports.
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 9000))
# shellcheck disable=SC2016 # Each task expands these.
srun sh -c 'RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_STEP_NUM_TASKS LOCAL_RANK=$SLURM_LOCALID exec muster run -- "$@"' - "$@"
