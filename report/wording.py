"""Numbers and lists as a reader expects them. What is missing is a dash."""

from collections.abc import Iterable, Mapping
from typing import Any

MISSING = "–"


def _is_missing(value: float | None) -> bool:
    return value is None or value != value


def percent(share: float | None) -> str:
    """Whole percents, except that nothing short of all is written as 100%."""
    if share is None or _is_missing(share):
        return MISSING
    return f"{min(share, 0.999):.1%}" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def number(value: float | None, digits: int = 2) -> str:
    return MISSING if _is_missing(value) else f"{value:z,.{digits}f}".replace("-", "−")


def p_value(p: float | None) -> str:
    return MISSING if _is_missing(p) else f"{p:.2g}"


def interval(row: Mapping[str, Any], measure: str) -> str:
    """`measure` with the ends that `measure_low` and `measure_high` hold."""
    if _is_missing(row.get(measure)):
        return MISSING
    value, low, high = (row[measure + end] for end in ("", "_low", "_high"))
    if measure in ("auc", "brier"):
        return f"{value:.2f} ({low:.2f}–{high:.2f})"
    return f"{percent(value)} ({low * 100:.0f}–{high * 100:.0f})"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def series(items: Iterable[object], most: int = 30) -> str:
    """Such as "a, b and c"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
