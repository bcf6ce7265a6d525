"""Python values as a job file would hold them."""

from collections.abc import Mapping
from typing import Any


def plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords as a job file would hold them. None means not given."""
    return {key: _plain(value) for key, value in options.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value
