"""`python -m benchmarks [WORD ...]`: each method beside its peer, then reading, the system,
whole commands and their estimates.

With words, only the methods whose name has one. It exits 1 if a method misses a target.
"""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

import argparse  # noqa: E402
import importlib  # noqa: E402
import subprocess  # noqa: E402
import sys  # noqa: E402
from contextlib import nullcontext  # noqa: E402
from pathlib import Path  # noqa: E402

import pytest  # noqa: E402

from benchmarks import harness  # noqa: E402

ROUTES = {
    "cli": lambda: nullcontext(harness.COMMAND_LINE),
    "api": lambda: nullcontext(harness.PYTHON_API),
    "celery": harness.celery_cluster,
}


def cases(words):
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        for case in importlib.import_module(f"benchmarks.{path.stem}").CASES:
            if not words or any(word in case.name for word in words):
                yield case


def misses(case, command, repeats, scale):
    try:
        row = harness.measure(case, repeats, command, scale)
    except pytest.skip.Exception as reason:
        print(f"| {case.name} | not run: {reason} |")
        return []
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
    return [f"{case.name}: {fault}" for fault, found in faults.items() if found]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument(
        "--repeats", type=int, default=1, help="take the median of this many rounds"
    )
    parser.add_argument(
        "--scale", type=int, default=1, help="lengthen the large jobs so many times"
    )
    parser.add_argument("--through", choices=ROUTES, default="cli", help="how jobs are run")
    arguments = parser.parse_args()
    print("| Work | Ours, ms | Peer | Peer, ms | Ratio | Target | Peak MB (limit) |")
    print("|---|--:|---|--:|--:|--:|--:|")
    with ROUTES[arguments.through]() as command:
        found = [
            m
            for case in cases(arguments.words)
            for m in misses(case, command, arguments.repeats, arguments.scale)
        ]
    for part in () if arguments.words else ("reading", "system", "commands", "estimates"):
        print(flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"]).returncode:
            found.append(f"{part}: see above")
    sys.exit("\n".join(found) or 0)


main()
