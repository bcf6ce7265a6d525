"""Which reader a matrix file needs: by its ending if it is binary, else by its first lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Matrix, Reading, option
from panelforge.formats.names import as_text, clean, file_stem, fold
from panelforge.formats.readers import long
from panelforge.formats.readers.affinity import is_olink_wide, read_adat, read_olink_wide
from panelforge.formats.readers.arff import read_arff
from panelforge.formats.readers.frames import from_frame, read_h5ad, read_parquet
from panelforge.formats.readers.genepattern import read_gct, read_res
from panelforge.formats.readers.geo import read_series_matrix, read_soft
from panelforge.formats.readers.rdata import R_FILES, read_r_table
from panelforge.formats.readers.sections import read_mwtab, read_rcc
from panelforge.formats.readers.spectra import is_point, on_one_grid, read_mzml, read_text_spectrum
from panelforge.formats.readers.vendors import SAMPLE_FILES, Long
from panelforge.formats.readers.wide import find_wide, read_wide
from panelforge.formats.tables.numbers import looks_numeric
from panelforge.formats.tables.table import read_table
from panelforge.formats.tables.text import (
    GAP,
    Line,
    Record,
    cells_of,
    peek,
    read_lines,
    record_of,
    refusing,
    split_records,
)
from panelforge.formats.tables.workbook import read_workbook

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
_CONVERT = {
    ".xls": "Save it as .xlsx or .csv.",
    ".ods": "Save it as .xlsx or .csv.",
    ".gctx": "Convert it to .gct.",
    ".mzxml": "Convert it to mzML.",
    ".mtx": "Save the matrix and its names together as .h5ad.",
    ".idat": "Compute beta values from the IDAT files first, with minfi or SeSAMe for example.",
}
_READERS = (
    (re.compile(r"#1\.[23]\W*$"), read_gct),
    (re.compile(r"!(series|sample)_", re.IGNORECASE), read_series_matrix),
    (re.compile(r"\^(database|dataset|series|sample|platform)\b", re.IGNORECASE), read_soft),
    (re.compile(r"%|@relation", re.IGNORECASE), read_arff),
    (re.compile(r"!Checksum|\^HEADER"), read_adat),
    (re.compile(r"#METABOLOMICS WORKBENCH"), read_mwtab),
    (re.compile(r"<Header>"), read_rcc),
)
_STAR_HEADER = ("gene_id", "unstranded", "stranded_first", "stranded_second")
_HEADER_ROWS, _HEADER_CELLS = 60, 150  # how far down and across a vendor's titles are sought


def ending(path: Path) -> str:
    """The file's type, under any compression."""
    return Path(uncompressed(path).lower()).suffix


def uncompressed(path: Path) -> str:
    return re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", path.name)


def sample_in_name(path: Path) -> str:
    """The sample that a file is named for; "" for a name like quant.sf."""
    found = (re.fullmatch(pattern, uncompressed(path), re.IGNORECASE) for pattern in SAMPLE_FILES)
    return next((match[1] for match in found if match), file_stem(path.name))


def refuse_foreign(path: Path) -> None:
    if remedy := _CONVERT.get(ending(path)):
        raise InputError(f"{path.name} is in a format that panelforge does not read. {remedy}")


def read_matrix_file(path: Path, reading: Reading) -> Matrix:
    refuse_foreign(path)
    matrix = _read_by_ending(path, reading)
    if matrix.oriented and matrix.rows.ids == [""]:
        matrix.rows.ids = [clean(sample_in_name(path) or path.resolve().parent.name)]
    return matrix


def _read_by_ending(path: Path, reading: Reading) -> Matrix:
    kind = ending(path)
    if kind == ".h5ad":
        return read_h5ad(path, reading)
    if kind in PARQUET:
        return _read_parquet(path, reading)
    if kind == ".cel":
        from panelforge.formats.affymetrix.arrays import open_arrays

        return open_arrays(path.name, [path], Axis([""]), reading.options.cdf, reading)
    if kind in R_FILES:
        return read_frame(path.name, read_r_table(path, reading, numeric=True), reading)
    if kind in WORKBOOKS:
        return _read_records(path.name, read_workbook(path, "worksheet", reading), reading)
    if kind == ".mzml":
        spectra = read_mzml(path)
        names = [spectrum.name.removeprefix(f"{path.name} ") for spectrum in spectra]
        rows = Axis(names if len(names) > 1 else [file_stem(path.name)])
        return on_one_grid(path.name, spectra, rows, reading)
    return _read_text(path.name, read_lines(path, reading, limits.LONG_LINES), reading)


