"""`python -m benchmarks.reading`: time and memory to load text matrices, each in a new process.

The target is 20,000 × 1,000 in under 3 s and within three times the array's size, and ten times
the rows in about ten times as long. Memory is the whole process's peak, interpreter included.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CASES = {
    "three decimals": (20_000, 1_000, "{:.3f}".format, ","),
    "a tenth of the rows": (2_000, 1_000, "{:.3f}".format, ","),
    "seventeen digits": (20_000, 1_000, repr, ","),
    "missing values": (20_000, 1_000, lambda x: "NA" if x < 4 else f"{x:.3f}", "\t"),
    "decimal commas": (20_000, 1_000, lambda x: f"{x:.2f}".replace(".", ","), ";"),
    "samples in rows": (1_000, 20_000, "{:.3f}".format, ","),
}


def write(path, rows, columns, spell, separator):
    random = np.random.default_rng(0)
    lines = [separator.join(map(spell, random.normal(8, 2, columns).tolist())) for _ in range(50)]
    with path.open("w") as file:
        print("id", *(f"c{column}" for column in range(columns)), sep=separator, file=file)
        for row in range(rows):
            print(f"r{row}", lines[row % 50], sep=separator, file=file)


def load(path):
    from panelforge.formats.reader import read_study
    from panelforge.formats.spec import DataSpec

    start = time.perf_counter()
    study = read_study(DataSpec(matrix=path))
    taken = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(f"{taken:.2f} | {peak / 1e6:.0f} | {study.values.nbytes / 1e6:.0f} |")


def main():
    print("| Text matrix | Shape | Seconds | Peak MB | Array MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix.txt")
        for name, case in CASES.items():
            write(path, *case)
            print(f"| {name} | {case[0]:,} × {case[1]:,} | ", end="", flush=True)
            subprocess.run([sys.executable, "-m", "benchmarks.reading", path], check=True)


if __name__ == "__main__":
    load(sys.argv[1]) if sys.argv[1:] else main()
