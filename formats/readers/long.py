"""A table with a row per sample and feature, pivoted to a matrix."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from panelforge.core.errors import InputError, listing
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Matrix, Reading, Values, option
from panelforge.formats.names import as_text, distinct, find_column, fold, titled
from panelforge.formats.readers.vendors import ANY_LONG, LONG, Long
from panelforge.formats.readers.wide import finish, header_and_body
from panelforge.formats.spec import Kind
from panelforge.formats.tables.numbers import NumberReader, looks_numeric
from panelforge.formats.tables.table import in_blocks
from panelforge.formats.tables.text import Record

_MOST_COLUMNS = 20  # of a table that only its titles show to be long
_KINDS: Mapping[str, Kind] = {
    "tpm|[fr]pkm": "tpm",
    "(.* )?counts?|numreads": "counts",
    "c[tq]( .*)?": "ct",
    "npx": "logged",
    "beta": "beta",
    "intensity|(peak )?area": "intensities",
}


@dataclass(frozen=True)
class _Coded:
    """A column of text, as each row's position among the distinct cells."""

    codes: NDArray[np.intp]
    cells: list[str]

    @classmethod
    def of(cls, column: Any) -> "_Coded":
        encoded = _encoded(column)
        position: dict[str, int] = {}
        texts = [*as_text(encoded.dictionary.to_pylist()), ""]
        merged = np.array([position.setdefault(text, len(position)) for text in texts])
        return cls(merged[encoded.indices.fill_null(len(texts) - 1).to_numpy()], list(position))


def _encoded(column: Any) -> Any:
    return pc.dictionary_encode(column).unify_dictionaries().combine_chunks()


def _three(titles: Sequence[str], vendor: Long) -> list[int]:
    """The sample's, the feature's and the value's column, or fewer if one is not there."""
    return [
        at
        for patterns in (vendor.sample, vendor.feature, vendor.value)
        for at in [at for pattern in patterns for at in titled(titles, pattern)][:1]
    ]


def find_long(
    titles: Sequence[str], body: Sequence[Sequence[str]], reading: Reading
) -> Long | None:
    """The entry that fits a folded header, over the rows in `body`."""
    vendor = next((vendor for vendor in LONG if len(_three(titles, vendor)) == 3), None)
    named = list(map(fold, reading.options.long))
    if named and set(named) <= set(titles):
        sample, feature, value = ((re.escape(title),) for title in named)
        same = vendor and _three(titles, vendor)[2] == titles.index(named[2])
        vendor = vendor or ANY_LONG
        kind = vendor.kind if same else None
        return replace(vendor, sample=sample, feature=feature, value=value, name="", kind=kind)
    if vendor is None and len(titles) <= _MOST_COLUMNS and len(_three(titles, ANY_LONG)) == 3:
        vendor = ANY_LONG
    if vendor is ANY_LONG or (vendor and vendor.kind == "ct"):
        # These titles are common words, which a table with a row per sample may have too.
        keys = [[row[at] for row in body if at < len(row)] for at in _three(titles, vendor)[:2]]
        samples, features = (len(set(cells)) for cells in keys)
        unordered = len(titles) <= 4 and not any(map(looks_numeric, keys[1]))
        if samples == len(keys[0]) and features > 1 and not unordered:
            return None
    return vendor


def require_long_columns(name: str, header: Sequence[str], reading: Reading) -> None:
    for wanted in () if reading.second else reading.options.long:
        find_column(wanted, header, option("long"), name)


def needed_columns(header: Sequence[str], vendor: Long, reading: Reading) -> list[int]:
    titles = list(map(fold, header))
    wanted = "|".join([vendor.details, vendor.name, *vendor.controls, *vendor.levels])
    asked = [at for at, title in enumerate(titles) if title in reading.requested]
    return sorted(
        {*_three(titles, vendor), *asked, *(at for at in titled(titles, wanted) if titles[at])}
    )


def read_long(name: str, records: Iterator[Record], vendor: Long, reading: Reading) -> Matrix:
    """`records` start at the header."""
    header, _, records = header_and_body(records)
    chunks: dict[int, list[Any]] = {at: [] for at in needed_columns(header, vendor, reading)}
    rows = 0
    for block, cells in in_blocks(name, records, len(header), reading):
        rows += len(block)
        limits.check(name, rows * len(chunks), limits.CELLS, "cells in the columns that are read")
        starts = np.arange(len(block)) * len(header)
        for at, column in chunks.items():
            column.append(pc.dictionary_encode(cells.take(starts + at)))
    if not rows:
        raise InputError(f"{name} has a header but no rows of values.")
    columns = [pa.chunked_array(column) for column in chunks.values()]
    return pivot(name, pa.table(columns, [header[at] for at in chunks]), vendor, reading)


