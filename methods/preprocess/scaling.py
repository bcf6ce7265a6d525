"""Preprocessing in two halves, so that it cannot leak.

`transform_samples` treats each sample on its own and learns nothing, so a job runs it once.
`learn_scaling` learns the rest from training samples alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.kernels import moments
from panelforge.methods.preprocess import spectra
from panelforge.methods.preprocess.kinds import Transform

# Stands for the logarithm of a value of zero or less, until a floor replaces it.
BELOW_ANY_FLOOR = -1100.0
_SUMMARY_CELLS = 600_000


@dataclass(frozen=True)
class Recipe:
    """The resolved `[preprocess]` table."""

    transform: Transform = "none"
    floor: float | None = None
    ceiling: float | None = None
    min_fold: float | None = None
    min_range: float | None = None
    impute: Literal["mean", "median", "low", "high"] = "mean"
    top_variance: int | None = None
    standardize: bool = True
    baseline: bool = False
    normalize: bool = False
    peaks: bool = False

    @property
    def needs_every_feature(self) -> bool:
        """A sample's value of one feature depends on all its others."""
        return self.transform in ("logcpm", "tmm") or self.baseline or self.normalize

    @property
    def filters(self) -> bool:
        """Some features may be dropped before any is selected."""
        limits = (self.min_fold, self.min_range, self.top_variance)
        return self.peaks or any(limit is not None for limit in limits)

    def unfiltered(self) -> "Recipe":
        return replace(self, min_fold=None, min_range=None, top_variance=None, peaks=False)


@dataclass(frozen=True, eq=False)
class Profiles:
    """Samples × features after the steps that treat each sample on its own."""

    recipe: Recipe
    values: Floats
    lowest: Floats
    """Each sample's smallest logarithm; minus infinity where no floor has to be learnt."""
    has_missing: bool

    def floors(self, trains: Bools) -> Floats:
        """The floor that each row of training masks teaches."""
        return np.asarray(np.where(trains, self.lowest, np.inf).min(axis=1))

    def floored(self, features: Ints, rows: Ints | None = None) -> Floats:
        """Rows × features at those rows' floor, neither imputed nor standardised.

        This may be the study's own matrix: do not write to it.
        """
        everyone, everything = (np.arange(length) for length in self.values.shape)
        rows = everyone if rows is None else rows
        floor = self.lowest[rows].min()
        whole = np.array_equal(rows, everyone) and np.array_equal(features, everything)
        if whole and not np.fmin.reduce(self.values, axis=None) < floor:
            return self.values
        values = self.values[np.ix_(rows, features)]
        return np.asarray(np.maximum(values, floor, out=values))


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
    constant: int = 0
    """How many of all the features did not vary."""

    def apply(self, values: Floats, rows: Ints | None = None) -> Floats:
        """`Profiles.values`, or some `rows` of it, as samples × kept features with no gaps."""
        rows = np.arange(len(values)) if rows is None else np.ascontiguousarray(rows)
        out = np.empty((len(rows), len(self.features)))
        steps = (self.floor, self.fill, self.centre, 1 / self.spread)
        moments.rescale(moments.frozen(values), rows, self.features, *steps, out)
        return out

    def unstandardized(self) -> "Scaling":
        return replace(self, centre=np.zeros_like(self.centre), spread=np.ones_like(self.spread))

    def take(self, positions: Ints) -> "Scaling":
        """The same for some of the kept features."""
        fill, centre, spread = (part[positions] for part in (self.fill, self.centre, self.spread))
        return Scaling(self.features[positions], self.floor, fill, centre, spread)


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
    if transform == "log1p":
        sample += 1.0
    if transform in ("logcpm", "tmm"):
        # One count per million is added, so that a zero does not reveal the library's size.
        np.maximum(sample, 0.0, out=sample)
        sample *= 1e6 / (np.nansum(sample) or 1.0)
        sample += 1.0
    positive = sample > 0
    sample[sample <= 0] = BELOW_ANY_FLOOR
    np.log2(sample, out=sample, where=positive)
    return float(sample.min(where=positive, initial=-BELOW_ANY_FLOOR))


