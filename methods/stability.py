"""Stability selection, with its false discovery rate set by shuffled outcomes.

On each half of the samples, elastic nets are fitted at a few penalties to the outcome and to
every one of a fixed set of shuffles of it. A feature's score is the number of fits that hold it:
the area under its stability path. The shuffles show what scores chance gives.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.lasso.families import Loss, Response
from panelforge.methods.lasso.screening import Walk, advance, begin
from panelforge.methods.lasso.standardised import Standardised
from panelforge.methods.matrix import Matrix
from panelforge.methods.streams import Stream

SUBSAMPLES = 50
SHUFFLES = 39
_L1_RATIO = 0.25
_PENALTIES = np.linspace(1.8, 1, 4)
"""As multiples of the gradient that `_BY_CHANCE` features exceed with a shuffled outcome."""
_BY_CHANCE = 40
_TOLERANCE = 1e-2
_LARGEST_SUBSAMPLE = 2500
_MOST_BATCH_TERMS = 20


@dataclass(frozen=True)
class Stability:
    frequency: Floats
    """The share of subsamples that chose each feature."""
    score: Floats
    """The same, averaged over the penalties. `fdr` falls as it rises."""
    fdr: Floats
    """For calling a feature related to the outcome, given the covariates and batches."""


def count_selections(
    values: Matrix,
    response: Response,
    stream: Stream,
    subsamples: range,
    *,
    covariates: Floats | None = None,
    groups: NDArray[Any] | None = None,
    batches: NDArray[Any] | None = None,
    shuffles: int = SHUFFLES,
    progress: Callable[[], None] | None = None,
) -> NDArray[np.uint16]:
    """Counts to be summed over shards, (2 + shuffles) × features: the subsamples that chose each
    feature, then the fits that held it, for the outcome and for each shuffle.

    Subsamples 2k and 2k + 1 are complementary. Groups stay whole; shuffles stay within batches,
    and take the covariates along with the outcome. The response's weights are not used.
    """
    samples, features = values.shape
    groups = np.arange(samples) if groups is None else _codes(groups)
    batches = np.zeros(samples, dtype=np.int64) if batches is None else _codes(batches)
    covariates = np.empty((samples, 0)) if covariates is None else covariates
    shuffler = _Shuffler(response, groups, batches)
    donors = [np.arange(samples)]
    donors += [shuffler.donors(stream.child("shuffle", at).generator()) for at in range(shuffles)]
    batch_terms = np.arange(1, batches.max() + 1 if batches.max() <= _MOST_BATCH_TERMS else 1)
    shared, terms = 1 + len(batch_terms), covariates.shape[1]
    counts = np.zeros((2 + shuffles, features), dtype=np.uint16)
    for number in subsamples:
        rows = shuffler.half(stream.child("half", number // 2).generator(), number % 2)
        given = [batches[rows, None] == batch_terms, *(covariates[own[rows]] for own in donors)]
        data = Standardised(values, np.hstack(given), rows)
        precisions = (np.arange(data.matrix.shape[1]) >= data.first_feature).astype(np.float32)
        walks = []
        for at, own in enumerate(donors):
            loss = Loss(_evened(response.take(own[rows])))
            free = np.append(np.arange(shared), shared + at * terms + np.arange(terms))
            walks.append(Walk(loss, precisions, free, _L1_RATIO, _TOLERANCE))
        varying = np.count_nonzero(data.matrix[0, data.first_feature :])
        rank = min(_BY_CHANCE, 1 + int(varying) // 4)
        # The median treats the outcome and its shuffles alike, which keeps them exchangeable.
        l1 = np.median(begin(data.matrix, walks, rank)) * _PENALTIES
        while behind := [walk for walk in walks if walk.done < len(l1) and not walk.stalled]:
            advance(data.matrix, behind, l1)
        before = counts[1].copy()
        for own, walk in zip(counts[1:], walks, strict=True):
            for columns, fits in walk.fits:
                held = fits[:, walk.free :].any(axis=2).sum(axis=0, dtype=np.uint16)
                own[columns[walk.free :] - data.first_feature] += held
        counts[0] += counts[1] > before
        if progress:
            progress()
    return counts


def stability(counts: NDArray[Any], subsamples: int) -> Stability:
    """From `count_selections`, summed over that many subsamples.

    At a score, the rate is the mean number of features that reach it, over the shuffles and the
    outcome itself, as a share of the outcome's. Correlated features reach a score together, so no
    rate is put below the permutation P of the least one. That makes it exact on pure noise, and
    never below 1 / (1 + shuffles).
    """
    scores, levels = counts[1:], int(counts[1:].max()) + 1
    tallies = np.array([np.bincount(own, minlength=levels) for own in scores])
    reaching = np.cumsum(tallies[:, ::-1], axis=1)[:, ::-1]
    ratios = np.where(reaching, reaching.mean(axis=0) / np.maximum(reaching, 1), np.inf)
    least = ratios.min(axis=1)
    rates = np.maximum(np.minimum.accumulate(ratios[0]), np.mean(least <= least[0]))
    score = scores[0] / (subsamples * len(_PENALTIES))
    return Stability(counts[0] / subsamples, score, rates[scores[0]])


def subsample_seconds(samples: int, features: int, outputs: int = 1) -> float:
    """About what one subsample costs one core. `outputs` is `Response.outputs`."""
    rows = min(samples / 2, _LARGEST_SUBSAMPLE)
    screening = features * (2e-7 + 4e-8 * outputs + rows * (4e-9 + 1.4e-9 * outputs))
    return screening + 5e-3 + 8e-6 * rows * outputs


def _evened(response: Response) -> Response:
    """Weights under which every class adds the same noise to a gradient, as in an F test.

    If classes weighed the same, the noise of the smallest would hide the signal of the rest.
    """
    if response.family != "multinomial":
        return replace(response, weights=None)
    return replace(response, weights=np.bincount(response.y)[response.y] ** -0.5)


def _codes(labels: NDArray[Any]) -> Ints:
    return np.unique(labels, return_inverse=True)[1]


def _permutation_within(blocks: Ints, random: np.random.Generator) -> Ints:
    """Members of a negative block stay where they are."""
    found, moving = np.arange(len(blocks)), np.flatnonzero(blocks >= 0)
    both = moving, random.permutation(moving)
    places, takers = (own[np.argsort(blocks[own], kind="stable")] for own in both)
    found[places] = takers
    return found


class _Shuffler:
    """Halves and shuffles that respect groups and batches."""

    def __init__(self, response: Response, groups: Ints, batches: Ints) -> None:
        self.groups, self.sizes = groups, np.bincount(groups)
        self.members = np.lexsort((batches, groups))
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.places = self.members.argsort() - self.starts[groups]
        first, last = self.members[self.starts], self.members[self.starts + self.sizes - 1]
        self.batch_of_group = _codes(batches[first] * len(batches) + batches[last])
        differs = response.y != response.y[first][groups]
        if response.events is not None:
            differs |= response.events != response.events[first][groups]
        varies = np.bincount(groups, differs) > 0
        # A group with one outcome trades it with another; the rest shuffle theirs inside.
        self.between = np.where(varies, -1, self.batch_of_group)
        inside = groups * len(batches) + batches
        self.within = np.where(varies[groups], inside, -1)

    def donors(self, random: np.random.Generator) -> Ints:
        """For each sample, the one whose outcome it takes."""
        partners = _permutation_within(self.between, random)[self.groups]
        traded = self.members[self.starts[partners] + self.places % self.sizes[partners]]
        return np.asarray(traded[_permutation_within(self.within, random)])

    def half(self, random: np.random.Generator, side: int) -> Ints:
        """Every other group of each batch. It cannot heed the classes, which shuffles change."""
        order = np.lexsort((random.random(len(self.sizes)), self.batch_of_group))
        chosen = random.permutation(order[side % len(order) :: 2])
        chosen = chosen[: 1 + np.searchsorted(np.cumsum(self.sizes[chosen]), _LARGEST_SUBSAMPLE)]
        return np.flatnonzero(np.bincount(chosen, minlength=len(self.sizes))[self.groups])
