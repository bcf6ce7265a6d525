"""GenePattern's GCT, RES and CLS files."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats import limits
from panelforge.formats.matrix import Matrix, Reading, option
from panelforge.formats.names import clean, distinct
from panelforge.formats.tables.layout import Layout, trimmed
from panelforge.formats.tables.table import read_body
from panelforge.formats.tables.text import GAP, Line, Record, cells_of, peek, split_records

PRESENT_CALLS = "present calls (%)"


def _next_cells(name: str, records: Iterator[Record], what: str) -> list[str]:
    record = next(records, None)
    if record is None:
        raise InputError(f"{name} ends before {what}.")
    return trimmed(cells_of(record))


def _counts(name: str, cells: list[str], least: int, what: str) -> list[int]:
    words = " ".join(cells).split()
    if len(words) < least or not all(word.isdecimal() and len(word) < 15 for word in words):
        raise InputError(f"{name} should give {what}, but has {' '.join(words)[:60]!r} there.")
    return [int(word) for word in words]


def _check_count(name: str, declared: int, found: int, what: str) -> None:
    if declared != found:
        raise InputError(
            f"{name} says that it has {declared:,} {what}, but has {found:,}. "
            "If the file is complete, correct the count at its top."
        )


def read_gct(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    records = split_records(name, lines)
    version = "".join(_next_cells(name, records, "its version"))
    sizes = _next_cells(name, records, "its size")
    if version.startswith("#1.2"):
        features, samples = _counts(name, sizes, 2, "its rows and columns on line 2")[:2]
        text_columns, text_rows = 1, 0
    else:
        features, samples, text_columns, text_rows = _counts(name, sizes, 4, "four sizes")[:4]
    limits.check_shape(name, features, samples)
    header = _next_cells(name, records, "its header")
    first = 1 + text_columns
    _check_count(name, samples, len(header) - first, "samples")
    layout = Layout(header, list(range(first, len(header))), list(range(first)), id_column=0)
    upper = [cells_of(record) + [""] * len(header) for record in islice(records, text_rows)]
    for title, row in zip(distinct(row[0] for row in upper), upper, strict=True):
        layout.upper_rows[title] = ["" if row[at] == "-666" else row[at] for at in layout.numeric]
    matrix = read_body(name, records, layout, reading)
    _check_count(name, features, len(matrix.rows), "rows")
    return matrix.with_samples_in_columns()


def read_res(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    records = split_records(name, lines)
    header = _next_cells(name, records, "its header")
    header += [""] * (len(header) % 2)
    # The line of scan descriptions may be blank, and is then not among the records.
    head, records = peek(records)
    if head and not "".join(cells_of(head[0])).isdecimal():
        next(records)
    features = _counts(name, _next_cells(name, records, "its size"), 1, "its rows on line 3")[0]
    numeric, calls = list(range(2, len(header), 2)), list(range(3, len(header), 2))
    limits.check_shape(name, features, len(numeric))
    if any(header[at] for at in calls):
        raise InputError(f"{name}: a RES header has an empty cell after each sample's name.")
    present = np.zeros(len(calls))

    def counting_calls() -> Iterator[Record]:
        for record in records:
            found = record[1].split(GAP)[3 : len(header) : 2]
            present[: len(found)] += np.array([call.strip() == "P" for call in found])
            yield record

    matrix = read_body(name, counting_calls(), Layout(header, numeric, [0, 1], 1), reading)
    _check_count(name, features, len(matrix.rows), "rows")
    matrix.columns.details[PRESENT_CALLS] = [f"{100 * count / features:.1f}" for count in present]
    return matrix.with_samples_in_columns()


def read_cls(name: str, lines: Iterator[Line], reading: Reading) -> list[str]:
    """The class of each sample, by position."""
    texts = [clean(text) for _, text in islice(lines, limits.SAMPLES + 2)]
    if texts and texts[0].lower().startswith("#numeric"):
        raise InputError(f"{name} holds a continuous phenotype. Give each sample a class.")
    if len(texts) < 3 or not texts[1].startswith("#"):
        raise InputError(f"{name} needs three lines: the counts, # and the classes, the labels.")
    samples, classes = _counts(name, texts[:1], 2, "its samples and classes on line 1")[:2]
    names, codes = texts[1][1:].split(), " ".join(texts[2:]).split()
    _check_count(name, samples, len(codes), "labels")
    _check_count(name, classes, len(set(names)), "class names")
    if set(codes) <= set(names):
        return codes
    seen = list(dict.fromkeys(codes))
    if len(seen) > len(names):
        raise InputError(f"{name} names {len(names)} classes but uses the codes {listing(seen)}.")
    meanings = _meanings(names, seen)
    rule = reading.options.cls_codes
    if rule is not None and rule in meanings:
        meanings = {rule: meanings[rule]}
    shown = {
        key: listing(f"{code} = {meaning[code]}" for code in sorted(seen))
        for key, meaning in meanings.items()
    }
    if not meanings:
        raise InputError(f"{name}: the codes {listing(seen)} do not fit {listing(names)}.")
    meaning, *others = meanings.values()
    if others and others[0] != meaning:
        raise InputError(
            f"{name} has two readings. GenePattern counts the names from 0: "
            f"{shown['genepattern']}. GSEA gives the first name to the first code seen: "
            f"{shown['gsea']}. Set {option('cls_codes')} to genepattern or gsea."
        )
    reading.note(f"{name}: read the codes as {next(iter(shown.values()))}.")
    return [meaning[code] for code in codes]


def _meanings(names: list[str], seen: list[str]) -> dict[str, dict[str, str]]:
    """What the codes stand for under each program's rule, where that rule can apply."""
    meanings = {}
    for base in (0, 1):
        by_number = {str(number): name for number, name in enumerate(names, base)}
        if set(seen) <= set(by_number):
            meanings["genepattern"] = {code: by_number[code] for code in seen}
            break
    # Names in another letter case, or a misspelt one, are not codes.
    if len(seen) == len(names) and not {code.lower() for code in seen} & {
        name.lower() for name in names if not name.isdecimal()
    }:
        meanings["gsea"] = dict(zip(seen, names, strict=True))
    return meanings