def pivot(name: str, table: Any, vendor: Long, reading: Reading) -> Matrix:
    """`table` is an Arrow table of the needed columns."""
    header = distinct(table.column_names)
    titles = list(map(fold, header))
    at_sample, at_feature, at_value = _three(titles, vendor)
    samples, features = _Coded.of(table[at_sample]), _Coded.of(table[at_feature])

    def numbers(at: int) -> Values:
        if pa.types.is_floating(table[at].type) or pa.types.is_integer(table[at].type):
            return np.asarray(table[at].to_numpy(), dtype=np.float64)
        column = _encoded(table[at])
        codes = column.indices.fill_null(len(column.dictionary)).to_numpy()

        def place(code: int) -> str:
            row = np.argmax(codes == code)
            who, what = samples.cells[samples.codes[row]], features.cells[features.codes[row]]
            return f"{name}: the {header[at]} of {what} in {who}"

        cells = pa.array(as_text(column.dictionary.to_pylist()), pa.string())
        read = NumberReader(name, reading, vendor.missing).read(cells, place)
        return np.asarray(np.append(read, np.nan)[codes])

    kept = _real_rows(name, table, vendor, (samples, features), reading)
    values = numbers(at_value)[kept]
    for pattern, level in vendor.levels.items():
        for at in titled(titles, pattern):
            if (doubtful := numbers(at)[kept] > level).any():
                values[doubtful] = np.nan
                reading.note(
                    f"{name}: left out {doubtful.sum():,} rows with {header[at]} over {level}."
                )
    if vendor.zero_is_missing:
        values[values == 0] = np.nan
    (rows, row_of, first_rows), (columns, column_of, first_columns) = (
        _axis(coded, kept) for coded in (samples, features)
    )
    limits.check_shape(name, len(rows), len(columns))
    for at in sorted(set(range(len(header))) - {at_sample, at_feature, at_value}):
        if any(re.fullmatch(pattern, titles[at]) for pattern in vendor.levels):
            continue
        coded = _Coded.of(table[at])
        codes = coded.codes[kept]
        sides = [(rows, row_of, first_rows), (columns, column_of, first_columns)]
        for axis, position, first in sides[:: -1 if titles[at] == vendor.name else 1]:
            if (codes[first][position] == codes).all():
                axis.details[header[at]] = [coded.cells[code] for code in codes[first]]
                break
    for title in [title for title in columns.details if fold(title) == vendor.name]:
        columns.details[header[at_feature]], columns.ids = columns.ids, columns.details.pop(title)

    kinds = (kind for title, kind in _KINDS.items() if re.fullmatch(title, titles[at_value]))
    vendor = replace(vendor, kind=vendor.kind or next(kinds, None))
    matrix = Matrix(name, np.full((len(rows), len(columns)), np.nan), rows, columns, oriented=True)
    _fill(matrix, row_of, column_of, values, reading, replicates=vendor.kind == "ct")
    reading.note(
        f"{name} has a row for each sample ({header[at_sample]}) and feature "
        f"({header[at_feature]}); read its {header[at_value]} column."
    )
    return finish(matrix, vendor, reading)


def _real_rows(
    name: str, table: Any, vendor: Long, keys: tuple[_Coded, _Coded], reading: Reading
) -> NDArray[np.bool_]:
    titles = list(map(fold, table.column_names))
    kept = np.ones(len(table), dtype=bool)
    for pattern, marks in vendor.controls.items():
        for at in titled(titles, pattern):
            coded = _Coded.of(table[at])
            kept &= np.array([not re.fullmatch(marks, cell) for cell in coded.cells])[coded.codes]
    kept &= np.array(list(map(bool, keys[1].cells)))[keys[1].codes]
    if not kept.any():
        raise InputError(f"{name} holds nothing but controls.")
    for coded, what in zip(keys, ("samples", "features"), strict=True):
        gone = np.setdiff1d(coded.codes[~kept], coded.codes[kept])
        if names := [coded.cells[code] for code in gone if coded.cells[code]]:
            reading.note(f"{name}: set aside {len(names):,} control {what}: {listing(names)}.")
    return kept


def _axis(
    coded: _Coded, kept: NDArray[np.bool_]
) -> tuple[Axis, NDArray[np.intp], NDArray[np.intp]]:
    """The ids that the kept rows have, each row's position among them, and each one's first row."""
    used, first, position = np.unique(coded.codes[kept], return_index=True, return_inverse=True)
    return Axis([coded.cells[code] for code in used]), position, first


def _fill(
    matrix: Matrix,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    values: Values,
    reading: Reading,
    *,
    replicates: bool,
) -> None:
    """A cell may be given twice alike, as a protein is for each of its peptides."""
    seen = ~np.isnan(values)
    if replicates:
        seen &= values < limits.LAST_CYCLE
    cells, values = rows[seen] * len(matrix.columns) + columns[seen], values[seen]
    flat = matrix.values.ravel()
    flat[cells] = values
    differing = np.flatnonzero(flat[cells] != values)
    if len(differing) and replicates:
        flat[cells] = np.bincount(cells, values)[cells] / np.bincount(cells)[cells]
        reading.note(f"{matrix.name}: took the mean of the replicate wells that were detected.")
    elif len(differing):
        cell = cells[differing[0]]
        row, column = divmod(cell, len(matrix.columns))
        raise InputError(
            f"{matrix.name} gives {matrix.columns.ids[column]} in {matrix.rows.ids[row]} two "
            f"values, {values[differing[0]]:g} and {flat[cell]:g}. Give each run of a sample its "
            f"own name, or name the three columns with {option('long')}."
        )
