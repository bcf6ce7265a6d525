"""Python values as a job file would hold them."""

import json
from collections.abc import Mapping
from typing import Any

from panelforge.core.errors import InputError


def plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords as a job file would hold them. None means not given."""
    given = {
        key: value if key == "holdout_samples" else _plain(value)  # a Series keeps its ids
        for key, value in options.items()
        if value is not None
    }
    if hasattr(given.get("classifier"), "get_params"):
        given |= _by_name(given["classifier"])
    return given


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return (
            plain(value)
            if "classifier" in value
            else {key: _plain(own) for key, own in value.items()}
        )
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def _by_name(estimator: Any) -> dict[str, Any]:
    """Nothing is pickled, so an estimator travels as its name and its changed parameters."""
    kind = type(estimator)
    if hasattr(estimator, "pipeline_keys"):
        return dict(estimator.pipeline_keys())
    try:
        usual = kind().get_params(deep=False)
        changed = {
            key: _plain(own)
            for key, own in estimator.get_params(deep=False).items()
            if repr(own) != repr(usual[key])
        }
        json.dumps(changed)
    except TypeError:
        raise InputError(
            f"This {kind.__name__} holds other objects, and a job takes only a classifier whose "
            "parameters are numbers, text and lists. Register it as a plug-in instead."
        ) from None
    return {"classifier": kind.__name__, "parameters": changed}
