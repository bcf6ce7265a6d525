"""Which way round a matrix is."""

import re
from collections.abc import Iterator

from panelforge.formats.matrix import Matrix, Reading, option
from panelforge.formats.names import FEATURE_TITLE, LABEL_TITLE, SAMPLE_TITLE, fold, has_column

_SAMPLE_ID = re.compile(r"(TCGA|TARGET|GTEX)[-.]|(GSM|[SED]R[RSX]|SAMN)\d{4}")
_FEATURE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{6}|ILMN_\d|cg\d{8}|hsa-(miR|let)|.*_at$|(ZNF|RP[LS]|TMEM|LINC|LOC)\d+[A-Z]?$"
    r"|SLC\d+A\d|C\d+orf\d"
)


def orient(matrix: Matrix, named: tuple[int, int], reading: Reading) -> None:
    """Put the samples in the rows. `named` counts the rows and columns that labels account for."""
    reason = "as its format has them"
    if not matrix.oriented:
        in_rows, reason = next(_evidence(matrix, named, reading))
        if not in_rows:
            matrix.transpose()
        matrix.oriented = True
    if not matrix.spectra:
        side = "columns" if matrix.transposed else "rows"
        reading.note(f"{matrix.name} has its samples in {side}, {reason}.")


def _evidence(
    matrix: Matrix, named: tuple[int, int], reading: Reading
) -> Iterator[tuple[bool, str]]:
    """Whether the samples are the rows, and why, from the strongest evidence down."""
    rows, columns = matrix.rows, matrix.columns
    if reading.options.samples_in:
        yield reading.options.samples_in == "rows", "as asked"
    shares = named[0] / len(rows), named[1] / len(columns)
    if shares[0] != shares[1]:
        # Where features are numbered like the samples, both sides match the sheet.
        yield shares[0] > shares[1], "going by the labels"
    known = [len(reading.features.intersection(axis.ids)) for axis in (rows, columns)]
    if known[0] != known[1]:
        yield known[1] > known[0], "going by the features' names"
    for wanted in [*reading.roles, *reading.options.where]:
        if has_column(wanted, rows.details):
            yield True, f"since {wanted!r} is a column"
        if has_column(wanted, [*columns.details, *rows.ids]):
            yield False, f"since {wanted!r} is a row"
    unless = f"If not, set {option('samples_in')}"
    title = fold(rows.title)
    for axis, titles in ((columns, [*columns.details, *rows.ids[:3]]), (rows, [*rows.details])):
        if any(LABEL_TITLE.fullmatch(fold(name)) for name in titles) and not (
            axis is rows and FEATURE_TITLE.fullmatch(title)
        ):
            yield axis is rows, f"going by where the classes are. {unless}"
    for pattern, of_samples in ((_SAMPLE_ID, True), (_FEATURE_ID, False)):
        counts = [sum(map(bool, map(pattern.match, axis.ids[:2000]))) for axis in (rows, columns)]
        if not min(counts) and max(counts) > 2:
            yield bool(counts[0]) == of_samples, f"going by the look of the ids. {unless}"
    # Some sources head their column of thousands of genes with "sample".
    if FEATURE_TITLE.fullmatch(title) or (SAMPLE_TITLE.fullmatch(title) and len(rows) < 5000):
        yield not FEATURE_TITLE.fullmatch(title), f"going by the header {rows.title!r}. {unless}"
    if matrix.usually_in_rows:
        yield True, f"as is usual in Python. {unless}"
    classed = any(1 < len(set(cells)) <= len(rows) // 4 for cells in rows.details.values())
    yield len(columns) > (1 if classed else 2) * len(rows), f"going by its shape. {unless}"
