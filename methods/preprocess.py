"""Preprocessing in two halves, so that it cannot leak.

`transform_samples` treats each sample on its own and learns nothing, so a job runs it once.
`learn_scaling` learns the rest from training samples alone.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods import spectra
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.scale import Transform

# Stands for the logarithm of a value of zero or less, until a floor replaces it.
BELOW_ANY_FLOOR = -1100.0


@dataclass(frozen=True)
class Recipe:
    """The resolved `[preprocess]` table."""

    transform: Transform = "none"
    floor: float | None = None
    ceiling: float | None = None
    min_fold: float | None = None
    min_range: float | None = None
    impute: Literal["mean", "median"] = "mean"
    top_variance: int | None = None
    standardize: bool = True
    baseline: bool = False
    normalize: bool = False
    peaks: bool = False

    @property
    def needs_every_feature(self) -> bool:
        """A sample's value of one feature depends on all its others."""
        return self.transform == "logcpm" or self.baseline or self.normalize


@dataclass(frozen=True, eq=False)
class Profiles:
    """Samples × features after the steps that treat each sample on its own."""

    recipe: Recipe
    values: Floats
    lowest: Floats
    """Each sample's smallest logarithm; minus infinity where no floor has to be learnt."""
    has_missing: bool


@dataclass(frozen=True, eq=False)
class Scaling:
    """What training samples taught: which features stay, and how their values are scaled."""

    features: Ints
    """Ascending columns of the profiles, unless `take` reordered them."""
    floor: float
    """On the transformed scale: after a log, the smallest one among the training samples."""
    fill: Floats
    centre: Floats
    spread: Floats

    def apply(self, values: Floats) -> Floats:
        """Rows of `Profiles.values` to samples × kept features, with nothing missing."""
        kept = np.maximum(np.take(values, self.features, axis=1), self.floor)
        np.copyto(kept, self.fill, where=np.isnan(kept))
        kept -= self.centre
        kept /= self.spread
        return kept

    def take(self, positions: Ints) -> "Scaling":
        """The same for some of the kept features."""
        parts = (self.fill, self.centre, self.spread)
        return Scaling(self.features[positions], self.floor, *(part[positions] for part in parts))


def transform_samples(raw: Floats, recipe: Recipe) -> Profiles:
    """Baseline, normalisation, clipping and the logarithm. Never writes to `raw`."""
    values = raw
    if recipe.baseline:
        values = spectra.remove_baseline(values)
    if recipe.normalize:
        values = spectra.normalize_current(values)
    if recipe.floor is not None or recipe.ceiling is not None:
        values = np.clip(values, recipe.floor, recipe.ceiling)
    lowest = np.full(len(raw), -np.inf)
    if recipe.transform != "none":
        values = values.copy() if values is raw else values
        lowest = np.array([_take_log(sample, recipe.transform) for sample in values])
    return Profiles(recipe, values, lowest, has_missing=bool(np.isnan(values.sum())))


def _take_log(sample: Floats, transform: Transform) -> float:
    """Transform one sample in place and return its smallest logarithm."""
    if transform == "logcpm":
        # One count per million is added, so that a zero does not reveal the library's size.
        np.maximum(sample, 0.0, out=sample)
        sample *= 1e6 / (np.nansum(sample) or 1.0)
        sample += 1.0
    positive = sample > 0
    sample[sample <= 0] = BELOW_ANY_FLOOR
    np.log2(sample, out=sample, where=positive)
    return float(sample.min(where=positive, initial=-BELOW_ANY_FLOOR))


def learn_scaling(profiles: Profiles, train: Ints) -> Scaling:
    """Floor, filters, imputation and standardising, from the `train` rows alone."""
    recipe = profiles.recipe
    floor = float(profiles.lowest[train].min())
    values = profiles.values[train]
    np.maximum(values, floor, out=values)
    varied = _passes_variation_filter(values, recipe)
    fill = _impute(values, recipe) if profiles.has_missing else values.mean(axis=0)
    if profiles.recipe.impute == "median" and not profiles.has_missing:
        fill = np.median(values, axis=0)
    centre = values.mean(axis=0)
    values -= centre
    spread = np.sqrt(np.einsum("ij,ij->j", values, values) / max(len(train) - 1, 1))
    constant = spread <= 1e-12 * np.abs(centre)
    spread[constant] = 0.0

    kept = spectra.pick_peaks(centre) if recipe.peaks else np.arange(len(centre))
    kept = kept[varied[kept]]
    if recipe.top_variance is not None:
        kept = np.sort(kept[np.argsort(-spread[kept], kind="stable")[: recipe.top_variance]])
    if not len(kept):
        raise InputError("No feature passes the filters in [preprocess]; loosen them.")
    if not recipe.standardize:
        return Scaling(kept, floor, fill[kept], np.zeros(len(kept)), np.ones(len(kept)))
    return Scaling(kept, floor, fill[kept], centre[kept], np.where(constant, 1.0, spread)[kept])


def _passes_variation_filter(values: Floats, recipe: Recipe) -> Bools:
    """Ramaswamy's filter: largest over smallest and largest less smallest, before the log."""
    passes = np.ones(values.shape[1], dtype=bool)
    if recipe.min_fold is None and recipe.min_range is None:
        return passes
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if recipe.transform != "none":
        low, high = np.exp2(low), np.exp2(high)
    high = high + 1e-12 * np.abs(high)  # undoing the log must not turn a tie into a miss
    if recipe.min_fold is not None:
        passes &= high >= recipe.min_fold * low
    if recipe.min_range is not None:
        passes &= high - low >= recipe.min_range
    return passes


def _impute(values: Floats, recipe: Recipe) -> Floats:
    """Fill the gaps in place and return each feature's filling; 0 where nothing was seen."""
    missing = np.isnan(values)
    values[:, missing.all(axis=0)] = 0.0
    fill: Floats = (np.nanmedian if recipe.impute == "median" else np.nanmean)(values, axis=0)
    np.copyto(values, fill, where=missing)
    return fill
