"""Read a sample sheet or a list of labels, and attach it to a matrix's samples."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError
from panelforge.formats.matrix import Axis, Matrix, Reading
from panelforge.formats.names import as_text, fold
from panelforge.formats.readers.files import ending
from panelforge.formats.readers.genepattern import read_cls
from panelforge.formats.readers.sheet import Sheet, open_sheet
from panelforge.formats.study import (
    bookkeeping,
    checks,
    selection,
)
from panelforge.formats.study.join import all_spellings, best_match, join, loosely
from panelforge.formats.study.orientation import orient
from panelforge.formats.tables.text import check_file, read_lines


@dataclass(frozen=True)
class InOrder:
    """Classes that go to the samples by position, as in a CLS file or a list."""

    name: str
    classes: list[str]


def read_labels(source: Any, reading: Reading) -> Sheet | InOrder | None:
    if source is None:
        return None
    if isinstance(source, os.PathLike):
        path = Path(source)
        if ending(path) != ".cls":
            return open_sheet(path, path.name, "obs", reading)
        check_file(path, reading)
        return InOrder(path.name, read_cls(path.name, read_lines(path, reading), reading))
    if isinstance(source, pd.DataFrame) or hasattr(source, "obs_names"):
        return open_sheet(source, "the labels", "obs", reading)
    if isinstance(source, pd.Series | Mapping):
        series = pd.Series(source)
        unnamed = series.index.equals(pd.RangeIndex(len(series))) and series.index.name is None
        if not unnamed:
            frame = series.rename_axis("sample").to_frame(_name_outcome(reading))
            return Sheet.of_frame("the labels", frame)
    if np.ndim(source) != 1:
        raise InputError("The labels must be one class per sample, or the name of a column.")
    return InOrder("The list of labels", as_text(source))


def _name_outcome(reading: Reading) -> str:
    """The column that labels given on their own are to fill."""
    options = reading.options
    if options.time:
        raise InputError("A time to an event has two columns: give a sheet or a DataFrame.")
    if not options.value:
        reading.options = options.replace(label=options.label or "label")
    return options.value or options.label or "label"


def describe_samples(
    matrix: Matrix, described: Sheet | InOrder | None, reading: Reading
) -> list[tuple[str, int]]:
    """Turn the matrix so that samples are rows, and give them the sheet's columns."""
    columns: dict[str, list[str]] = {}
    named = (0, 0)
    if isinstance(described, Sheet):
        axes = (matrix.rows, matrix.columns)
        keys = [all_spellings(axis.ids) for axis in axes[: 2 - matrix.oriented]]
        columns = described.columns(
            lambda cell: bool(cell) and any(loosely(cell) in own for own in keys), reading
        )
        if not matrix.oriented:
            rows, others = (
                best_match(axis.ids, described.name, columns, reading, own)
                for axis, own in zip(axes, keys, strict=True)
            )
            named = (len(rows.names), len(others.names))
    elif described is not None:
        count = len(described.classes)
        named = (count * (count == len(matrix.rows)), count * (count == len(matrix.columns)))
    orient(matrix, named, reading)
    bookkeeping.drop_annotation_columns(matrix, reading)
    checks.separate_measurements(matrix, set(map(fold, columns)), reading)
    checks.check_sample_ids(matrix.name, matrix.rows, reading)
    flow = [("in the matrix", len(matrix.rows))]

    if isinstance(described, Sheet):
        join(matrix, described.name, columns, reading)
        checks.drop_sheet_copies(matrix, reading)
        flow.append(("in the sample sheet", len(matrix.rows)))
        own = {
            title: matrix.rows.details[title] for title in columns if title in matrix.rows.details
        }
        if offered := selection.candidate_labels(Axis(matrix.rows.ids, own), reading):
            # The sheet outranks what an instrument recorded, such as the slide.
            plain = len(offered) == 1 and not matrix.free_form and fold(offered[0]) != "event"
            matrix.label = offered[0] if plain else None
    elif described is not None:
        if len(described.classes) != len(matrix.rows):
            raise InputError(
                f"{described.name} has {len(described.classes)} labels, but {matrix.name} has "
                f"{len(matrix.rows)} samples. They are matched by position, so they must agree."
            )
        matrix.rows.details[_name_outcome(reading)] = described.classes
    return flow
