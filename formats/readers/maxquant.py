"""MaxQuant's proteinGroups.txt."""

from collections.abc import Iterator

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats.matrix import Matrix, Reading
from panelforge.formats.names import fold
from panelforge.formats.tables.layout import Layout, filled_width
from panelforge.formats.tables.table import read_body
from panelforge.formats.tables.text import Record, cells_of

_QUANTITIES = ("LFQ intensity ", "Reporter intensity corrected ", "Intensity ", "iBAQ ")
_FLAGS = ("only identified by site", "reverse", "potential contaminant", "contaminant")
_KEPT = ("protein ids", "majority protein ids", "protein names", "gene names", *_FLAGS)


def _measuring(header: list[str]) -> tuple[str, list[int]]:
    for prefix in _QUANTITIES:
        found = [at for at, title in enumerate(header) if title.lower().startswith(prefix.lower())]
        if found:
            return prefix, found
    return "", []


def is_maxquant(header: list[str]) -> bool:
    return bool(_measuring(header)[1]) and not {*map(fold, header)}.isdisjoint(_KEPT[:2])


def read_maxquant(name: str, records: Iterator[Record], reading: Reading) -> Matrix:
    header = cells_of(next(records))
    header = header[: filled_width(header)]
    prefix, numeric = _measuring(header)
    text = [at for at, title in enumerate(header) if fold(title) in _KEPT]
    ids = min(text, key=lambda at: _KEPT.index(fold(header[at])))
    matrix = read_body(name, records, Layout(header, numeric, text, ids), reading)
    matrix.columns.ids = [title[len(prefix) :].strip() for title in matrix.columns.ids]
    reading.note(f"{name}: read MaxQuant's {prefix.strip()} columns, and no other numbers.")

    details = matrix.rows.details
    flags = [details.pop(title) for title in list(details) if fold(title) in _FLAGS]
    flagged = {at for column in flags for at, cell in enumerate(column) if cell == "+"}
    if len(flagged) == len(matrix.rows):
        raise InputError(f"{name}: every row is flagged as a decoy or a contaminant.")
    if flagged:
        reading.note(
            f"{name}: set aside {len(flagged)} rows flagged as reverse, contaminant or only "
            f"identified by site: {listing(matrix.rows.ids[at] for at in sorted(flagged))}."
        )
        matrix.keep_rows([at for at in range(len(matrix.rows)) if at not in flagged])
    if (zeros := matrix.values == 0).any():
        matrix.values[zeros] = np.nan
        reading.note(f"{name}: {zeros.sum():,} zeros mean not quantified, so they are missing.")
    matrix.kind = "intensities"
    return matrix.with_samples_in_columns()
