#!/bin/bash
# One torchrun for each node: sbatch --nodes=2 --cpus-per-task=32 torchrun.sbatch --nproc_per_node=8 train.py
set -euo pipefail
if [[ -z ${MUSTER_SERVER:-} ]]; then # With no shared server, the job starts its own, on free ports.
  exec {banner}< <(exec muster --port 0 --admin-port 0) && server=$! && trap 'kill $server' EXIT
  port=$(grep -m1 '^export MUSTER_ADMIN_PORT=' <&$banner)
  MUSTER_SERVER=$(hostname):${port#*=}
fi
echo "To watch: muster status --server $MUSTER_SERVER"
srun --ntasks="$SLURM_NNODES" --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_ON_NODE" \
  muster run --server "$MUSTER_SERVER" -- \
  torchrun --nnodes="$SLURM_NNODES" --rdzv_backend=c10d --rdzv_endpoint="$(hostname):29500" --rdzv_id="$SLURM_JOB_ID" "$@"