def _read_parquet(path: Path, reading: Reading) -> Matrix:
    from pyarrow.parquet import ParquetFile

    with refusing(path.name, "Parquet"), ParquetFile(path) as file:
        header = file.schema_arrow.names
        first = next(file.iter_batches(100), None) if len(header) <= _HEADER_CELLS else None
        vendor = first and _long_layout(first.to_pandas(ignore_metadata=True), reading)
        if vendor:
            needed = [header[at] for at in long.needed_columns(header, vendor, reading)]
            limits.check(path.name, file.metadata.num_rows * len(needed), limits.CELLS, "cells")
            return long.pivot(path.name, file.read(needed), vendor, reading)
    return read_frame(path.name, read_parquet(path), reading)


def _long_layout(frame: pd.DataFrame, reading: Reading) -> Long | None:
    corner = frame.iloc[:100, :_HEADER_CELLS]
    body = [as_text(row) for row in corner.to_numpy(dtype=object)]
    return long.find_long(list(map(fold, as_text(corner.columns))), body, reading)


def read_frame(name: str, frame: pd.DataFrame, reading: Reading) -> Matrix:
    """A table in memory, which may be a vendor's as pandas read it."""
    named = any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
    flat = frame.reset_index() if named and frame.shape[1] < limits.SAMPLES else frame
    header = as_text(flat.columns)
    if len(flat) and (vendor := _long_layout(flat, reading)):
        needed = long.needed_columns(header, vendor, reading)
        columns = [flat.iloc[:, at] for at in needed]
        arrays = [pa.array(c if c.dtype.kind in "iuf" else as_text(c)) for c in columns]
        return long.pivot(name, pa.table(arrays, [header[at] for at in needed]), vendor, reading)
    long.require_long_columns(name, header, reading)
    if wide := find_wide(header, list(map(fold, header[:_HEADER_CELLS]))):
        indexed = not named and flat.index.dtype.kind != "i"
        rows = chain([[""] * indexed + header], map(as_text, flat.itertuples(indexed, None)))
        return read_wide(name, (record_of(*row) for row in enumerate(rows, 1)), wide, reading)
    return from_frame(name, frame, reading)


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
    records = split_records(name, lines)
    if re.match(r"N_unmapped(\W+\d+){3}\s*$", first):
        records = chain([record_of(0, _STAR_HEADER)], records)
    return _read_records(name, records, reading)


def holds_points(head: list[Line]) -> bool:
    """Whether the first lines end in pairs of numbers."""
    last = [text for _, text in head[-5:]]
    return sum(map(is_point, last)) * 2 > len(last)


def _read_records(name: str, records: Iterator[Record], reading: Reading) -> Matrix:
    head, records = peek(records)
    if is_olink_wide(head):
        return read_olink_wide(name, records, reading)
    for at, titles in _possible_headers(head):
        body = [text.split(GAP, len(titles)) for _, text in head[at + 1 : at + 100]]
        if vendor := long.find_long(titles, body, reading):
            return long.read_long(name, islice(records, at, None), vendor, reading)
        if wide := find_wide(head[at][1].split(GAP), titles):
            return read_wide(name, islice(records, at, None), wide, reading)
    long.require_long_columns(name, cells_of(head[0]) if head else [], reading)
    matrix = read_table(name, records, reading)
    if len(matrix.columns) == 1:
        _refuse_unnamed_long(matrix)
        if fold(matrix.columns.ids[0]) in ("", "intensity", "count"):
            matrix.columns.ids = [""]
            return matrix.with_samples_in_columns()
    return matrix


def _possible_headers(head: Sequence[Record]) -> Iterator[tuple[int, list[str]]]:
    """The first few rows that have words, with their first cells folded."""
    found = 0
    for at, (_, text) in enumerate(head[:_HEADER_ROWS]):
        cells = text.split(GAP, _HEADER_CELLS)[:_HEADER_CELLS]
        filled = list(filter(None, cells))
        words = sum(not looks_numeric(cell.strip()) for cell in filled)
        if len(filled) > 2 and words > 1 and (found := found + 1) <= 5:
            yield at, list(map(fold, cells))


def _refuse_unnamed_long(matrix: Matrix) -> None:
    """One column of numbers, under two of text that cross, is a long table."""
    rows = matrix.rows
    columns = [(rows.title, rows.ids), *rows.details.items()]
    keys = [(title, cells) for title, cells in columns if 5 < len(set(cells)) <= len(rows) // 4]
    if len(keys) >= 2 and len(set(zip(keys[0][1], keys[1][1], strict=True))) == len(rows):
        raise InputError(
            f"{matrix.name} has a row for each {keys[0][0]} and {keys[1][0]}. Name its sample, "
            f"feature and value columns, in that order, with {option('long')}."
        )
