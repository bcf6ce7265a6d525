"""`python -m benchmarks.commands [WORD ...]`: what a user waits for.

Whole commands on default settings and every core, from a CSV file to the report, on two
overlapping classes with correlated noise. With words, only the rows whose name has one. It exits 1
if a row misses a target.
"""

import argparse
import os
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import run_command

SMALL, MEDIUM, TALL, WIDE = (200, 20_000), (5000, 1500), (50_000, 3000), (100, 935_000)
OUTCOMES = {"classes": ("--label", "label"), "survival": ("--time", "time", "--event", "event")}
_CELLS_AT_ONCE = 20_000_000


class Row(NamedTuple):
    study: str
    shape: tuple[int, int]
    outcome: str
    command: str
    target: float

    @property
    def name(self):
        return f"{self.study}-{self.outcome}-{self.command}"


ROWS = [
    Row(study, shape, outcome, command, target)
    for study, shape, targets in (
        ("small", SMALL, {"markers": 2.5, "validate": 5, "search": 10}),
        ("medium", MEDIUM, {"search": 60}),
        ("tall", TALL, {"validate": 300, "search": 300}),
        ("wide", WIDE, dict.fromkeys(["markers", "validate", "search", "cluster"], 300)),
    )
    for outcome in OUTCOMES
    for command, target in targets.items()
    if (outcome, command) != ("survival", "cluster")
]


def write_study(shape, data):
    """Five factors that all features share, and 30 features that the class shifts by 0.5."""
    (samples, features), folder = shape, data / "{}x{}".format(*shape)
    if (folder / "samples.csv").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    random, labels = np.random.default_rng(0), np.arange(samples) % 2
    factors, ids = 0.3 * random.normal(size=(samples, 5)), [f"s{row}" for row in range(samples)]
    step = _CELLS_AT_ONCE // samples
    with (folder / "matrix.csv").open("wb") as file:
        for start in range(0, features, step):
            numbers = np.arange(start, min(start + step, features))
            values = random.normal(size=(samples, len(numbers)))
            values += factors @ random.normal(size=(5, len(numbers)))
            values[np.ix_(labels == 1, numbers < 30)] += 0.5
            table = pa.table([[f"g{n}" for n in numbers], *values.round(3)], ["feature", *ids])
            csv.write_csv(table, file, csv.WriteOptions(include_header=not start))
    deaths, ends = random.exponential(np.exp(-labels)), random.exponential(1.5, samples)
    sheet = {"sample": ids, "label": np.where(labels, "case", "control")}
    sheet |= {"time": np.minimum(deaths, ends), "event": (deaths < ends).astype(int)}
    pd.DataFrame(sheet).to_csv(folder / "samples.csv", index=False)
    return folder


def arguments_of(row, data):
    folder = write_study(row.shape, data)
    files = (str(folder / "matrix.csv"), "--samples", str(folder / "samples.csv"))
    return (row.command, *files, *OUTCOMES[row.outcome])


def report(name, shape, arguments, target, runs, release=None):
    """Each run has a new store, and takes turns with the `release`'s. Returns what it missed."""
    found = {python: [] for python in (sys.executable, release) if python}
    for _, python in product(range(runs), found):
        with tempfile.TemporaryDirectory() as home:
            found[python].append(run_command(("-m", "panelforge", *arguments), Path(home), python))
    best, *others = (min(own, key=lambda run: run.seconds) for own in found.values())
    limit = 400 + 16 * shape[0] * shape[1] / 1e6
    print(
        f"| {name} | {shape[0]:,} × {shape[1]:,} | {best.seconds:.1f} | {target:g} "
        f"| {best.peak_megabytes:,.0f} ({limit:,.0f}) |",
        *(f"{run.seconds:.1f} |" for run in others),
        flush=True,
    )
    faults = {"too slow": best.seconds > target, "too much memory": best.peak_megabytes > limit}
    return [f"{name}: {fault}" for fault, missed in faults.items() if missed]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"Rows: {', '.join(row.name for row in ROWS)}, demo, first-run."
    )
    parser.add_argument("words", nargs="*")
    parser.add_argument("--data", type=Path, help="keep the matrices here, for the next time")
    parser.add_argument(
        "--repeats", type=int, default=2, help="short rows take the best of this many runs"
    )
    parser.add_argument("--release", help="a Python with release 0.1.0, to time on the short rows")
    options, misses = parser.parse_args(), []

    def wanted(name):
        return any(word in name for word in options.words or [""])

    print("| Command | Samples × features | Seconds | Target | Peak MB (limit) |")
    print("|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in ROWS:
            if wanted(row.name):
                arguments = arguments_of(row, (options.data or Path(scratch)).resolve())
                runs = options.repeats if row.shape == SMALL else 1
                release = options.release if row[1:3] == (SMALL, "classes") else None
                misses += report(row.name, row.shape, arguments, row.target, runs, release)
        if wanted("demo"):
            misses += report("demo", (61, 6830), ["demo"], 6, options.repeats, options.release)
        if wanted("first-run"):
            with patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(scratch, "kernels"))):
                misses += report("first-run", (61, 6830), ["demo"], 20, 1)
    sys.exit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
