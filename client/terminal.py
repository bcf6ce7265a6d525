"""Text for the terminal. Names from users' files may hold escape codes, which never get there."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub("?", text)


def say(text: str = "") -> None:
    """Print a result, on standard output."""
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Print progress or a remark, on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
