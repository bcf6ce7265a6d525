"""Time a workload through `panelforge run`, store included, beside its peer.

The figure is the marginal cost of a unit (a candidate, permutation or split): a large job's time
less a small one's, on one core, so that start-up, reading and the report drop out.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import tomli_w

from panelforge.formats.study import Study


@dataclass(frozen=True)
class Case:
    name: str
    study: Callable[[], Study]
    job: Callable[[int], dict]
    """The job file's tables, less `[data]`, for that many units."""
    units: tuple[int, int]
    """The small job and the large one, which should take a few seconds more."""
    peer_name: str
    peer: Callable[[Study], float]
    """Seconds that the peer takes for one unit of the same work; see `seconds`."""
    target: float
    agrees: Callable[[Study, Path], bool]
    """Whether the small job's results, in that folder, are what the peer gives."""
    done: Callable[[Path], int] | None = None
    """Reads the units done from a results folder, where they differ from those asked for."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float
    out: Path


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best wall time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def save_study(study: Study, folder: Path) -> dict:
    """Write a study as a user's files and return its `[data]` table."""
    matrix = pd.DataFrame(study.values.T, pd.Index(study.features, name="feature"), study.samples)
    matrix.to_csv(folder / "matrix.csv")
    roles = {"label": study.labels, "group": study.groups, "batch": study.batches}
    roles = {role: values for role, values in roles.items() if values is not None}
    sheet = {**study.sample_columns, **roles}
    pd.DataFrame(sheet, pd.Index(study.samples, name="sample")).to_csv(folder / "samples.csv")
    files = {"matrix": str(folder / "matrix.csv"), "samples": str(folder / "samples.csv")}
    return files | {role: role for role in roles}


def run_job(tables: dict, folder: Path, workers: int = 1) -> Run:
    """Run a job on a new store, as a user would."""
    home = Path(tempfile.mkdtemp(dir=folder))
    (home / "job.toml").write_text(tomli_w.dumps(tables))
    command = ["-m", "panelforge", "run", "job.toml", "--out", "out", "--workers", str(workers)]
    start = time.perf_counter()
    with (home / "log").open("w") as log:
        process = subprocess.Popen([sys.executable, *command], cwd=home, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    elapsed = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError((home / "log").read_text())
    return Run(elapsed, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), home / "out")


def measure(case: Case, repeats: int = 1) -> dict:
    study = case.study()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = save_study(study, folder)

        def best(units: int, times: int) -> tuple[Run, int]:
            runs = [run_job({"data": data, **case.job(units)}, folder) for _ in range(times)]
            run = min(runs, key=lambda run: run.seconds)
            return run, case.done(run.out) if case.done else units

        small, few = best(case.units[0], repeats + 1)  # the extra run fills the compiler's cache
        large, many = best(case.units[1], repeats)
        agrees = case.agrees(study, small.out)
    ours, theirs = (large.seconds - small.seconds) / (many - few), case.peer(study)
    return {
        "work": case.name,
        "ours_ms": ours * 1e3,
        "peer": case.peer_name,
        "peer_ms": theirs * 1e3,
        "ratio": theirs / ours,
        "target": case.target,
        "agrees": agrees,
        "peak_mb": large.peak_megabytes,
        "limit_mb": 400 + 2 * study.values.nbytes / 1e6,
    }
