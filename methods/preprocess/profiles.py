"""The steps that treat each sample on its own. They learn nothing, so a job runs them once."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.preprocess import spectra
from panelforge.methods.preprocess.recipe import Impute, Recipe, Transform
from panelforge.methods.preprocess.reference import Reference, learn_reference

# Stands for the logarithm of a value of zero or less, until a floor replaces it.
BELOW_ANY_FLOOR = -1100.0


@dataclass(frozen=True, eq=False)
class Profiles:
    """Samples × features."""

    recipe: Recipe
    values: Floats
    lowest: Floats
    """Each sample's smallest logarithm; minus infinity where no floor has to be learnt."""
    reference: Reference | None = None
    eligible: Bools | None = None
    """The features that have enough counts."""

    @property
    def impute(self) -> int:
        """As the kernels number it."""
        return get_args(Impute).index(self.recipe.impute)

    def normalised(self, train: Ints) -> "Profiles":
        """Every sample against the reference that these rows teach, if the recipe has one."""
        if not self.recipe.needs_reference:
            return self
        values = self.values
        if (floor := self.lowest[train].min()) > -np.inf:
            values = np.maximum(values, floor)
        reference, eligible = learn_reference(values, train, self.recipe, floor)
        values = reference.apply(values, values.take(reference.features, axis=1))
        lowest = np.full(len(values), -np.inf)
        return replace(self, values=values, lowest=lowest, reference=reference, eligible=eligible)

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
        some = len(rows) < len(everyone) or not np.array_equal(rows, everyone)
        values = self.values[np.ix_(rows, features)] if some else self.values.take(features, axis=1)
        return np.asarray(np.maximum(values, floor, out=values))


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
    if recipe.transform in ("log2", "log1p", "logcpm"):
        values = values.copy() if values is raw else values
        lowest = np.array([_take_log(sample, recipe.transform) for sample in values])
    return Profiles(recipe, values, lowest)


def _take_log(sample: Floats, transform: Transform) -> float:
    """Transform one sample in place and return its smallest logarithm."""
    if transform != "log2":
        np.maximum(sample, 0.0, out=sample)
        if transform == "logcpm":
            sample *= 1e6 / (np.nansum(sample) or 1.0)
        # One is added after scaling, so that a zero does not reveal the library's size.
        sample += 1.0
    positive = sample > 0
    sample[sample <= 0] = BELOW_ANY_FLOOR
    np.log2(sample, out=sample, where=positive)
    return float(sample.min(where=positive, initial=-BELOW_ANY_FLOOR))
