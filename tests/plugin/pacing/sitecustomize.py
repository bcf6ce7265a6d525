"""On PYTHONPATH, this makes a small job run like a big one: in many shards, on several workers."""

import os
import time
from pathlib import Path

from panelforge.tasks import analysis
from panelforge.tasks.job import Job

analysis.SHORTEST_SHARD = analysis.LONGEST_SHARD = 0.03
_compute = Job.compute


def compute(job, step, *arguments):
    folder = Path(os.environ["DRILL_FOLDER"])
    (folder / f"worker-{os.getpid()}").touch()
    (folder / f"reached-{step}").touch()
    while (folder / "pair").exists() and len(list(folder.glob("worker-*"))) < 2:
        time.sleep(0.02)
    while (folder / f"hold-{step}").exists():
        time.sleep(0.02)
    time.sleep(float(os.environ.get("PACING_SECONDS", 0)))
    return _compute(job, step, *arguments)


Job.compute = compute
