"""Classes are text inside a job. Python gets them back with the type that it gave."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from panelforge.formats.study import Study

_LABEL_COLUMNS = ("label", "predicted", "class", "usual_call", "call", "positive", "highest_class")
_TYPES = {"integer": "int", "boolean": "bool", "floating": "float"}


def label_type_of(study: Study, *sources: Any) -> str | None:
    """From whichever of the data, the labels and the sheet held the classes in memory."""
    title = study.titles.get("label")
    for source in reversed(sources if study.labels else ()):
        source = getattr(source, "obs", source)
        if isinstance(source, pd.DataFrame):
            source = source.get(title)
        elif source is sources[0] or not hasattr(source, "__len__") or isinstance(source, str):
            continue
        if source is not None:
            cells = pd.Series(list(source.values() if isinstance(source, Mapping) else source))
            return _TYPES.get(pd.api.types.infer_dtype(cells))
    return None


def typed(name: Any, label_type: str | None) -> Any:
    """Text that is no class, such as "new cluster", stays as it is."""
    if label_type == "bool":
        return {"true": True, "false": False}.get(str(name).casefold(), name)
    try:
        return name if label_type is None else int(name) if label_type == "int" else float(name)
    except (TypeError, ValueError):
        return name


def with_label_type(table: pd.DataFrame, label_type: str | None) -> pd.DataFrame:
    for column in _LABEL_COLUMNS if label_type else ():
        if column in table:
            names = {name: typed(name, label_type) for name in table[column].dropna().unique()}
            table[column] = table[column].astype(object).map(names)
    return table
