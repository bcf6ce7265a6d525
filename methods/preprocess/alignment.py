"""Put a new cohort on the training cohort's scale, feature by feature, without its outcome."""

from dataclasses import dataclass

import numpy as np

from panelforge.methods.arrays import Bools, Floats

FEWEST_SAMPLES = 12


@dataclass(frozen=True, eq=False)
class Anchors:
    means: Floats
    """Classes × features in the training cohort."""
    spreads: Floats
    """Within classes."""
    shares: Floats
    informative: Bools


def align(values: Floats, anchors: Anchors) -> tuple[Floats, Floats]:
    """The aligned samples × features, NaN kept, and the estimated share of each class."""
    known = ~np.isnan(values)
    counts = np.maximum(known.sum(axis=0), 1)
    z = np.where(known, values - np.nansum(values, axis=0) / counts, 0.0)
    spreads = np.sqrt((z**2).sum(axis=0) / counts)
    z /= np.where(spreads > 0, spreads, np.inf)
    shares = anchors.shares
    centre = shares @ anchors.means
    spread = np.sqrt(anchors.spreads**2 + shares @ (anchors.means - centre) ** 2)
    return np.where(known, centre + spread * z, np.nan), shares
