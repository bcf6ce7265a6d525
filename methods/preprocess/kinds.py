"""The default preprocessing for each kind of measurement, and the kind of an anonymous table.

Nothing here reads an outcome.
"""

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.preprocess.recipe import Impute, Transform

TRANSFORMS: dict[str, Transform] = {
    "counts": "tmm",
    "intensities": "log2",
    "tpm": "log1p",
    "ct": "none",
    "beta": "none",
    "logged": "none",
}
# No instrument reports 2^40, so larger values cannot be logarithms.
_LARGEST_LOG = 40.0
_CELLS_TO_LOOK_AT = 2_000_000


def infer_kind(values: Floats) -> str:
    """Of a samples × features matrix."""
    cells = _glimpse(values)
    known = ~np.isnan(cells)
    count, large, negative = map(np.count_nonzero, (known, cells > _LARGEST_LOG, cells < 0))
    if large <= 0.001 * count or negative > 0.45 * count:
        return "logged"
    cells = cells[known]
    if cells.min() < 0:
        return "intensities"
    seen = cells[cells > 0]
    # Estimated counts are whole wherever a gene shares no reads with another.
    if (seen == np.rint(seen)).mean() > 0.3:
        return "counts" if _are_counts(np.rint(cells), np.nansum(values, axis=1)) else "intensities"
    return (
        "tpm"
        if len(seen) < len(cells) and seen.min() < 1 < np.median(seen) * 1e3
        else "intensities"
    )


def choose_impute(values: Floats, kind: str) -> Impute:
    """A gap is a non-detection where the assay says so, or where faint features have the most."""
    cells = _glimpse(values)
    gaps = np.isnan(cells).mean(axis=0)
    if kind == "ct":
        return "high"
    if kind == "intensities" and gaps.any() and not (cells < 0).any():
        return "low"
    seen = gaps < 1
    if kind != "logged" or np.count_nonzero(gaps[seen]) < 20:
        return "mean"
    levels = np.nanmean(cells[:, seen], axis=0).argsort(kind="stable").argsort(kind="stable")
    faint = np.ptp(gaps[seen]) > 0 and np.corrcoef(levels, gaps[seen])[0, 1] < -0.3
    return "low" if faint else "mean"


def _glimpse(values: Floats) -> Floats:
    return values[:, :: max(1, values.size // _CELLS_TO_LOOK_AT)]


def _are_counts(cells: Floats, totals: Floats) -> bool:
    """Arrays report whole numbers too, but counts reach down to a few reads or vary in depth."""
    smallest = cells[cells > 0].min()
    clipped = cells.min() > 0 and (cells == smallest).mean() > 0.01
    if smallest <= 5:
        return not clipped or bool(
            (cells == smallest + 1).mean() > 0.1 * (cells == smallest).mean()
        )
    return bool(not clipped and smallest < 1000 and totals.max() > 2 * totals.min())
