"""Text for the terminal. Names from users' files may hold escape codes, which never get there."""

import os
import re
import sys
from pathlib import Path
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub("?", text)


def say(text: str) -> None:
    """Print a result, on standard output."""
    _print(text, sys.stdout, BrokenPipeError)


def note(text: str) -> None:
    """Print progress or a remark, on standard error."""
    _print(text, sys.stderr, OSError)


def _print(text: str, stream: TextIO, tolerated: type[OSError]) -> None:
    """A reader that has gone away, as `head` does, is no reason to lose the work in hand."""
    try:
        print(printable(text), file=stream, flush=True)
    except tolerated:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
