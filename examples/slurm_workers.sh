#!/bin/bash
# An array of workers for a Slurm cluster:
#
#   export PANELFORGE_STORE=postgresql://...  PANELFORGE_BROKER=redis://...
#   sbatch examples/slurm_workers.sh
#
# sbatch passes both variables on. A scheduler must be running somewhere: `panelforge scheduler`,
# or the `panelforge wait` that collects the job.
#
# Each task holds a connection to the store for each CPU, and one more: 75 here, of PostgreSQL's
# default 100. For a larger array, put PgBouncer in front of it (docs/cluster.md).
#SBATCH --job-name=panelforge
#SBATCH --array=1-15
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=1G
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@60
set -euo pipefail

# Each node keeps its copy of the study on its own disk.
export PANELFORGE_CACHE="${PANELFORGE_CACHE:-${TMPDIR:-/tmp}/panelforge-$(id -u)}"

# With exec, Slurm's SIGTERM reaches the worker itself, which hands back its shards.
exec panelforge worker \
    --concurrency "${SLURM_CPUS_PER_TASK:-1}" \
    --queue "${QUEUE:-default}" \
    --idle-exit "${IDLE_SECONDS:-300}"