def learn_scaling(
    profiles: Profiles, train: Ints, among: Bools | None = None, *, standardize: bool = True
) -> Scaling:
    """Floor, filters, imputation and standardising, from the distinct `train` rows alone.

    Only features `among` those marked may stay. `standardize=False` overrules the recipe.
    """
    trains = np.zeros((1, len(profiles.values)), dtype=bool)
    trains[0, train] = True
    [scaling] = learn_scalings(profiles, trains, among)
    return scaling if standardize else scaling.unstandardized()


def learn_scalings(
    profiles: Profiles, trains: Bools, among: Bools | None = None
) -> Iterator[Scaling]:
    """`learn_scaling` for each row of training masks. Several share each pass over the matrix."""
    samples, features = profiles.values.shape
    step, median = max(_SUMMARY_CELLS // features, 1), profiles.recipe.impute == "median"
    for some in np.split(trains, range(step, len(trains), step)):
        floors, split = profiles.floors(some), moments.arrange(np.zeros(samples, int), some, 1)
        means, scatters = moments.class_moments(profiles.values, *split, floors, median)
        for train, floor, [centre], [scatter] in zip(some, floors, means, scatters, strict=True):
            yield _scaling(profiles, np.flatnonzero(train), float(floor), centre, scatter, among)


def _scaling(
    profiles: Profiles,
    train: Ints,
    floor: float,
    centre: Floats,
    scatter: Floats,
    among: Bools | None,
) -> Scaling:
    """From each feature's mean and sum of squared deviations, once floored and filled."""
    recipe = profiles.recipe
    constant = len(scatter) - int(np.count_nonzero(scatter > 0))
    allowed = np.ones(len(centre), dtype=bool) if among is None else among.copy()
    if recipe.peaks:
        allowed &= np.bincount(spectra.pick_peaks(centre), minlength=len(centre)) > 0
    if recipe.min_fold is not None or recipe.min_range is not None:
        allowed &= _passes_variation_filter(profiles, train, floor)
    if recipe.top_variance is not None and recipe.top_variance < np.count_nonzero(allowed):
        scores = scatter if allowed.all() else np.where(allowed, scatter, -1.0)
        allowed = _largest(scores, recipe.top_variance)
    kept = np.flatnonzero(allowed)
    if not len(kept):
        raise InputError("No feature passes the filters in [preprocess]; loosen them.")
    if len(kept) < len(centre):
        centre, scatter = centre[kept], scatter[kept]
    fill = centre
    if recipe.impute == "median":
        fill = moments.fillings(moments.frozen(profiles.values), train, kept, floor, True)
    deviation = np.sqrt(scatter / max(len(train) - 1, 1))
    scaling = Scaling(kept, floor, fill, centre, np.where(deviation > 0, deviation, 1.0), constant)
    return scaling if recipe.standardize else scaling.unstandardized()


def scale_panels(profiles: Profiles, trains: Bools, panels: Ints, *, standardize: bool) -> Floats:
    """Splits × samples × features: each split's own columns, scaled by its training samples."""
    recipe, floors = profiles.recipe, profiles.floors(trains)
    orders, bounds = moments.arrange(np.zeros(trains.shape[1], dtype=np.int64), trains, 1)
    return moments.scale_panels(
        moments.frozen(profiles.values),
        orders,
        bounds,
        np.ascontiguousarray(panels),
        floors,
        recipe.impute == "median",
        standardize and recipe.standardize,
    )


def _largest(scores: Floats, count: int) -> Bools:
    """Marks the `count` largest; of equals, the first."""
    cut = np.partition(scores, -count)[-count]
    marked: Bools = scores >= cut
    if spare := np.count_nonzero(marked) - count:
        marked[np.flatnonzero(scores == cut)[-spare:]] = False
    return marked


def _passes_variation_filter(profiles: Profiles, train: Ints, floor: float) -> Bools:
    """Ramaswamy's filter: largest over smallest and largest less smallest, before the log."""
    recipe = profiles.recipe
    low, high = moments.extremes(moments.frozen(profiles.values), train)
    passes: Bools = low <= high
    low, high = (np.where(passes, np.maximum(end, floor), 0.0) for end in (low, high))
    if recipe.transform != "none":
        low, high = np.exp2(low), np.exp2(high)
    high = high + 1e-12 * np.abs(high)  # undoing the log must not turn a tie into a miss
    if recipe.min_fold is not None:
        passes &= high >= recipe.min_fold * low
    if recipe.min_range is not None:
        passes &= high - low >= recipe.min_range
    return passes
