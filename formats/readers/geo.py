"""GEO's series matrix and DataSet (GDS) SOFT files."""

import re
from collections import defaultdict
from collections.abc import Iterator

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Matrix, Reading
from panelforge.formats.names import clean
from panelforge.formats.tables.layout import Layout, trimmed
from panelforge.formats.tables.table import read_body
from panelforge.formats.tables.text import Line, Record, cells_of, peek, split_records, until

_SAMPLE_FIELDS = re.compile(r"!Sample_(title|source_name_ch1|description|platform_id)")
_CHARACTERISTICS = re.compile(r"!Sample_characteristics_ch(\d)")


def _read_values(name: str, lines: Iterator[Line], end: str, reading: Reading) -> Matrix:
    head, records = peek(split_records(name, until(name, lines, end)))
    if len(head) < 2:
        raise InputError(
            f"{name} has an empty table, as RNA-seq series do. Their values are in the "
            "supplementary files on the series' GEO page: read one of those as the matrix, "
            "with this file as the sample sheet."
        )
    header = trimmed(cells_of(next(records)))
    numeric = [at for at in range(1, len(header)) if header[at].upper().startswith("GSM")]
    numeric = numeric or list(range(1, len(header)))
    text = sorted(set(range(len(header))) - set(numeric))
    return read_body(name, records, Layout(header, numeric, text, id_column=0), reading)


def read_series_samples(name: str, lines: Iterator[Line]) -> dict[str, list[str]]:
    """The samples' descriptions. Characteristics go by key, since their lines do not line up."""
    records: Iterator[Record] = split_records(
        name,
        (
            line
            for line in until(name, lines, "!series_matrix_table_begin")
            if line[1].lstrip('"').startswith("!Sample_")
        ),
    )
    found: dict[str, dict[int, str]] = defaultdict(dict)
    spelling: dict[str, str] = {}
    for line, record in enumerate(records, 1):
        field, *cells = cells_of(record)
        channel = _CHARACTERISTICS.fullmatch(field)
        if not (channel or _SAMPLE_FIELDS.fullmatch(field) or field == "!Sample_geo_accession"):
            continue
        for sample, cell in enumerate(cells):
            key, value = field.removeprefix("!Sample_"), cell
            if channel and ":" in cell:
                key, value = map(clean, cell.split(":", 1))
                key += "" if channel[1] == "1" else f" (channel {channel[1]})"
            if value:
                column = found[spelling.setdefault(key.casefold(), key)]
                column[sample] = f"{column[sample]}; {value}" if sample in column else value
        limits.check(name, max(line, len(found)) * len(cells), limits.TEXT_CELLS, "cells of text")
    if "geo_accession" not in found:
        raise InputError(f"{name} has no line !Sample_geo_accession.")
    samples = range(max(found["geo_accession"]) + 1)
    return {key: [cells.get(sample, "") for sample in samples] for key, cells in found.items()}


def read_series_matrix(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    details = read_series_samples(name, lines)
    matrix = _read_values(name, lines, "!series_matrix_table_end", reading)
    position = {sample: at for at, sample in enumerate(details.pop("geo_accession"))}
    for sample in matrix.columns.ids:
        if sample not in position:
            raise InputError(f"{name}: {sample} is in the table but not in !Sample_geo_accession.")
    for key, cells in details.items():
        matrix.columns.details[key] = [cells[position[sample]] for sample in matrix.columns.ids]
    return matrix.with_samples_in_columns()


def read_soft(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    """A curated DataSet. Each type of subset, such as `disease state`, becomes a column."""
    subsets: list[dict[str, str]] = []
    for _, text in until(name, lines, "!dataset_table_begin"):
        key, _, value = (clean(part) for part in text.partition("="))
        if key.upper() in ("^SERIES", "^SAMPLE", "^PLATFORM"):
            raise InputError(
                f"{name} is a SOFT file of a series, sample or platform, not of a DataSet (GDS). "
                "Download the series matrix file from the same GEO page."
            )
        if key.upper() == "^SUBSET":
            subsets.append({})
        elif subsets and key.startswith("!subset_"):
            subsets[-1][key.removeprefix("!subset_")] = value
    matrix = _read_values(name, lines, "!dataset_table_end", reading)
    position = {sample: at for at, sample in enumerate(matrix.columns.ids)}
    for subset in subsets:
        blank = [""] * len(matrix.columns)
        column = matrix.columns.details.setdefault(subset.get("type", "subset"), blank)
        for sample in map(clean, subset.get("sample_id", "").split(",")):
            if (at := position.get(sample)) is not None:
                column[at] = "; ".join(filter(None, [column[at], subset.get("description")]))
    return matrix.with_samples_in_columns()
