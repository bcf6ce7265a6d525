"""A job's documents as typed models, and its tables a few rows at a time."""

from typing import TypeVar

import pandas as pd
from pydantic import BaseModel

from panelforge.core.measure import Measure, measures_in
from panelforge.core.results import JobResults
from panelforge.report.wording import feature_name

Model = TypeVar("Model", bound=BaseModel)


def summary_of(results: JobResults, analysis: str, model: type[Model]) -> Model:
    return model.model_validate(results.summaries[analysis])


def figure_of(results: JobResults, analysis: str, name: str, model: type[Model]) -> Model | None:
    """What an analysis left for the report to draw, if it did."""
    document = results.documents.get(f"{analysis}/figures/{name}")
    return None if document is None else model.model_validate(document)


def rows_of(results: JobResults, table: str, **wanted: object) -> pd.DataFrame:
    """The rows with the `wanted` cells, read a part at a time. Empty if there is no such table."""
    if table not in results.table_names:
        return pd.DataFrame()
    parts = []
    for part in results.read_parts(table):
        for column, cell in wanted.items():
            part = part[part[column] == cell]
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def measures_of(rows: pd.DataFrame) -> list[dict[str, Measure]]:
    names = list(rows.columns)
    return [measures_in(dict(zip(names, row, strict=True))) for row in rows.to_numpy().tolist()]


def measure_in(rows: pd.DataFrame, name: str) -> list[Measure]:
    """The columns `name`, `name_low` and `name_high`, with NaN for what is missing."""
    ends = rows.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy(dtype=float)
    return [Measure(*row) for row in ends.tolist()]


def texts(rows: pd.DataFrame, column: str) -> list[str]:
    """Empty where a cell, or the column, is missing."""
    cells = rows[column].tolist() if column in rows else [None] * len(rows)
    return ["" if pd.isna(cell) else str(cell) for cell in cells]


def feature_names(rows: pd.DataFrame) -> list[str]:
    return list(map(feature_name, texts(rows, "feature"), texts(rows, "symbol")))


def feature_labels(rows: pd.DataFrame) -> list[str]:
    """Shorter, for a figure: the symbol, or else the id."""
    pairs = zip(texts(rows, "feature"), texts(rows, "symbol"), strict=True)
    return [symbol or feature for feature, symbol in pairs]
