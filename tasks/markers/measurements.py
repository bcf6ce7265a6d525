"""The features that are tested, and their values on the scale of the tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.preprocess import counts
from panelforge.tasks.context import Context
from panelforge.tasks.overview import count_kept, scaling_of_all

# A time or a value has no smallest class to set the low-count filter by.
_SHARE_THAT_MUST_EXPRESS = 0.25


@dataclass(frozen=True, eq=False)
class Measurements:
    """Nothing here reads which sample has which outcome, so no permutation need repeat it."""

    context: Context

    @property
    def are_counts(self) -> bool:
        return self.context.recipe.transform == "tmm"

    @property
    def as_given(self) -> bool:
        """No transformed copy of the matrix is held."""
        return self.are_counts or self.context.profiles.values is self.context.study.values

    @cached_property
    def _expressed(self) -> Ints:
        study = self.context.study
        smallest = _SHARE_THAT_MUST_EXPRESS * len(study.samples)
        if study.labels is not None:
            smallest = float(self.context.design.class_sizes.min())
        return np.flatnonzero(counts.expressed(study.values, smallest))

    @property
    def low_counts(self) -> int:
        return len(self.context.study.features) - len(self._expressed) if self.are_counts else 0

    @cached_property
    def features(self) -> Ints:
        """Columns of the study."""
        context = self.context
        kept = self._expressed if self.are_counts else np.arange(len(context.study.features))
        if context.recipe.filters:
            kept = np.intersect1d(kept, scaling_of_all(context).features)
        if not len(kept):
            raise InputError(
                "markers: no feature has about ten reads in enough samples. If the values are "
                "not read counts, say what they are in data.kind."
            )
        return kept

    def __len__(self) -> int:
        return len(self.features) if self.are_counts else count_kept(self.context)

    @cached_property
    def _library_sizes(self) -> Floats:
        reads = self.context.study.values.take(self._expressed, axis=1)
        return counts.library_sizes(reads) * counts.normalization_factors(reads)

    def read(self, places: Ints) -> Floats:
        """Samples × these places in `features`. Do not write to it."""
        context, features = self.context, self.features[places]
        if not self.are_counts:
            if self.as_given and len(features) < len(context.study.features):
                return context.study.values.take(features, axis=1)
            return context.profiles.floored(features)
        reads, recipe = context.study.values.take(features, axis=1), context.recipe
        if recipe.floor is not None or recipe.ceiling is not None:
            np.clip(reads, recipe.floor, recipe.ceiling, out=reads)
        return counts.log_cpm(reads, self._library_sizes)
