"""Affinity proteomics with a row per sample: Olink's wide export and SomaScan's ADAT."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, takewhile, zip_longest
from statistics import median_low

from panelforge.core.errors import InputError
from panelforge.formats.matrix import Axis, Matrix, Reading
from panelforge.formats.names import fold
from panelforge.formats.readers.vendors import (
    OLINK_CONTROL_ASSAY,
    OLINK_CONTROL_SAMPLE,
    OLINK_MISSING,
)
from panelforge.formats.readers.wide import set_aside
from panelforge.formats.tables.layout import Layout, filled_width, trimmed
from panelforge.formats.tables.numbers import looks_numeric
from panelforge.formats.tables.table import read_body
from panelforge.formats.tables.text import GAP, Line, Record, cells_of, peek, split_records

_OLINK_HEADS = re.compile(r"panel|assay|uniprot( id)?|olink ?id|unit|gene name")
_OLINK_FOOT = re.compile(
    r"((max|plate) ?)?lod|missing (data )?freq.*|normali[sz]ation|[ul]loq|lowest quantifiable level"
    r"|assay warning"
)
_OLINK_TEXT = ("plate id", "qc warning")
_OLINK_TOP, _MOST_OFFSET = 12, 10  # how far down and across the rows' titles are sought
_SOMASCAN_CONTROLS = re.compile(r"(?i)hybridi[sz]ation.*|non-.*|spuriomer|deprecated")


def _title(record: Record) -> str:
    return fold(record[1].partition(GAP)[0])


def _olink_column(head: Sequence[Record]) -> int | None:
    """The column that holds the titles of Olink's header rows."""
    corner = (text.split(GAP, _MOST_OFFSET)[:_MOST_OFFSET] for _, text in head[:_OLINK_TOP])
    for at, cells in enumerate(zip_longest(*corner, fillvalue="")):
        if {"assay", "olinkid"} <= {fold(cell).replace(" ", "") for cell in cells}:
            return at
    return None


def is_olink_wide(head: Sequence[Record]) -> bool:
    return _olink_column(head) is not None


def _offset(name: str, cause: str) -> InputError:
    return InputError(
        f"{name} is an Olink wide export whose columns are offset: {cause}. Put the rows' titles "
        "and the sample ids in column 1, and each assay's name, OlinkID and values in one column."
    )


def _check_alignment(
    name: str, header: list[str], coded: list[int], samples: Sequence[list[str]]
) -> None:
    """`coded` are the columns with an OlinkID. Read as they stand, values would be misnamed."""
    if not (coded and samples):
        return
    for at in (coded[0], coded[-1]):
        if at >= len(header) or fold(header[at]) in ("", *_OLINK_TEXT):
            raise _offset(name, f"column {at + 1} has an OlinkID but no assay's name")
    # One row of another width is a stray separator, which is named by its line.
    widths, before = list(map(filled_width, samples)), coded[0] - 1
    if (usual := median_low(widths)) > len(header):
        cause = f"the samples' rows end in column {usual}, and the Assay row in {len(header)}"
        raise _offset(name, cause)
    early = all(before < len(row) and looks_numeric(row[before]) for row in samples)
    if early and not header[before] and max(widths) < len(header):
        raise _offset(name, f"the values start before the first assay's column, {coded[0] + 1}")


def read_olink_wide(name: str, records: Iterator[Record], reading: Reading) -> Matrix:
    head, records = peek(records)
    if column := _olink_column(head):
        raise _offset(name, f"the titles Assay and OlinkID are in column {column + 1}")
    top = enumerate(head[:_OLINK_TOP])
    heads = [at for at, record in top if _OLINK_HEADS.fullmatch(_title(record))]
    rows = {_title(head[at]).replace(" ", ""): cells_of(head[at]) for at in heads}
    header = ["sample", *trimmed(rows.pop("assay"))[1:]]
    rows = {title: row + [""] * len(header) for title, row in rows.items()}
    coded = [at for at, cell in enumerate(rows["olinkid"]) if cell.upper().startswith("OID")]
    first, body = peek(
        takewhile(
            lambda record: not _OLINK_FOOT.fullmatch(_title(record)),
            islice(records, heads[-1] + 1, None),
        )
    )
    _check_alignment(name, header, coded, list(map(cells_of, first[:20])))
    assays = [at for at in coded if not re.fullmatch(OLINK_CONTROL_ASSAY, header[at])]
    # Deviations of the controls follow the assays, under the controls' own names.
    text = [0, *(at for at in range(len(header)) if fold(header[at]) in _OLINK_TEXT)]
    upper = {row[0]: [row[at] for at in assays] for row in rows.values()}
    layout = Layout(header, assays, text, 0, upper_rows=upper, missing=OLINK_MISSING)
    matrix = read_body(name, body, layout, reading)
    ids = enumerate(matrix.rows.ids)
    controls = {at for at, sample in ids if re.fullmatch(OLINK_CONTROL_SAMPLE, sample)}
    set_aside(matrix, controls, "control samples", reading)
    titles = {_title(record) for record in head[: heads[0]]}
    matrix.kind = "intensities" if "unit" in rows else "ct" if "ct data" in titles else "logged"
    matrix.oriented = True
    reading.note(
        f"{name}: read Olink's assays, and not its quality columns or limits of detection."
    )
    return matrix


def read_adat(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    """Under ^TABLE_BEGIN, rows that describe the reagents stand to the right of the samples'."""
    table = dropwhile(lambda line: not line[1].lstrip('"').startswith("^TABLE_BEGIN"), lines)
    records = split_records(name, islice(table, 1, None))
    reagents: dict[str, list[str]] = {}
    titles: list[str] = []
    edge = 0
    for record in islice(records, 200):
        cells = cells_of(record)
        if cells[0]:
            titles = trimmed(cells)
            break
        edge = edge or next(at for at, cell in enumerate(cells) if cell)
        reagents["".join(cells[edge : edge + 1])] = cells[edge + 1 :]
    if "SeqId" not in reagents or not 0 < len(titles) <= edge:
        raise InputError(f"{name} has no table with a SeqId row under ^TABLE_BEGIN.")
    ids = trimmed(reagents.pop("SeqId"))
    header = titles + [""] * (edge + 1 - len(titles)) + ids
    named = titles.index("SampleId") if "SampleId" in titles else None
    layout = Layout(header, list(range(edge + 1, len(header))), list(range(len(titles))), named)
    matrix = read_body(name, records, layout, reading)
    details = {title: (cells + [""] * len(ids))[: len(ids)] for title, cells in reagents.items()}
    matrix.columns = Axis(ids, details)
    types = enumerate(matrix.rows.details.get("SampleType", ()))
    standards = {at for at, kind in types if kind and kind.lower() != "sample"}
    set_aside(matrix, standards, "calibrators, buffers and QC samples", reading)
    matrix.transpose()
    types = enumerate(details.get("Type", ()))
    controls = {at for at, kind in types if _SOMASCAN_CONTROLS.fullmatch(kind)}
    set_aside(matrix, controls, "control reagents", reading)
    matrix.kind = "intensities"
    return matrix.with_samples_in_columns()
