"""Reference features, against which each sample is measured on its own.

They are chosen on training samples and without the outcome. A model then needs only its panel and
these, and what it keeps of them is an average, never one patient's profile.
"""

from dataclasses import dataclass

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.preprocess import counts
from panelforge.methods.preprocess.recipe import Recipe, Transform

_MOST_FOR_TMM = 1000
_FOR_RANKS = 100
_MOST_CELLS = 4_000_000
# The filter may not read the classes, so it keeps what a tenth of the samples express.
_EXPRESSING_SHARE, _FEWEST_EXPRESSING = 0.1, 3


@dataclass(frozen=True, eq=False)
class Reference:
    transform: Transform
    features: Ints
    profile: Floats
    """Their typical values: counts in a typical library, or else on the transformed scale."""
    library: float = 0.0
    """The size of that library."""
    floor: float = -np.inf
    """The least logarithm, which applies before the reference does."""

    def apply(self, values: Floats, references: Floats) -> Floats:
        """Both are samples × features, the second of the reference features. NaN is skipped."""
        out = np.empty(values.shape)
        if self.transform == "rank":
            for sample, own, ranks in zip(values, references, out, strict=True):
                ladder = np.sort(own[~np.isnan(own)])
                ranks[:] = ladder.searchsorted(sample) + ladder.searchsorted(sample, "right")
                ranks /= np.where(np.isnan(sample), np.nan, 2 * max(len(ladder), 1))
            return out
        known = ~np.isnan(references)
        if self.transform != "tmm":
            gaps = np.nansum(np.maximum(references, self.floor) - self.profile, axis=1)
            shifts = gaps / np.maximum(known.sum(axis=1), 1)
            return np.asarray(np.maximum(values, self.floor) - shifts[:, None])
        # Totals are scaled up to the whole reference, so absent features bias nothing.
        shares = np.maximum((known * self.profile).sum(axis=1), 1e-9) / self.profile.sum()
        totals = np.maximum(np.nansum(references, axis=1), 0.5) / shares
        depths = totals * counts.tmm_factors(references, self.profile, totals) / self.profile.sum()
        gain = 1e6 / (self.library + 2 * counts.PRIOR_COUNT)
        for sample, depth, logs in zip(values, depths, out, strict=True):
            np.maximum(sample * (gain / depth), 0.0, out=logs)
            np.log2(logs + gain * counts.PRIOR_COUNT, out=logs)
        return out


def learn_reference(
    values: Floats, train: Ints, recipe: Recipe, floor: float
) -> tuple[Reference, Bools | None]:
    """The reference and, for counts, the features that pass edgeR's filter."""
    rows = train[:: max(1, len(train) * values.shape[1] // _MOST_CELLS // 8)]
    training = values[rows]
    if recipe.transform == "tmm":
        return _for_counts(training, recipe.references)
    complete = np.flatnonzero(~np.isnan(training.sum(axis=0)))
    if len(complete) < 2:
        raise InputError("Reference features must have no missing values, and too few have none.")
    complete = complete[:: max(1, len(complete) * len(rows) // _MOST_CELLS)]
    training = training[:, complete]
    if recipe.transform == "rank":
        ranks = training.argsort(axis=1, kind="stable").argsort(axis=1, kind="stable")
        # A typical feature of each band of levels, so that the rungs span the whole range. The
        # steadiest would be a bad ladder on a platform that centres every gene.
        bands = np.array_split(
            np.argsort(ranks.mean(axis=0), kind="stable"),
            min(recipe.references or _FOR_RANKS, len(complete)),
        )
        spreads = ranks.std(axis=0)
        chosen = np.sort(
            [band[np.argsort(spreads[band], kind="stable")[len(band) // 2]] for band in bands]
        )
    else:
        level = training - np.median(training - training.mean(axis=0), axis=1)[:, None]
        chosen = _steadiest(level, training > floor, recipe.references or 1)
    profile = training[:, chosen].mean(axis=0)
    return Reference(recipe.transform, complete[chosen], profile, floor=floor), None


def _for_counts(training: Floats, wanted: int | None) -> tuple[Reference, Bools]:
    expressed = counts.expressed(
        training, max(_FEWEST_EXPRESSING, _EXPRESSING_SHARE * len(training))
    )
    libraries = np.maximum(counts.library_sizes(training), 1.0)
    library = float(libraries.mean())
    usable = np.flatnonzero(expressed) if expressed.any() else np.arange(len(expressed))
    typical = (library / libraries / len(training)) @ np.nan_to_num(training[:, usable])
    # The better-measured half, since a ratio of small counts is mostly noise.
    loud = np.flatnonzero(typical >= np.median(typical) * (len(usable) > 200))
    loud = loud[:: -(-len(loud) // _MOST_FOR_TMM)]
    reference = Reference("tmm", usable[loud], typical[loud] + 1e-9, library)
    if wanted is not None:
        own = training.take(reference.features, axis=1)
        chosen = _steadiest(reference.apply(own, own), own > 0, wanted)
        reference = Reference("tmm", usable[loud][chosen], reference.profile[chosen], library)
    return reference, expressed


def _steadiest(logs: Floats, seen: Bools, count: int) -> Ints:
    spreads = np.nan_to_num(logs.std(axis=0), nan=np.inf)
    return np.sort(np.lexsort((spreads, ~seen.all(axis=0) | (spreads == 0)))[:count])
