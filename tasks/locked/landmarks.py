"""How a locked model tells a cohort on another scale: by a few hundred landmark features, spread
over the whole matrix. A file without them is judged on the panel alone."""

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.tasks.locked.file import Scale

LANDMARKS = 256
_LEAST_SHARE_PRESENT = 0.8
TELLING_VALUES = 8
"""Fewer distinct values than this could be another patient's by chance, or have any spread."""
_SPREAD_FACTOR = 3.0


def choose_landmarks(values: Floats) -> Ints:
    """Evenly spaced columns, among those with no gaps whose median parts the samples."""
    columns = np.arange(0, values.shape[1], max(1, values.shape[1] // (4 * LANDMARKS)))
    blocks = (values[:, own] for own in np.array_split(columns, min(16, len(columns))))
    above = np.concatenate([(own > np.median(own, axis=0)).mean(axis=0) for own in blocks])
    columns = columns[above >= 0.25]
    spaced = np.linspace(0, len(columns) - 1, min(LANDMARKS, len(columns)))
    return np.asarray(columns[spaced.astype(np.int64)])


def cuts(values: Floats) -> Floats:
    """Halfway from each landmark's median to its next value, where rounding moves none across."""
    medians = np.quantile(values, 0.5, axis=0, method="lower")
    above = values.min(axis=0, where=values > medians, initial=np.inf)
    return np.asarray(np.where(np.isfinite(above), (medians + above) / 2, medians))


def describe_scale(values: Floats) -> Scale:
    """The range of the training samples' means and SDs across some features."""
    levels, spreads = values.mean(axis=1), _row_deviations(values)
    slack = max(np.median(_row_deviations(values.T)), np.median(spreads) / 2)
    if values.shape[1] < TELLING_VALUES:
        slack = max(1.5 * slack, np.ptp(levels) / 2)
    return Scale(
        level=(levels.min(), levels.max()), spread=(spreads.min(), spreads.max()), slack=slack
    )


def off_scale(values: Floats, scale: Scale) -> tuple[Bools, str]:
    """Samples whose level or spread across those features is plainly not the training cohort's,
    and in words the measure that most of them fail."""
    levels, spreads = values.mean(axis=1), _row_deviations(values)
    low, high = scale.level[0] - scale.slack, scale.level[1] + scale.slack
    narrow, wide = scale.spread[0] / _SPREAD_FACTOR, scale.spread[1] * _SPREAD_FACTOR
    if len(values) >= TELLING_VALUES and np.ptp(scale.level) and (values == values[0]).all():
        return np.ones(len(values), bool), "the model's floor or ceiling makes them all the same"
    shifted = (levels < low) | (levels > high)
    stretched = ((spreads < narrow) | (spreads > wide)) & (values.shape[1] >= TELLING_VALUES)
    name, own, failed, usual = "mean", levels, shifted, scale.level
    if stretched.sum() > shifted.sum():
        name, own, failed, usual = "SD", spreads, stretched, scale.spread
    example = np.sort(own[failed])[failed.sum() // 2] if failed.any() else np.nan
    return shifted | stretched, (
        f"across {values.shape[1]:,} features, a typical sample's {name} is {example:.3g}, where "
        f"the training samples' ran from {usual[0]:.3g} to {usual[1]:.3g}"
    )


def typical_shift(values: Floats, medians: Floats, spreads: Floats) -> float:
    """How far a cohort's median feature lies from the training cohort's, in training SDs, beyond
    what its size explains. Two platforms can share a range and still disagree gene by gene."""
    gaps = np.abs(np.median(values, axis=0) - medians) / spreads
    return float(np.median(gaps) - 1.5 / np.sqrt(len(values)))


def enough_present(present: Bools) -> bool:
    return len(present) >= TELLING_VALUES and bool(present.mean() >= _LEAST_SHARE_PRESENT)


def _row_deviations(values: Floats) -> Floats:
    """In parts, because `std` copies its input and a panel may be the whole matrix."""
    return np.concatenate([part.std(axis=1) for part in np.array_split(values, 16)])
