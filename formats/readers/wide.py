"""A vendor's table with a row per feature, read by its entry in `vendors`."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats.matrix import Matrix, Reading, Values
from panelforge.formats.names import fold, is_descriptive, titled
from panelforge.formats.readers.vendors import WIDE, Vendor, Wide
from panelforge.formats.tables.layout import Layout, trimmed
from panelforge.formats.tables.numbers import MISSING, looks_numeric
from panelforge.formats.tables.table import read_body
from panelforge.formats.tables.text import Record, cells_of, peek

_DETECTED = 0.05
_BETA_OFFSET = 100  # Illumina's, which steadies the ratio of two faint signals


def find_wide(header: Sequence[str], titles: Sequence[str]) -> Wide | None:
    """The entry that fits a header. `titles` are its first cells, folded."""
    lines = "\n".join(titles)
    for vendor in WIDE:
        signed = all(re.search(f"^(?:{sign})$", lines, re.MULTILINE) for sign in vendor.signs)
        if signed and (not vendor.values or _quantities(header, vendor.values)):
            return vendor
    return None


def _quantities(header: Sequence[str], patterns: Sequence[str]) -> dict[int, str]:
    """The columns that fit the first pattern that any fits, and their samples."""
    for text in patterns:
        pattern = re.compile(text.replace(" ", "[ ._]"), re.IGNORECASE)
        matches = enumerate(map(pattern.fullmatch, map(str.strip, header)))
        if found := {at: hit[1].strip() if hit.groups() else "" for at, hit in matches if hit}:
            return found
    return {}


def _other_numbers(
    header: Sequence[str], body: Sequence[list[str]], taken: set[int], reading: Reading
) -> dict[int, str]:
    def holds_numbers(at: int) -> bool:
        seen = {row[at] for row in body if at < len(row)} - MISSING
        return not seen or any(map(looks_numeric, seen))

    return {
        at: title
        for at, title in enumerate(header)
        if title
        and at not in taken
        and (fold(title) in reading.listed or (not is_descriptive(title) and holds_numbers(at)))
    }


def header_and_body(
    records: Iterator[Record],
) -> tuple[list[str], list[list[str]], Iterator[Record]]:
    """The header, the first rows under it, and all the records under it."""
    head, records = peek(records)
    header, *body = map(cells_of, head[:40])
    if body and all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
        header = ["", *header]  # R leaves the corner cell out
    return trimmed(header), body, islice(records, 1, None)


def read_wide(name: str, records: Iterator[Record], vendor: Wide, reading: Reading) -> Matrix:
    """`records` start at the header."""
    header, body, records = header_and_body(records)
    titles = list(map(fold, header))
    detection = titled(titles, vendor.detection) if vendor.detection else []
    ids = [at for pattern in vendor.ids for at in titled(titles, pattern)[:1]]
    ids = list(dict.fromkeys(ids)) or [0]
    described = titled(titles, "|".join([vendor.annotation, *vendor.controls]))
    text = {*ids, *(at for at in described if header[at])}
    samples = _quantities(header, vendor.values)
    if not vendor.values:
        samples = _other_numbers(header, body, text | set(detection), reading)
        text |= {at for at, title in enumerate(header) if title} - {*samples, *detection}
    others = _quantities(header, [vendor.unmethylated]) if vendor.unmethylated else {}
    numeric = sorted({*samples, *detection, *others})
    layout = Layout(header, numeric, sorted(text - set(numeric)), ids[0], missing=vendor.missing)
    matrix = read_body(name, records, layout, reading)

    column = {at: position for position, at in enumerate(numeric)}
    if others and list(others.values()) != list(samples.values()):
        raise InputError(f"{name} needs a methylated and an unmethylated signal for each sample.")
    for at, other in zip(samples, others, strict=False):
        methylated = matrix.values[:, column[at]]
        methylated /= methylated + matrix.values[:, column[other]] + _BETA_OFFSET
    own = [column[at] for at in samples]
    if detection:
        _mask_undetected(matrix, own, [column[at] for at in detection], reading)
    matrix.keep_columns(own)
    # A sheet may list the samples by their whole headers.
    matrix.columns.ids = [
        header[at] if sample and fold(header[at]) in reading.listed else sample
        for at, sample in samples.items()
    ]
    if vendor.class_counts:
        _drop_class_counts(matrix)
    for at in ids[1:]:
        spare = matrix.rows.details.get(header[at], matrix.rows.ids)
        matrix.rows.ids = [own or other for own, other in zip(matrix.rows.ids, spare, strict=True)]
    read = f"columns like {header[next(iter(samples))]!r}" if vendor.values else "samples"
    aside = [title for title in matrix.rows.details if not vendor.values]
    reading.note(
        f"{name}: read the {vendor.maker} table's {read}, and no other numbers"
        + (f"; set aside as annotation: {listing(aside, 20)}." if aside else ".")
    )
    _drop_controls(matrix, vendor, reading)
    return finish(matrix, vendor, reading).with_samples_in_columns()


def _mask_undetected(
    matrix: Matrix, samples: list[int], detection: list[int], reading: Reading
) -> None:
    """Make missing the beta values that were not told from the background."""
    values, failed = matrix.values, 0
    # Expression arrays have these columns too, and their faint values are still measurements.
    if len(samples) == len(detection) and not (values[:, samples[0]] > 1).any():
        for sample, p in zip(samples, detection, strict=True):
            undetected = values[:, p] > _DETECTED
            if undetected.mean() < 0.5:  # some programs give 1 - p
                values[undetected, sample] = np.nan
                failed += int(undetected.sum())
    reading.note(
        f"{matrix.name}: set aside {len(detection):,} columns of detection p-values."
        + (f" {failed:,} values with p above {_DETECTED} are missing." if failed else "")
    )


def _drop_class_counts(matrix: Matrix) -> None:
    def counts_samples(values: Values) -> bool:
        return bool(np.isin(values, np.arange(len(matrix.columns))).all())

    first = 0
    while first < len(matrix.columns) - 1 and counts_samples(matrix.values[:, first]):
        first += 1
    matrix.drop_columns(range(first))


def _drop_controls(matrix: Matrix, vendor: Wide, reading: Reading) -> None:
    rows, flagged = matrix.rows, set()
    for title, cells in [(rows.title, rows.ids), *rows.details.items()]:
        for wanted, marks in vendor.controls.items():
            if re.fullmatch(wanted, fold(title)):
                marked = set(filter(re.compile(marks).fullmatch, set(cells)))
                flagged |= {at for at, cell in enumerate(cells) if cell in marked}
                if set(cells) <= marked | {""}:
                    rows.details.pop(title, None)
    set_aside(matrix, flagged, "controls, decoys or contaminants", reading)


def set_aside(matrix: Matrix, rows: set[int], what: str, reading: Reading) -> None:
    if len(rows) == len(matrix.rows):
        raise InputError(f"{matrix.name} holds nothing but {what}.")
    if rows:
        names = listing(dict.fromkeys(matrix.rows.ids[at] for at in sorted(rows)))
        reading.note(f"{matrix.name}: set aside {len(rows):,} {what}: {names}.")
        matrix.drop_rows(rows)


def finish(matrix: Matrix, vendor: Vendor, reading: Reading) -> Matrix:
    """Give the matrix its vendor's kind and its meaning of zero."""
    matrix.kind = vendor.kind
    if vendor.zero_is_missing and not (matrix.values < 0).any():
        zeros = matrix.values == 0
        if zeros.any():
            matrix.values[zeros] = np.nan
            reading.note(
                f"{matrix.name}: {zeros.sum():,} zeros mean not quantified, so they are missing."
            )
    return matrix
