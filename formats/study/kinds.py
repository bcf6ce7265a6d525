"""What the values measure, where a format, a name or the job says so and the values agree."""

import re

import numpy as np

from panelforge.formats import limits
from panelforge.formats.matrix import Matrix, Reading, Values, option
from panelforge.formats.names import fold
from panelforge.formats.spec import Kind

_LARGEST_LOG = 50
_CT_CODES = (99, 999, 9999)
_CT_TITLE = re.compile(r"(target|detector|assay)( name)?|c[tq]( values?)?")
_REWORKED = re.compile(r"log|ln\b|vst|voom|zscore|z score|delta|\bd+ct")


def settle_kind(matrix: Matrix, reading: Reading) -> None:
    """Set the kind of an oriented matrix, and make Ct codes for a non-detect missing."""
    stated = None if reading.second else reading.options.kind
    # Evenly spread features stand for the rest.
    some = matrix.values[:, :: 1 + matrix.values.size // 200_000]
    some = some[np.isfinite(some)]
    if stated or not len(some):
        matrix.kind = stated
    elif matrix.kind:
        matrix.kind = _believed(matrix.kind, some)
    else:
        matrix.kind = _by_name(matrix, some)
        if matrix.kind:
            what = {"ct": "Ct values", "tpm": "TPM or FPKM", "counts": "estimated counts"}
            reading.note(
                f"{matrix.name}: taken as {what[matrix.kind]}. If not, set {option('kind')}."
            )
        elif reading.options.kind and _resembles(reading.options.kind, some):
            matrix.kind = reading.options.kind
    if matrix.kind == "ct" and len(some):
        _blank_non_detects(matrix, some, reading)


def _believed(kind: Kind, some: Values) -> Kind | None:
    """People take logarithms of a vendor's table and keep its headers."""
    low, high = some.min(), some.max()
    small = high < _LARGEST_LOG and (some % 1 != 0).mean() > 0.5
    if kind in ("intensities", "counts", "tpm") and (low < 0 or small):
        return None
    if kind == "beta" and (low < 0 or high > 1):
        return None
    return None if kind == "ct" and not _are_cycles(some) else kind


def _resembles(kind: Kind, some: Values) -> bool:
    """Whether a test cohort that says nothing of itself could be of the first cohort's kind."""
    if kind == "logged":
        return bool(some.max() < _LARGEST_LOG)
    return _believed(kind, some) == kind and (kind != "counts" or (some % 1 == 0).mean() > 0.1)


def _are_cycles(some: Values) -> bool:
    real = some[(some > 0) & ~np.isin(some, _CT_CODES)]
    return bool(len(real) and real.max() <= 55 and 12 < np.median(real) <= 45)


def _by_name(matrix: Matrix, some: Values) -> Kind | None:
    titles = [fold(matrix.rows.title), fold(matrix.columns.title)]
    name = " ".join([fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", matrix.name)), *titles])
    if _REWORKED.search(name.replace("biolog", "").replace("patholog", "")):
        return None
    fractional = (some % 1 != 0).mean()
    if _are_cycles(some) and fractional:
        high = some.max()
        coded = high in _CT_CODES or (high in (40, 45, 50) and (some == high).sum() > 1)
        if (
            coded
            or re.search(r"\b(c[tq]s?|q?rt ?pcr|qpcr)\b", name)
            or any(map(_CT_TITLE.fullmatch, titles))
        ):
            return "ct"
    if re.search(r"(?<![a-z])(tpm|[fr]pkm)s?(?![a-z])", name):
        return _believed("tpm", some)
    # Whole numbers show for themselves that they are counts, whatever the file is called.
    estimated = re.search(r"gene counts|expected count|est counts|transcript counts|numreads", name)
    if fractional and estimated and "norm" not in name:
        return _believed("counts", some)
    return None


def _blank_non_detects(matrix: Matrix, some: Values, reading: Reading) -> None:
    values = matrix.values
    undetected = values >= limits.LAST_CYCLE
    if _are_cycles(some):  # not differences of cycles, in which 0 and 40 mean nothing special
        undetected |= values <= 0
        if not ((values > 40) & ~undetected).any():
            undetected |= values == 40
    if undetected.any():
        codes = ", ".join(f"{code:g}" for code in np.unique(values[undetected])[:5])
        reading.note(
            f"{matrix.name}: {undetected.sum():,} Ct values of {codes} mean not detected, "
            "so they are missing."
        )
        matrix.values = np.where(undetected, np.nan, values)
