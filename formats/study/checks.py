"""What in an oriented matrix is a measurement, and whether its ids and values are usable."""

import re

import numpy as np

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Matrix, Reading, option
from panelforge.formats.names import LABEL_TITLE, as_text, distinct, fold, repeated

_LARGEST = 1e100  # squares and sums of squares must stay finite
# Totals typed under a table, the tallies that HTSeq and STAR put among their genes,
# NanoString's and the ERCC's controls, and MaxQuant's decoys and contaminants.
_SUMMARY = re.compile(
    r"(?i:(grand )?totals?|sum|mean|average|median):?|N_(unmapped|multimapping|noFeature|ambiguous)"
    r"|(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|(POS|NEG)_[A-H](\([\d.]+\))?|ERCC-\d{5}|(REV|CON)__.*"
)
_DATE = re.compile(r"\d{1,2}-(Mar|Sep|Oct|Nov|Dec|Feb|Apr)(-\d+)?|\d{4}-\d\d-\d\d")


def check_ignored(matrix: Matrix, reading: Reading) -> None:
    """A misspelt name would leave in what the user meant to take out."""
    if not reading.options.ignore or "file" in matrix.rows.details:
        return
    names = [name for axis in (matrix.rows, matrix.columns) for name in (*axis.ids, *axis.details)]
    present = set(map(fold, names))
    for name in reading.options.ignore:
        if fold(name) not in present:
            hint = suggestion(name, names)
            raise InputError(f"{option('ignore')}: {matrix.name} has no {name!r}. {hint}")


def _is_claimed(name: str, reading: Reading) -> bool:
    """Whether what looks like a control is a sample, or a feature that is asked for."""
    listed = name.startswith(("POS", "NEG")) and fold(name) in reading.listed
    return listed or name in reading.options.measured or name in reading.features


def separate_measurements(matrix: Matrix, sheet_titles: set[str], reading: Reading) -> None:
    """Take out of an oriented matrix whatever is not a sample's value of a feature."""
    ignored = {fold(name) for name in reading.options.ignore}
    for axis, drop in ((matrix.rows, matrix.drop_rows), (matrix.columns, matrix.drop_columns)):
        unwanted = {
            at: name
            for at, name in enumerate(axis.ids)
            if (_SUMMARY.fullmatch(name) and not _is_claimed(name, reading))
            or (ignored and fold(name) in ignored)
        }
        if unwanted:
            reading.note(f"{matrix.name}: set aside {listing(unwanted.values())}.")
            drop(unwanted)

    # A class coded as numbers would otherwise be the best marker of all.
    roles = set(map(fold, reading.roles))
    wanted = reading.requested - (sheet_titles - roles)
    moved = {
        at
        for at, name in enumerate(matrix.columns.ids)
        if (folded := fold(name)) in wanted or LABEL_TITLE.fullmatch(folded)
    }
    for at in sorted(moved):
        matrix.rows.details[matrix.columns.ids[at]] = as_text(matrix.values[:, at])
    matrix.drop_columns(moved)
    for axis, what in ((matrix.rows, "sample"), (matrix.columns, "feature")):
        if not len(axis):
            raise InputError(f"{matrix.name} has no {what}s left to read.")
        titles = [title for title in axis.details if fold(title) not in roles]
        if titles and matrix.free_form:
            reading.note(
                f"{matrix.name}: read as descriptions of each {what}, not as measurements: "
                f"{listing(titles, 20)}. {option('measured')} brings a column of numbers back."
            )
    limits.check(matrix.name, len(matrix.rows), limits.SAMPLES, "samples")


def drop_sheet_copies(matrix: Matrix, reading: Reading) -> None:
    """A column that the sample sheet has too, value for value, describes the samples."""
    details, features = matrix.rows.details, matrix.columns.ids
    named = () if matrix.transposed or not matrix.free_form else reading.clinical
    copies = {
        at
        for at, name in enumerate(features)
        if name in details and (name in named or as_text(matrix.values[:, at]) == details[name])
    }
    if copies and len(copies) * 2 < len(features):
        names = listing(features[at] for at in sorted(copies))
        reading.note(f"{matrix.name}: set aside {names}, which the sample sheet also has.")
        matrix.drop_columns(copies)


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
