"""Phrases that the analyses and the report share."""

from collections.abc import Iterable, Mapping


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def series(items: Iterable[object], most: int = 30) -> str:
    """Such as "a, b and c"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def class_name(name: str | None, titles: Mapping[str, str]) -> str:
    """A class called 1 or True reads better with its column."""
    coded = str(name).casefold() in ("true", "false", "yes", "no") or str(name).isdecimal()
    return f"{titles.get('label', 'class')} = {name}" if coded else str(name)
