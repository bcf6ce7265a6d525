"""Tell counts from raw intensities from values that are already logarithms."""

from typing import Literal, TypeAlias

import numpy as np

from panelforge.methods.arrays import Floats

Transform: TypeAlias = Literal["none", "log2", "logcpm", "tmm", "log1p"]

# No instrument reports 2^40, so larger values cannot be logarithms.
_LARGEST_LOG = 40.0
_CELLS_TO_LOOK_AT = 2_000_000


def choose_transform(values: Floats, kind: str | None = None) -> Transform:
    """What `transform = "auto"` means for a samples × features matrix. Reads no labels."""
    if kind:
        known: dict[str, Transform] = {"counts": "tmm", "tpm": "log1p", "intensities": "log2"}
        return known.get(kind, "none")
    cells = values[:, :: max(1, values.size // _CELLS_TO_LOOK_AT)]
    cells = cells[~np.isnan(cells)]
    if not cells.size or np.quantile(cells, 0.999) <= _LARGEST_LOG or (cells < 0).mean() > 0.45:
        return "none"
    return "tmm" if _are_counts(cells, np.nansum(values, axis=1)) else "log2"


def _are_counts(cells: Floats, totals: Floats) -> bool:
    """Arrays report whole numbers too, but counts reach down to a few reads or vary in depth."""
    if cells.min() < 0 or (cells != np.rint(cells)).any():
        return False
    smallest = cells[cells > 0].min()
    clipped = cells.min() > 0 and (cells == smallest).mean() > 0.01
    if smallest <= 5:
        return not clipped or bool(
            (cells == smallest + 1).mean() > 0.1 * (cells == smallest).mean()
        )
    return bool(not clipped and smallest < 1000 and totals.max() > 2 * totals.min())
