"""Which way round a matrix is, and which of its rows and columns are measurements."""

import re
from collections.abc import Iterator

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats import limits
from panelforge.formats.frames import as_text
from panelforge.formats.matrix import Axis, Matrix, Reading, option
from panelforge.formats.names import (
    FEATURE_TITLE,
    LABEL_TITLE,
    SAMPLE_TITLE,
    distinct,
    fold,
    repeated,
)

_LARGEST = 1e100  # squares and sums of squares must stay finite
# Totals typed under a table, and the tallies that HTSeq and STAR put among their genes.
_SUMMARY = re.compile(
    r"(?i:(grand )?totals?|sum|mean|average|median):?|N_(unmapped|multimapping|noFeature|ambiguous)"
    r"|(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
)
_DATE = re.compile(r"\d{1,2}-(Mar|Sep|Oct|Nov|Dec|Feb|Apr)(-\d+)?|\d{4}-\d\d-\d\d")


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
    options = reading.options
    for wanted in filter(None, [options.label, options.group, options.batch, *options.where]):
        if fold(wanted) in map(fold, rows.details):
            yield True, f"since {wanted!r} is a column"
        if fold(wanted) in map(fold, [*columns.details, *rows.ids]):
            yield False, f"since {wanted!r} is a row"
    unless = f"If not, set {option('samples_in')}"
    title = fold(rows.title)
    for axis, titles in ((columns, [*columns.details, *rows.ids[:3]]), (rows, [*rows.details])):
        if any(LABEL_TITLE.fullmatch(fold(name)) for name in titles) and not (
            axis is rows and FEATURE_TITLE.fullmatch(title)
        ):
            yield axis is rows, f"going by where the classes are. {unless}"
    # Some sources head their column of thousands of genes with "sample".
    if FEATURE_TITLE.fullmatch(title) or (SAMPLE_TITLE.fullmatch(title) and len(rows) < 5000):
        yield not FEATURE_TITLE.fullmatch(title), f"going by the header {rows.title!r}. {unless}"
    if matrix.usually_in_rows:
        yield True, f"as is usual in Python. {unless}"
    yield len(columns) > 2 * len(rows), f"going by its shape. {unless}"


def separate_measurements(matrix: Matrix, sheet_titles: set[str], reading: Reading) -> None:
    """Take out of an oriented matrix whatever is not a sample's value of a feature."""
    ignored = {fold(name) for name in reading.options.ignore}
    for axis, keep in ((matrix.rows, matrix.keep_rows), (matrix.columns, matrix.keep_columns)):
        unwanted = [
            bool(_SUMMARY.fullmatch(name)) or (bool(ignored) and fold(name) in ignored)
            for name in axis.ids
        ]
        if any(unwanted):
            names = [name for name, out in zip(axis.ids, unwanted, strict=True) if out]
            reading.note(f"{matrix.name}: set aside {listing(names)}.")
            keep([at for at, out in enumerate(unwanted) if not out])

    # A class coded as numbers would otherwise be the best marker of all.
    options = reading.options
    roles = {fold(name) for name in (options.label, options.group, options.batch) if name}
    wanted = reading.requested - (sheet_titles - roles)
    moved = {
        at
        for at, name in enumerate(matrix.columns.ids)
        if (folded := fold(name)) in wanted or LABEL_TITLE.fullmatch(folded)
    }
    for at in sorted(moved):
        matrix.rows.details[matrix.columns.ids[at]] = as_text(matrix.values[:, at])
    matrix.keep_columns([at for at in range(len(matrix.columns)) if at not in moved])
    for axis, what in ((matrix.rows, "sample"), (matrix.columns, "feature")):
        if not len(axis):
            raise InputError(f"{matrix.name} has no {what}s left to read.")
        titles = [title for title in axis.details if fold(title) not in roles]
        if titles and matrix.free_form:
            reading.note(
                f"{matrix.name}: read as descriptions of each {what}, not as measurements: "
                f"{listing(titles, 20)}."
            )
    limits.check(matrix.name, len(matrix.rows), limits.SAMPLES, "samples")


def check_sample_ids(name: str, samples: Axis, reading: Reading) -> None:
    if samples.numbered:
        reading.note(f"{name} does not name its samples, so they are numbered in order.")
    if "" in samples.ids:
        at = samples.ids.index("")
        after = f"the one after {samples.ids[at - 1]}" if at else "the first"
        raise InputError(f"{name} has a sample with no name: {after}. Name it or remove it.")
    if twice := repeated(samples.ids):
        raise InputError(
            f"{name} has more than one sample called {listing(twice)}. Give each its own name; "
            f"{option('group')} keeps replicates together."
        )


def name_features(name: str, features: Axis, reading: Reading) -> list[str]:
    if features.numbered:
        reading.note(f"{name} does not name its features, so they are numbered in order.")
    if twice := repeated(filter(None, features.ids)):
        reading.note(
            f"{name} has duplicate feature ids: {listing(twice)}. Every row is kept, "
            f"under names like {twice[0]}#2."
        )
    if blank := features.ids.count(""):
        reading.note(f"{name}: {blank} features have no id, and are called 'unnamed'.")
    if dates := list(filter(_DATE.fullmatch, features.ids)):
        reading.note(f"{name}: a spreadsheet may have turned genes into dates: {listing(dates)}.")
    return distinct(features.ids)


def check_values(matrix: Matrix, reading: Reading) -> None:
    values, samples, features = matrix.values, matrix.rows.ids, matrix.columns.ids
    highest, lowest = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
    for row in np.flatnonzero((highest > _LARGEST) | (lowest < -_LARGEST))[:1]:
        column = int(np.nanargmax(np.abs(values[row])))
        raise InputError(
            f"{matrix.name}: {features[column]} in {samples[row]} is {values[row, column]:g}. "
            "Put a finite measurement there, or leave it empty. (The log of zero gives -inf: "
            "give the raw values instead.)"
        )
    if empty := [samples[row] for row in np.flatnonzero(np.isnan(highest))]:
        raise InputError(
            f"{matrix.name} has no values for {listing(empty)}. "
            f"Remove such samples, or name them in {option('ignore')}."
        )
    gaps = np.zeros(len(features), dtype=np.int64)
    for sample in values:
        gaps += np.isnan(sample)
    if gaps.any():
        reading.note(
            f"{matrix.name} has {gaps.sum():,} missing values, "
            f"in {np.count_nonzero(gaps):,} of {len(features):,} features."
        )
    if empty := [features[column] for column in np.flatnonzero(gaps == len(samples))]:
        reading.note(f"{matrix.name} has no values at all for {listing(empty)}.")
