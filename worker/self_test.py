"""A worker proves that it can compute before it takes work.

The proof has a process of its own, since a library built for another CPU crashes on import.
"""

import subprocess
import sys
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from panelforge.worker.processes import describe_exit

_PATIENCE_SECONDS = 600


def find_fault() -> str | None:
    """Why a new process of this installation could not compute a shard, if it could not."""
    command = [sys.executable, "-P", "-m", "panelforge.worker.self_test"]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"its numeric libraries had not loaded after {_PATIENCE_SECONDS} s"
    if done.returncode == 0:
        return None
    return done.stdout.strip()[-1000:] or describe_exit(done.returncode)


def _trace(matrix: Any) -> float:
    total = 0.0
    for row in range(len(matrix)):
        total += matrix[row, row]
    return total


def _compute() -> None:
    import numpy as np

    from panelforge.methods.jit import kernel
    from panelforge.tasks import registry

    import_module("panelforge.worker.runner")
    for spec in registry.BUILT_IN.values():
        resolve_name(resolve_name(spec).analysis)
    ones = np.ones((64, 64))
    if kernel(_trace)(ones @ ones) != ones.size:
        raise ArithmeticError("a matrix product came out wrong")


if __name__ == "__main__":
    try:
        _compute()
    except Exception as error:
        print(f"{type(error).__name__}: {' '.join(str(error).split())}")
        sys.exit(1)
