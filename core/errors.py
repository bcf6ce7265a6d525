"""One error family. The command line prints these without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PanelforgeError(Exception):
    """A failure whose message is written for the user. Exit status 1."""


class InputError(PanelforgeError, ValueError):
    """A file, job spec or setting that cannot be used as given. Exit status 2."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or lists them when none is near."""
    known = list(known)
    nearest = get_close_matches(word, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listing(known, 30)}."


def listing(names: Iterable[object], most: int = 10) -> str:
    """Names for a message, cut short so that a long list stays readable."""
    names = list(names)
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
