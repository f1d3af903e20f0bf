#!/bin/bash
# Runs a command once for each task, on a port leased from a Muster that the cluster shares. Needs only curl.
# Usage: MUSTER_SERVER=HOST:29580 MUSTER_ADMIN_TOKEN_FILE=FILE \
#          sbatch --nodes=2 --ntasks-per-node=8 examples/leased.sbatch python examples/ddp.py
set -euo pipefail

# Slurm sets SLURM_NTASKS only for some ways of sizing a job.
tasks=$(srun echo | wc -l)

# A requeued job keeps its id, and should not meet what is left of its last attempt.
lease=http://$MUSTER_SERVER/api/v1/stores/slurm-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}

call() {
  # Through a pipe, the token stays out of the process list.
  curl -sS --max-time 30 --noproxy '*' -H @<(echo "Authorization: Bearer $(< "$MUSTER_ADMIN_TOKEN_FILE")") "$@"
}

lines=$(call -X PUT "$lease?format=shell&worldSize=$tasks")
eval "$lines"
trap 'call -X DELETE "$lease" || true' EXIT

# shellcheck disable=SC2016 # Each task expands these.
srun sh -c 'RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_STEP_NUM_TASKS LOCAL_RANK=$SLURM_LOCALID exec "$@"' - "$@"
