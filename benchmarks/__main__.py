"""`python -m benchmarks [WORD ...]`: every case in `cases_*.py`, or those whose name has a word."""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

import argparse  # noqa: E402
import importlib  # noqa: E402
from pathlib import Path  # noqa: E402

import pytest  # noqa: E402

from benchmarks.harness import measure  # noqa: E402

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("words", nargs="*")
parser.add_argument("--repeats", type=int, default=1, help="take the best of this many runs")
arguments = parser.parse_args()

print("| Work | Ours, ms | Peer | Peer, ms | Ratio | Target | Peak MB (limit) |")
print("|---|--:|---|--:|--:|--:|--:|")
misses = []
for path in sorted(Path(__file__).parent.glob("cases_*.py")):
    for case in importlib.import_module(f"benchmarks.{path.stem}").CASES:
        if arguments.words and not any(word in case.name for word in arguments.words):
            continue
        try:
            row = measure(case, arguments.repeats)
        except pytest.skip.Exception as reason:
            print(f"| {case.name} | not run: {reason} |")
            continue
        print(
            "| {work} | {ours_ms:.3g} | {peer} | {peer_ms:,.4g} | {ratio:,.0f}× | {target:,g}× "
            "| {peak_mb:.0f} ({limit_mb:.0f}) |".format(**row),
            flush=True,
        )
        faults = {
            "answers differ": not row["agrees"],
            "too slow": row["ratio"] < row["target"],
            "too much memory": row["peak_mb"] > row["limit_mb"],
        }
        misses += [f"{case.name}: {fault}" for fault, found in faults.items() if found]
raise SystemExit("\n".join(misses) or 0)
