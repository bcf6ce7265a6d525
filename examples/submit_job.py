"""Submit one job per seed to a cluster, watch them, and save the results.

    export PANELFORGE_STORE=postgresql://...  PANELFORGE_BROKER=redis://...
    python examples/submit_job.py expression.csv samples.csv label

The jobs live in the store, so this script may be stopped at any time. Run again, it finds the
same jobs and picks up where they are. With no broker set, it runs them on this computer.
"""

import argparse
from pathlib import Path

import pandas as pd

import panelforge

parser = argparse.ArgumentParser(description="Marker tests under several seeds.")
parser.add_argument("matrix", type=Path)
parser.add_argument("samples", type=Path, help="a CSV file whose first column is the sample id")
parser.add_argument("label", help="the column that holds the classes")
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--permutations", type=int, default=100_000)
parser.add_argument("--out", type=Path, default=Path("results"))
arguments = parser.parse_args()

labels = pd.read_csv(arguments.samples, index_col=0, dtype=str)[arguments.label]
markers = {"permutations": arguments.permutations}
jobs = {
    seed: panelforge.submit(arguments.matrix, labels, markers=markers, seed=seed)
    for seed in range(1, arguments.seeds + 1)
}
for seed, job in jobs.items():
    print(f"Seed {seed} is job {job.id}: {job.status().state}")

for seed, job in jobs.items():
    results = job.wait()
    results.save(arguments.out / f"seed-{seed}")
    found = results["markers/markers"].query("p_maxt < 0.05")
    print(f"Seed {seed}: {len(found)} markers")
