"""DataFrames, arrays and AnnData, in memory or from Parquet and h5ad files."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from panelforge.core.errors import InputError, suggestion
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Matrix, Reading, installing, option
from panelforge.formats.names import as_text, distinct
from panelforge.formats.tables.layout import choose_ids, is_described
from panelforge.formats.tables.numbers import MISSING, NON_DETECTS, NumberReader, looks_numeric
from panelforge.formats.tables.text import refusing


def details_of(frame: pd.DataFrame) -> dict[str, list[str]]:
    titles = distinct(as_text(frame.columns))
    return {title: as_text(frame.iloc[:, at]) for at, title in enumerate(titles)}


def from_frame(name: str, frame: pd.DataFrame, reading: Reading) -> Matrix:
    limits.check_shape(name, *frame.shape)
    if frame.empty:
        raise InputError(f"{name} is empty.")
    header, requested = as_text(frame.columns), reading.requested
    text: list[int] = []
    typed: list[int] = []
    written: list[int] = []
    for at, (title, kind) in enumerate(zip(header, frame.dtypes, strict=True)):
        if is_described(title, requested, reading):
            text.append(at)
        elif kind.kind in "iuf":
            typed.append(at)
        else:
            seen = [cell for cell in as_text(frame.iloc[:50, at]) if cell not in MISSING]
            numeric = kind.kind == "O" and sum(map(looks_numeric, seen)) * 2 > len(seen)
            numeric |= not seen and not NON_DETECTS.isdisjoint(frame.iloc[:50, at])
            (written if numeric and not isinstance(kind, pd.CategoricalDtype) else text).append(at)

    cells = {at: as_text(frame.iloc[:, at]) for at in {0, *text}}
    rows = Axis(as_text(frame.index), title=str(frame.index.name or ""))
    if frame.index.name is None and frame.index.dtype.kind == "i":
        at_ids = choose_ids(header, cells, text, reading) if text else None
        if at_ids in text:
            rows = Axis(cells[at_ids], title=header[at_ids])
            text.remove(at_ids)
    rows.details = details_of(frame.iloc[:, text])
    columns = sorted(typed + written)
    if not columns:
        raise InputError(f"{name} has no columns of measurements.")
    if written:
        frame = frame.copy(deep=False)
        flat = [cell for at in written for cell in as_text(frame.iloc[:, at])]
        count = len(frame)
        reader = NumberReader(name, reading)
        numbers = reader.read(
            pa.array(flat),
            lambda at: f"{name}: {rows.ids[at % count]} in {header[written[at // count]]}",
        )
        for at, column in zip(written, numbers.reshape(-1, count), strict=True):
            frame.isetitem(at, column)
    values = frame.iloc[:, columns].to_numpy(dtype=np.float64, na_value=np.nan)
    matrix = Matrix(name, values, rows, Axis([header[at] for at in columns]), free_form=True)
    matrix.kind = "ct" if written and reader.saw_non_detect else None
    return matrix


def from_array(array: Any) -> Matrix:
    """Named by position from 0, as NumPy counts."""
    with refusing("The array", "a table of numbers"):
        shape = np.shape(array)
        if len(shape) != 2 or 0 in shape:
            raise InputError(f"Give a table of samples by features, not one of shape {shape}.")
        limits.check_shape("The array", *shape)
        dense = array.toarray() if hasattr(array, "toarray") else array
        values = np.ma.filled(np.ma.asarray(dense, dtype=np.float64), np.nan)
    rows, columns = (Axis([str(at) for at in range(count)]) for count in shape)
    return Matrix("The array", np.asarray(values), rows, columns)


def from_anndata(name: str, data: Any, reading: Reading) -> Matrix:
    layer = reading.options.layer
    if layer is not None and layer not in data.layers:
        raise InputError(f"{name} has no layer {layer!r}. {suggestion(layer, data.layers)}")
    array = data.X if layer is None else data.layers[layer]
    if array is None:
        raise InputError(f"{name} has no X. Name a layer with {option('layer')}.")
    values = from_array(array.to_memory() if hasattr(array, "to_memory") else array).values
    rows = Axis(as_text(data.obs_names), details_of(data.obs))
    columns = Axis(as_text(data.var_names), details_of(data.var))
    return Matrix(name, values, rows, columns, oriented=True)


def read_h5ad(path: Path, reading: Reading) -> Matrix:
    try:
        import anndata
    except ImportError:
        raise InputError(f"To read {path.name}, {installing('h5ad')}") from None
    # Its warnings are about repeated names, which are reported later.
    with refusing(path.name, "h5ad"), warnings.catch_warnings(action="ignore"):
        data = anndata.read_h5ad(path, backed="r")
        try:
            limits.check_shape(path.name, *data.shape)
            return from_anndata(path.name, data, reading)
        finally:
            data.file.close()


def read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with refusing(path.name, "Parquet"), ParquetFile(path) as file:
        limits.check_shape(path.name, file.metadata.num_rows, file.metadata.num_columns)
        frame: pd.DataFrame = file.read(use_pandas_metadata=True).to_pandas()
    return frame
