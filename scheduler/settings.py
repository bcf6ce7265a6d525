"""Where the store and the broker are, and how work is held. Imports nothing heavy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from panelforge.core.errors import InputError
from panelforge.scheduler.capacity import default_workers
from panelforge.scheduler.redis_url import RedisUrl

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
    """Cores to use on this host; by default, as many as it has room for."""

    def __post_init__(self) -> None:
        if not 1 <= self.lease_seconds <= 86_400:
            raise InputError(f"The lease must be 1 to 86,400 seconds, not {self.lease_seconds:g}.")
        if not 1 <= self.deadline_seconds <= 10_000_000:
            raise InputError("PANELFORGE_DEADLINE_SECONDS must be from 1 to 10,000,000.")
        if self.workers is not None and not 1 <= self.workers <= MOST_WORKERS:
            raise InputError(f"Use 1 to {MOST_WORKERS:,} workers, not {self.workers}.")
        if self.broker is not None:
            RedisUrl.parse(self.broker)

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

    def slots(self, study_bytes: int = 0) -> int:
        """How many shards this host should compute at once."""
        return self.workers or default_workers(study_bytes)

    def deadline(self, estimate: float) -> float:
        """Wide enough for compiling, a slow host and a cost model that is far off."""
        return self.deadline_seconds + 100 * estimate


def heartbeat_seconds(lease_seconds: float) -> float:
    """Often enough that one may be lost, and that a cancellation is soon noticed."""
    return min(lease_seconds / 3, 10)


def check_queue(name: str) -> str:
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum()) or len(name) > 64:
        raise InputError(f"A queue's name is up to 64 letters, digits, - and _, not {name!r}.")
    return name


@contextmanager
def without_celery_variables() -> Iterator[None]:
    """Celery obeys variables that are meant for the user's other projects, even over our broker."""
    names = [name for name in os.environ if name.startswith(("CELERY_", "DJANGO_SETTINGS"))]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)
