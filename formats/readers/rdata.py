"""Matrices and data frames that R saved."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.formats.matrix import Reading, installing, option
from panelforge.formats.tables.text import refusing

R_FILES = (".rds", ".rda", ".rdata")
_EXPORT = "the table out from R with write.csv"


def read_r_table(path: Path, reading: Reading, *, numeric: bool) -> pd.DataFrame:
    """The file's one table of measurements, if `numeric`, or else its one other table."""
    try:
        import rdata
    except ImportError:
        raise InputError(
            f"{path.name} is an R data file. Either write {_EXPORT}, or {installing('r')}"
        ) from None
    # It warns of each class that it has no converter for.
    with refusing(path.name, "an R data file"), warnings.catch_warnings(action="ignore"):
        content = rdata.conversion.convert(rdata.parser.parse_file(path), default_encoding="utf-8")
        tables = _tables(content, path.stem)
    if numeric and (wanted := reading.options.layer) is not None:
        if wanted not in tables:
            raise InputError(f"{path.name} has no table {wanted!r}. {suggestion(wanted, tables)}")
        return tables[wanted]
    fitting = [name for name, table in tables.items() if _is_numeric(table) == numeric] or [*tables]
    if not fitting:
        raise InputError(
            f"{path.name} is an R data file with no matrix or data frame: write {_EXPORT}."
        )
    if len(fitting) > 1:
        remedy = f"Name one with {option('layer')}" if numeric else f"Write {_EXPORT}"
        raise InputError(
            f"The R data file {path.name} has several tables: {listing(fitting)}. {remedy}."
        )
    if len(tables) > 1:
        reading.note(f"{path.name}: read the table {fitting[0]!r}.")
    return tables[fitting[0]]


def _is_numeric(table: pd.DataFrame) -> bool:
    numbers = sum(kind.kind in "iuf" for kind in table.dtypes)
    return numbers >= 0.8 * table.shape[1] or numbers > 20


def _tables(item: Any, name: str) -> dict[str, pd.DataFrame]:
    """Those at the top, or within lists such as edgeR's DGEList."""
    if isinstance(item, dict):
        found = (_tables(inner, str(key)) for key, inner in item.items())
        return {key: table for tables in found for key, table in tables.items()}
    if isinstance(item, pd.DataFrame):
        return {name: item.reset_index(drop=True) if item.index.dtype.kind == "i" else item}
    if np.ndim(item) == 2 and hasattr(item, "dtype"):
        return {
            name: item.to_pandas().rename_axis(index=None)
            if hasattr(item, "dims")
            else pd.DataFrame(item)
        }
    return {}
