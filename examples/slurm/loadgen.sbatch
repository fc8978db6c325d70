#!/usr/bin/env bash
# Drives one point from several machines, and merges their results.
#
#     sbatch loadgen.sbatch --url http://router:8000 --isl 8k --osl 1k --concurrency 16384
#
# Every node needs loadgen on its PATH, and must see the folder that the job is sent from.
#
#SBATCH --job-name=loadgen
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=02:00:00
set -euo pipefail

out=results/job-$SLURM_JOB_ID
# Each shard must load its tokenizer, connect and warm up within this many seconds.
start=$(($(date +%s) + ${LEAD_SECONDS:-60}))

ulimit -n "$(ulimit -Hn)"
# An invalid shard still leaves its file, and the merged result says what was wrong.
srun --kill-on-bad-exit=0 loadgen run --shard auto --start-at "$start" --out "$out" "$@" || true
loadgen merge "$out" --out "$out.json"
