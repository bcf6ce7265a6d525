"""Time a workload through `panelforge run`, store included, beside its peer.

The figure is the marginal cost of a unit (a candidate, permutation or split): a large job's time
less a small one's, on one core, so that start-up, reading and the report drop out.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import tomli_w

from panelforge.formats.study import Study
from tests.cluster import Site
from tests.servers import Postgres, Redis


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
    roles |= {"time": study.times, "event": study.events}
    roles = {role: values for role, values in roles.items() if values is not None}
    sheet = {**study.sample_columns, **roles}
    pd.DataFrame(sheet, pd.Index(study.samples, name="sample")).to_csv(folder / "samples.csv")
    files = {"matrix": str(folder / "matrix.csv"), "samples": str(folder / "samples.csv")}
    return files | {role: role for role in roles}


# A child's peak memory starts from its parent's, so a small process does the measuring.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
COMMAND_LINE = ("-m", "panelforge", "run", "job.toml", "--out", "out", "--workers", "1", "--fresh")
PYTHON_API = ("-c", "import panelforge; panelforge.run('job.toml', out='out', workers=1)")


@contextmanager
def celery_cluster() -> Iterator[tuple[str, ...]]:
    """Real Redis and PostgreSQL with one worker. Gives the command that runs a job on them."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Redis() as redis,
        Postgres(durable=True) as postgres,
        Site(Path(folder), postgres.new_database(), redis.url) as site,
    ):
        site.start("worker", "--concurrency", 1)
        yield (*COMMAND_LINE, "--store", site.settings.store, "--broker", redis.url)
        site.close()
        site.processes.clear()  # their logs are shown only on a failure


def run_job(tables: dict, folder: Path, command: Sequence[str] = COMMAND_LINE) -> Run:
    """Run a job as a user would. Unless the command names a store, it gets a new one."""
    home = Path(tempfile.mkdtemp(dir=folder))
    (home / "job.toml").write_text(tomli_w.dumps(tables))
    return run_command(command, home)


def run_command(command: Sequence[str], home: Path, python: str = sys.executable) -> Run:
    """Python with those arguments, in that folder. The peak is that of its largest process."""
    meter = [sys.executable, "-S", "-c", _METER, python, *command]
    done = subprocess.run(meter, cwd=home, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    elapsed, peak = map(float, done.stdout.split())
    return Run(elapsed, peak / (1e6 if sys.platform == "darwin" else 1e3), home / "out")


def measure(
    case: Case, repeats: int = 1, command: Sequence[str] = COMMAND_LINE, scale: int = 1
) -> dict:
    """The two jobs and the peer take turns, and the round of the median ratio is reported, since
    a shared machine's pace drifts. `scale` lengthens the large job."""
    study, rounds = case.study(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = save_study(study, folder)

        def run(units: int) -> tuple[Run, int]:
            found = run_job({"data": data, **case.job(units)}, folder, command)
            return found, case.done(found.out) if case.done else units

        agrees = case.agrees(study, run(case.units[0])[0].out)  # which fills the compiler's cache
        for _ in range(repeats):
            (small, few), (large, many) = run(case.units[0]), run(case.units[1] * scale)
            rounds.append(((large.seconds - small.seconds) / (many - few), case.peer(study)))
    ours, theirs = sorted(rounds, key=lambda own: own[1] / own[0])[(repeats - 1) // 2]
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
