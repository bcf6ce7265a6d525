"""Locks that the kernel lifts when their holder dies, whichever host or container it was on."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Wait for the lock. Its file lasts only as long as it is held."""
    while True:
        with path.open("a") as file:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            try:
                current = os.path.samestat(os.fstat(file.fileno()), path.stat())
            except FileNotFoundError:
                current = False  # the last holder has removed this file
            if current:
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return


def is_free(path: Path) -> bool:
    """True only where it is certain that nobody holds the lock."""
    try:
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
