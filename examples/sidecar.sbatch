#!/bin/bash
# Runs a command once for each task, with a Muster of the job's own on the first node. Needs muster on PATH.
# Usage: sbatch --nodes=2 --ntasks-per-node=8 examples/sidecar.sbatch python examples/ddp.py
set -euo pipefail

# Slurm sets SLURM_NTASKS only for some ways of sizing a job.
tasks=$(srun echo | wc -l)

banner=$(mktemp)
# Lets the tasks on other nodes run `muster status`, and no other user. Those nodes see the folder that the job began in.
MUSTER_ADMIN_TOKEN_FILE=$(mktemp "$PWD/.muster-token.XXXXXX")
export MUSTER_ADMIN_TOKEN_FILE
head -c 24 /dev/urandom | base64 > "$MUSTER_ADMIN_TOKEN_FILE"
# Free ports, as another job may share the node.
muster --port 0 --admin-port 0 --world-size "$tasks" > "$banner" &
store=$!
trap 'rm "$banner" "$MUSTER_ADMIN_TOKEN_FILE"; kill "$store" 2> /dev/null && wait "$store"' EXIT
until grep '^# Status page' "$banner"; do
  kill -0 "$store"
  sleep 0.1
done

# shellcheck source=/dev/null
source "$banner"
MASTER_ADDR=$(hostname)
export MASTER_ADDR

# shellcheck disable=SC2016 # Each task expands these.
srun sh -c 'RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_STEP_NUM_TASKS LOCAL_RANK=$SLURM_LOCALID exec "$@"' - "$@"
