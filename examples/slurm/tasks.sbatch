#!/bin/bash
# One rank for each task: sbatch --nodes=2 --ntasks-per-node=8 tasks.sbatch python train.py
set -euo pipefail
MASTER_ADDR=$(hostname)
export MASTER_ADDR MASTER_PORT=29500
if [[ -z ${MUSTER_SERVER:-} ]]; then # With no shared server, the job starts its own, on free ports.
  exec {banner}< <(exec muster --port 0 --admin-port 0) && server=$! && trap 'kill $server' EXIT
  port=$(grep -m1 '^export MUSTER_ADMIN_PORT=' <&$banner)
  export MUSTER_SERVER=$MASTER_ADDR:${port#*=}
fi
echo "To watch: muster status --server $MUSTER_SERVER"
# shellcheck disable=SC2016 # Each task expands these.
srun sh -c 'RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_STEP_NUM_TASKS LOCAL_RANK=$SLURM_LOCALID exec muster run -- "$@"' - "$@"
