"""How many workers this host has room for. Containers and batch systems grant less than it has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

WORKER_BYTES = 400 * 10**6
"""What a worker needs before it is given a study."""


def default_workers(study_bytes: int = 0, root: Path = Path("/")) -> int:
    """One for each core that may be used, as far as the memory goes."""
    import psutil

    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    memory = min([psutil.virtual_memory().available, *_memory_limits(root)])
    fitting = memory // (WORKER_BYTES + 2 * study_bytes)
    return int(max(1, min(cores, fitting, *_cpu_quotas(root))))


def _cpu_quotas(root: Path) -> Iterator[int]:
    for group in _control_groups(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no such file, or "max"
                words = " ".join((group / name).read_text() for name in names).split()
                quota, period = map(int, words)
                if quota > 0:
                    yield math.ceil(quota / period)


def _memory_limits(root: Path) -> Iterator[int]:
    for group in _control_groups(root, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                yield int((group / name).read_text())


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's groups, of versions 1 and 2, and those above them, whose limits also hold."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                yield root / "sys/fs/cgroup" / controllers / group
