"""Tables between marker lines: Metabolomics Workbench's mwTab and NanoString's RCC."""

import re
from collections.abc import Iterator
from itertools import chain

from panelforge.core.errors import InputError
from panelforge.formats.matrix import Matrix, Reading
from panelforge.formats.names import clean, fold
from panelforge.formats.readers.vendors import Vendor
from panelforge.formats.readers.wide import find_wide, finish, read_wide
from panelforge.formats.tables.layout import Layout, trimmed
from panelforge.formats.tables.table import read_body
from panelforge.formats.tables.text import Line, cells_of, peek, split_records, until

_WORKBENCH = Vendor(maker="Metabolomics Workbench", kind="intensities", zero_is_missing=True)
_DATA = r"(ms|nmr)_(metabolite|binned)_data_"


def read_mwtab(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    subjects, factors = {}, {}
    for _, text in until(name, lines, _DATA + "start", "MS_METABOLITE_DATA_START"):
        key, *cells = map(clean, text.split("\t"))
        if key == "SUBJECT_SAMPLE_FACTORS" and len(cells) >= 3:
            subjects[cells[1]], factors[cells[1]] = cells[0].strip("-"), cells[2]
    table = until(name, lines, _DATA + "end", "MS_METABOLITE_DATA_END")
    head, records = peek(split_records(name, table))
    if not head:
        raise InputError(f"{name} has an empty table. Its values are in the study's results file.")
    header = trimmed(cells_of(next(records)))
    if len(head) > 1 and fold(cells_of(head[1])[0]) == "factors":
        factors |= zip(header[1:], cells_of(next(records))[1:], strict=False)
    matrix = read_body(name, records, Layout(header, list(range(1, len(header))), [0], 0), reading)

    details = matrix.columns.details
    pairs = [
        {clean(key): clean(value) for key, _, value in (p.partition(":") for p in text.split("|"))}
        for text in (factors.get(sample, "") for sample in header[1:])
    ]
    columns = {key: [own.get(key, "") for own in pairs] for key in chain(*pairs) if key}
    varying = [cells for cells in columns.values() if len(set(cells)) > 1]
    if varying:
        details["Factors"] = [" | ".join(cells) for cells in zip(*varying, strict=True)]
        matrix.label = "Factors" if len(varying) == 1 else None
    details |= columns
    if any(subjects.values()):
        details["subject"] = [subjects.get(sample, "") for sample in header[1:]]
    return finish(matrix, _WORKBENCH, reading).with_samples_in_columns()


def read_rcc(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    """One lane. Its sample is left for the file's name to name."""
    attributes, section = {}, ""
    for _, text in until(name, lines, "<code_summary>", "<Code_Summary>"):
        if opened := re.match(r"<(\w+)>", text):
            section = opened[1]
        elif (key := (section, text.partition(",")[0])) == ("Sample_Attributes", "ID"):
            attributes["sample ID"] = [clean(text.partition(",")[2].rstrip(","))]
        elif key == ("Lane_Attributes", "CartridgeID"):
            attributes["cartridge"] = [clean(text.partition(",")[2].rstrip(","))]
    head, records = peek(
        split_records(name, until(name, lines, "</code_summary>", "</Code_Summary>"))
    )
    header = cells_of(head[0]) if head else []
    vendor = find_wide(header, list(map(fold, header)))
    if vendor is None:
        raise InputError(
            f"{name}: <Code_Summary> should start with CodeClass,Name,Accession,Count."
        )
    matrix = read_wide(name, records, vendor, reading)
    if any(
        re.fullmatch(r"Endogenous\ds", kind) for kind in matrix.columns.details.get("CodeClass", ())
    ):
        raise InputError(
            f"{name} holds a PlexSet lane of several samples. Export them from nSolver."
        )
    matrix.rows.details |= attributes
    return matrix
