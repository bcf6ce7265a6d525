"""Affinity proteomics with a row per sample: Olink's wide export and SomaScan's ADAT."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, takewhile

from panelforge.core.errors import InputError
from panelforge.formats.matrix import Axis, Matrix, Reading
from panelforge.formats.names import fold
from panelforge.formats.readers.vendors import (
    OLINK_CONTROL_ASSAY,
    OLINK_CONTROL_SAMPLE,
    OLINK_MISSING,
)
from panelforge.formats.readers.wide import set_aside
from panelforge.formats.tables.layout import Layout, filled_width
from panelforge.formats.tables.table import read_body
from panelforge.formats.tables.text import GAP, Line, Record, cells_of, peek, split_records

_OLINK_HEADS = re.compile(r"panel|assay|uniprot( id)?|olink ?id|unit|gene name")
_OLINK_FOOT = re.compile(
    r"((max|plate) ?)?lod|missing (data )?freq.*|normali[sz]ation|[ul]loq|lowest quantifiable level"
    r"|assay warning"
)
_SOMASCAN_CONTROLS = re.compile(r"(?i)hybridi[sz]ation.*|non-.*|spuriomer|deprecated")


def _title(record: Record) -> str:
    return fold(record[1].partition(GAP)[0])


def is_olink_wide(head: Sequence[Record]) -> bool:
    return {"assay", "olinkid"} <= {_title(record).replace(" ", "") for record in head[:12]}


def read_olink_wide(name: str, records: Iterator[Record], reading: Reading) -> Matrix:
    head, records = peek(records)
    heads = [at for at, record in enumerate(head[:12]) if _OLINK_HEADS.fullmatch(_title(record))]
    rows = {_title(head[at]).replace(" ", ""): cells_of(head[at]) for at in heads}
    header = rows.pop("assay")
    header = ["sample", *header[1 : filled_width(header)]]
    rows = {title: row + [""] * len(header) for title, row in rows.items()}
    coded = [at for at in range(1, len(header)) if rows["olinkid"][at].upper().startswith("OID")]
    assays = [at for at in coded if not re.fullmatch(OLINK_CONTROL_ASSAY, header[at])]
    # Deviations of the controls follow the assays, under the controls' own names.
    text = [0, *(at for at in range(len(header)) if fold(header[at]) in ("plate id", "qc warning"))]
    upper = {row[0]: [row[at] for at in assays] for row in rows.values()}
    body = takewhile(
        lambda record: not _OLINK_FOOT.fullmatch(_title(record)),
        islice(records, heads[-1] + 1, None),
    )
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
            titles = cells[: filled_width(cells)]
            break
        edge = edge or next(at for at, cell in enumerate(cells) if cell)
        reagents["".join(cells[edge : edge + 1])] = cells[edge + 1 :]
    if "SeqId" not in reagents or not 0 < len(titles) <= edge:
        raise InputError(f"{name} has no table with a SeqId row under ^TABLE_BEGIN.")
    ids = reagents.pop("SeqId")
    ids = ids[: filled_width(ids)]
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
