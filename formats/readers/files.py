"""Which reader a matrix file needs: by its ending if it is binary, else by its first lines."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from panelforge.core.errors import InputError
from panelforge.formats.matrix import Axis, Matrix, Reading
from panelforge.formats.names import file_stem, fold
from panelforge.formats.readers.arff import read_arff
from panelforge.formats.readers.frames import from_frame, read_h5ad, read_parquet
from panelforge.formats.readers.genepattern import read_gct, read_res
from panelforge.formats.readers.geo import read_series_matrix, read_soft
from panelforge.formats.readers.maxquant import is_maxquant, read_maxquant
from panelforge.formats.readers.spectra import is_point, on_one_grid, read_mzml, read_text_spectrum
from panelforge.formats.tables.table import read_table
from panelforge.formats.tables.text import Line, Record, cells_of, peek, read_lines, split_records
from panelforge.formats.tables.workbook import read_workbook

WORKBOOKS = (".xlsx", ".xlsm")
_CONVERT = {
    ".xls": "Save it as .xlsx or .csv.",
    ".ods": "Save it as .xlsx or .csv.",
    ".rds": "Write it out from R with write.csv.",
    ".rdata": "Write it out from R with write.csv.",
    ".cel": "Summarise the CEL files to a matrix first, with RMA for example.",
    ".gctx": "Convert it to .gct.",
    ".mzxml": "Convert it to mzML.",
    ".mtx": "Save the matrix and its names together as .h5ad.",
}
_READERS = (
    (re.compile(r"#1\.[23]\W*$"), read_gct),
    (re.compile(r"!(series|sample)_", re.IGNORECASE), read_series_matrix),
    (re.compile(r"\^(database|dataset|series|sample|platform)\b", re.IGNORECASE), read_soft),
    (re.compile(r"%|@relation", re.IGNORECASE), read_arff),
)


def ending(path: Path) -> str:
    """The file's type, under any compression."""
    return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name.lower())).suffix


def refuse_foreign(path: Path) -> None:
    if remedy := _CONVERT.get(ending(path)):
        raise InputError(f"{path.name} is in a format that panelforge does not read. {remedy}")


def read_matrix_file(path: Path, reading: Reading) -> Matrix:
    refuse_foreign(path)
    kind = ending(path)
    if kind == ".h5ad":
        return read_h5ad(path, reading)
    if kind in (".parquet", ".pq"):
        return from_frame(path.name, read_parquet(path), reading)
    if kind in WORKBOOKS:
        return _read_records(path.name, read_workbook(path, "worksheet", reading), reading)
    if kind == ".mzml":
        spectra = read_mzml(path)
        names = [spectrum.name.removeprefix(f"{path.name} ") for spectrum in spectra]
        rows = Axis(names if len(names) > 1 else [file_stem(path.name)])
        return on_one_grid(path.name, spectra, rows, reading)
    return _read_text(path.name, read_lines(path, reading), reading)


def _read_text(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    head, lines = peek(lines)
    first = head[0][1][:200].lstrip('" ') if head else ""
    for signature, reader in _READERS:
        if signature.match(first):
            return reader(name, lines, reading)
    if fold(first).startswith("description accession") and any(
        fold(text).isdecimal() for _, text in head[1:3]
    ):
        return read_res(name, lines, reading)
    if (reading.grid is not None or reading.options.spectra) and holds_points(head):
        spectrum = read_text_spectrum(name, lines, reading)
        return on_one_grid(name, [spectrum], Axis([file_stem(name)]), reading)
    return _read_records(name, split_records(name, lines), reading)


def holds_points(head: list[Line]) -> bool:
    """Whether the first lines end in pairs of numbers."""
    last = [text for _, text in head[-5:]]
    return sum(map(is_point, last)) * 2 > len(last)


def _read_records(name: str, records: Iterator[Record], reading: Reading) -> Matrix:
    head, records = peek(records)
    for at, (_, text) in enumerate(head):
        if "protein ids" in text[:200].lower() and is_maxquant(cells_of(head[at])):
            return read_maxquant(name, islice(records, at, None), reading)
    matrix = read_table(name, records, reading)
    if len(matrix.columns) == 1 and fold(matrix.columns.ids[0]) in ("", "intensity", "count"):
        matrix.columns.ids = [file_stem(name)]
        return matrix.with_samples_in_columns()
    return matrix
