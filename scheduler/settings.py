"""Where the store and the broker are, and how work is held. Imports nothing heavy."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from panelforge.core.errors import InputError

DEFAULT_STORE = Path(".panelforge", "store.sqlite")
DEFAULT_QUEUE = "default"
MOST_WORKERS = 1024

_VARIABLES = {
    "store": ("PANELFORGE_STORE", str),
    "broker": ("PANELFORGE_BROKER", str),
    "lease_seconds": ("PANELFORGE_LEASE_SECONDS", float),
    "deadline_seconds": ("PANELFORGE_DEADLINE_SECONDS", float),
    "cache": ("PANELFORGE_CACHE", Path),
}


@dataclass(frozen=True)
class Settings:
    # The URLs may hold passwords, so they stay out of the repr.
    store: str = field(default_factory=lambda: str(DEFAULT_STORE.absolute()), repr=False)
    """A SQLAlchemy URL, or the path of a SQLite file."""
    broker: str | None = field(default=None, repr=False)
    """A Redis URL. Without one, jobs run on local workers."""
    lease_seconds: float = 30.0
    """How long a silent worker keeps its shard."""
    deadline_seconds: float = 900.0
    """Any shard may take this long, plus a hundred times its estimate."""
    cache: Path | None = None
    """Where this host keeps its copies of studies."""
    workers: int | None = None
    """Cores to use on this host; all of them by default."""

    def __post_init__(self) -> None:
        if not 1 <= self.lease_seconds <= 86_400:
            raise InputError(f"The lease must be 1 to 86,400 seconds, not {self.lease_seconds:g}.")
        if not 1 <= self.deadline_seconds <= 10_000_000:
            raise InputError("PANELFORGE_DEADLINE_SECONDS must be from 1 to 10,000,000.")
        if self.workers is not None and not 1 <= self.workers <= MOST_WORKERS:
            raise InputError(f"Use 1 to {MOST_WORKERS:,} workers, not {self.workers}.")
        if self.broker is not None and not _is_redis_url(self.broker):
            raise InputError(
                "The broker must be a Redis URL, such as redis://:PASSWORD@HOST:6379/0, "
                "with any special character in the password percent-encoded."
            )

    @classmethod
    def load(cls, **given: Any) -> "Settings":
        """The settings given, then those of the environment, then the defaults."""
        chosen = {name: value for name, value in given.items() if value is not None}
        for name, (variable, convert) in _VARIABLES.items():
            if text := chosen.pop(name, os.environ.get(variable, "")):
                try:
                    chosen[name] = convert(text)
                except ValueError:
                    raise InputError(f"{variable} must be a number, not {text!r}.") from None
            elif text != "":
                chosen[name] = text
        return cls(**chosen)

    def variables(self) -> dict[str, str]:
        """The environment that gives a child these settings; a command line is public."""
        return {name: str(getattr(self, key) or "") for key, (name, _) in _VARIABLES.items()}

    @property
    def cores(self) -> int:
        if self.workers:
            return self.workers
        # Slurm and containers grant fewer cores than the host has.
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1

    def deadline(self, estimate: float) -> float:
        """Wide enough for compiling, a slow host and a cost model that is far off."""
        return self.deadline_seconds + 100 * estimate


def check_queue(name: str) -> str:
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum()) or len(name) > 64:
        raise InputError(f"A queue's name is up to 64 letters, digits, - and _, not {name!r}.")
    return name


def _is_redis_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    database = parts.path.strip("/") or "0"
    return parts.scheme in ("redis", "rediss") and reachable and database.isdigit()
