"""Gene symbols and annotation, for any table with a row for each of some features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from panelforge.formats.study import Study
from panelforge.methods.arrays import Ints


def texts_at(texts: Sequence[str], columns: Ints) -> Any:
    return pd.array(list(texts), dtype="str").take(columns)


def with_symbols(table: pd.DataFrame, columns: Ints, study: Study) -> pd.DataFrame:
    """`columns` are the rows' features in the study."""
    if study.symbols is None:
        return table
    return table.assign(symbol=texts_at(study.symbols, columns))


def annotate(table: pd.DataFrame, columns: Ints, study: Study) -> pd.DataFrame:
    """Add the symbols, citations and annotation of the features in `columns`, one to a row."""
    table = with_symbols(table, columns, study).copy()
    if study.citations is not None:
        table["citations"] = np.asarray(study.citations)[columns]
    for name, cells in study.feature_columns.items():
        if name == "symbol" and study.symbols is not None:
            continue
        while name in table or name in ("id", "extra"):
            name = f"annotation_{name}"
        table[name] = [cells[column] for column in columns]
    return table
