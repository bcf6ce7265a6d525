"""Moderated t and F, and score tests, under Freedman and Lane's permutations.

What is permuted is each feature's residuals on the strata and covariates, with 0 for a gap. The
outcome then explains a share B of their variance and the covariates a share C, and the squared
statistic is gain × B / (offset − B − C). For a feature with no gaps that is limma's.

A feature's gaps can be tested too, as a further column that is 1 where it was detected.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.kernels.inlined import class_sums
from panelforge.methods.kernels.inlined.statistics import LARGEST
from panelforge.methods.markers.hypotheses import LARGEST_BLOCK, Hypotheses
from panelforge.methods.markers.layout import CELLS_AT_ONCE, Members, Tiles, tiled
from panelforge.methods.markers.moderation import VariancePrior
from panelforge.methods.markers.observations import Orders
from panelforge.methods.markers.regression import Fits, Regression
from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.permutations import Labellings

Columns: TypeAlias = Callable[[Ints], Floats]
"""Gives samples × these features; NaN is missing."""

FEWEST_DETECTIONS = 3
"""Detection is tested where so many rows have a value, and so many have none."""
_SELDOM_SEEN = 30
# With so many rows for each covariate, C hardly differs from its mean.
_ROWS_THAT_FIX_C = 100
# No family-wise bar is as high as this squared statistic.
_FARTHEST_TAIL = 36.0


@dataclass(frozen=True, eq=False)
class Shuffling:
    """What a permutation of a regression moves, and so what it costs."""

    regression: Regression
    joint: bool

    @property
    def by_labels(self) -> bool:
        """Rows of one class in one stratum are all alike."""
        return self.regression.labels is not None and not self.regression.covariates.size

    @property
    def by_sums(self) -> bool:
        """Each class's plain sum gives the statistic."""
        stratified = len(self.regression.observations.sizes) > 1
        return self.by_labels and not (self.joins_classes and stratified)

    @property
    def joins_classes(self) -> bool:
        return self.joint and self.regression.outcome.shape[1] > 1

    @cached_property
    def labellings(self) -> Labellings | Orders:
        """The distinct ways of giving the outcome to the rows."""
        rows, labels = self.regression.observations, self.regression.labels
        if labels is None:
            return Orders(rows)
        return Labellings.of(
            Design(labels, int(labels.max()) + 1, np.arange(len(rows)), rows.strata)
        )

    @cached_property
    def shuffles(self) -> Labellings | Orders:
        return self.labellings if self.by_labels else Orders(self.regression.observations)

    @cached_property
    def tested(self) -> Floats:
        """Rows × terms, each of length 1 or 0."""
        if self.joint:
            return self.regression.joint_basis
        lengths = np.linalg.norm(self.regression.adjusted, axis=0)
        return np.asarray(self.regression.adjusted / np.where(lengths > 0, lengths, 1))

    @cached_property
    def refits(self) -> bool:
        rows, given = self.regression.observations, self.regression.covariates.shape[1]
        return bool(len(rows) - len(rows.sizes) < _ROWS_THAT_FIX_C * given)

    @cached_property
    def regressors(self) -> Floats:
        """What the residuals are multiplied by, unless `by_sums`."""
        rows, given = self.regression.observations, self.regression.covariates
        if self.refits:
            return np.hstack([self.tested, given])
        return np.asarray(self.tested / np.sqrt(1 - given.shape[1] / (len(rows) - len(rows.sizes))))


@dataclass(frozen=True, eq=False)
class LinearTests(Hypotheses):
    """Its columns are the features' levels, followed by the detection of some of them."""

    shuffling: Shuffling
    columns: Columns
    n_features: int
    trend: bool = False
    """The prior variance depends on the mean."""
    detection: bool = False
    score_test: bool = False
    """Nothing is moderated, and the squared statistic is freedom × B / (1 − C)."""

    @property
    def regression(self) -> Regression:
        return self.shuffling.regression

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.regression.observations), len(self.features)

    @property
    def joint(self) -> bool:
        return self.shuffling.joint

    @cached_property
    def summed(self) -> Ints:
        terms = self.regression.outcome.shape[1]
        return np.arange(terms) if terms > 1 else np.array([1])

    @property
    def block(self) -> int:
        if self.shuffling.by_sums:
            return super().block
        rows, terms = self.shuffling.regressors.shape
        return max(int(np.clip((1 << 16) // rows, 32, LARGEST_BLOCK)) // terms, 4)

    @cached_property
    def _levels(self) -> Fits:
        return self._fit(np.arange(self.n_features), detection=False)

    @cached_property
    def features(self) -> Ints:
        """The feature of each column."""
        seen, rows = self._levels.seen, len(self.regression.observations)
        patchy = (np.minimum(seen, rows - seen) >= FEWEST_DETECTIONS) & self.detection
        return np.concatenate([np.arange(self.n_features), np.flatnonzero(patchy)])

    @cached_property
    def fits(self) -> Fits:
        if not len(patchy := self.features[self.n_features :]):
            return self._levels
        return Fits.joined([self._levels, self._fit(patchy, detection=True)])

    def _fit(self, features: Ints, detection: bool) -> Fits:
        rows, terms = self.regression.outcome.shape
        terms += self.regression.covariates.shape[1]
        stride = max(CELLS_AT_ONCE // max(rows, terms**2 // 8), 32)
        parts = np.split(features, range(stride, len(features), stride))
        return Fits.joined([self.regression.fit(self._read(part, detection)) for part in parts])

    def read(self, columns: Ints) -> Floats:
        """A new array of rows × these columns."""
        return self._read(self.features[columns], columns >= self.n_features)

    def _read(self, features: Ints, detection: Bools | bool) -> Floats:
        block = self.regression.observations.average(self.columns(features))
        if np.any(detection):
            np.copyto(block, ~np.isnan(block), where=detection)
        return block

    @cached_property
    def prior(self) -> VariancePrior:
        levels = self._levels
        if self.score_test:
            return VariancePrior(0.0, np.zeros(self.n_features))
        freedoms = levels.freedoms - levels.ranks
        usable = (freedoms > 0) & (levels.totals > 0)
        variances = (levels.totals - levels.explained) / np.where(usable, freedoms, np.nan)
        return VariancePrior.of(variances, freedoms, levels.means if self.trend else None)

    @cached_property
    def _priors(self) -> tuple[Floats, Floats]:
        """Each column's prior degrees of freedom, and the sum of squares that they add.

        Detection takes its own variance as a prior worth twice its rows. That keeps a perfect
        split finite, near the likelihood ratio of a 2 × 2 table.
        """
        own, prior = slice(self.n_features, None), self.prior
        weight = 0 if self.score_test else 2
        freedoms = np.full(len(self.features), prior.freedom)
        freedoms[own] = weight * self.fits.freedoms[own]
        squares = np.concatenate([prior.freedom * prior.variances, weight * self.fits.totals[own]])
        return freedoms, squares

    def moderated(self) -> tuple[Floats, Floats]:
        """Contrasts × columns: limma's t or F, NaN where there is none; and each column's
        degrees of freedom for it.
        """
        fits, (prior_freedoms, prior_squares) = self.fits, self._priors
        if self.joint:
            explained, ranks = fits.explained[None], np.where(fits.ranks > 0, fits.ranks, np.nan)
            freedoms = fits.freedoms - fits.ranks
        else:
            explained = fits.scores**2 / np.where(fits.information > 0, fits.information, np.nan)
            ranks, freedoms = np.ones(1), fits.freedoms - 1
        left = np.maximum(fits.totals - explained, 0) + prior_squares
        explained = np.where(freedoms > 0, explained * (fits.totals > 0), np.nan)
        top = explained / ranks * (freedoms + prior_freedoms)
        squares = top / np.maximum(left, top * LARGEST**-2 + 1e-100)
        pooled = np.maximum(fits.freedoms - fits.ranks, 0)[: self.n_features].sum()
        statistics = squares if self.joint else np.copysign(np.sqrt(squares), fits.scores) + 0.0
        return statistics, np.minimum(freedoms + prior_freedoms, pooled)

    def parametric_p(self) -> Floats:
        """Contrasts × features, from the moderated statistic's own distribution."""
        from scipy.special import fdtrc

        statistics, freedoms = self.moderated()
        ranks, squares = (self.fits.ranks, statistics) if self.joint else (1, statistics**2)
        return np.asarray(fdtrc(ranks, freedoms, squares)[:, : self.n_features])

    @cached_property
    def _constants(self) -> tuple[Floats, Floats]:
        """What each column's residuals are multiplied by, and its gain and offset."""
        fits, (prior_freedoms, prior_squares) = self.fits, self._priors
        rank = self.shuffling.tested.shape[1] if self.joint else 1
        totals = np.where((fits.totals > 0) & (fits.freedoms > 1), fits.totals, np.inf)
        freedoms = np.maximum(fits.freedoms - (0 if self.score_test else rank), 1)
        gains = (freedoms + prior_freedoms) / rank
        seen = fits.seen[self.features].astype(np.int64)
        rows, levels, rest = self.shape[0], slice(self.n_features), slice(self.n_features, None)
        factors = 1 / totals
        if (seen < rows).any():
            factors[levels] /= _reach_of_rows(self.shuffling.tested)[seen[levels]]
            gains[rest] *= _tail_discount(self.shuffling.tested, seen[rest] / rows)
        return np.sqrt(factors), np.array([gains, 1 + prior_squares / totals])

    def tiles(self, features: Ints) -> Tiles:
        shuffling, kind = self.shuffling, class_sums.LINEAR_F if self.joint else class_sums.LINEAR_T
        by_table = shuffling.by_sums and len(self.summed) == 1
        width = class_sums.NARROW if by_table else class_sums.WIDE
        values, constants = tiled(features, self.shape[0], width, self._prepare)
        if shuffling.by_sums:
            terms = self.regression.outcome if shuffling.joins_classes else self.regression.adjusted
            squares = np.square(terms).sum(axis=0)
            classes, scales = self.summed, 1 / np.where(squares > 0, squares, np.inf)
        else:
            classes = np.arange(shuffling.regressors.shape[1])
            scales = np.ones(shuffling.tested.shape[1])
        return Tiles(
            values, constants, classes, scales, len(features), kind, False, False, self.score_test
        )

    def _prepare(self, columns: Ints) -> tuple[Floats, Floats]:
        factors, constants = self._constants
        block = self.regression.residuals(self.read(columns), self.fits.slopes[:, columns])
        block *= factors[columns]
        return block, constants[:, columns]

    def members(self, labellings: Ints) -> Members:
        if self.shuffling.by_sums:
            return Members.of_classes(labellings, max(len(self.summed), 2), self.summed)
        if self.shuffling.by_labels:
            # The rows are in order of stratum and class, so a label's place gives its regressors.
            keys = self.regression.observations.strata * len(self.summed) + labellings
            labellings = np.searchsorted(np.sort(keys[0]), keys)
        return Members.of_regressors(labellings, self.shuffling.regressors)

    def observed(self) -> Members:
        shuffling, labels = self.shuffling, self.regression.labels
        if shuffling.by_labels and labels is not None:
            return self.members(labels[None])
        regressors = shuffling.regressors if shuffling.refits else shuffling.tested
        return Members.of_regressors(np.arange(self.shape[0])[None], regressors)


def _reach_of_rows(tested: Floats) -> Floats:
    """For 0, 1, … rows with values: a generous figure for the share of the outcome's variance
    that they hold. Dividing B by it makes up for the gaps, whatever the outcome of those rows.

    A feature that is seldom seen gets nothing back, so that it cannot set the bar for the rest.
    """
    rows, squares = len(tested), np.square(tested)
    counts = np.arange(rows + 1)
    most = np.concatenate([[0], np.sort(squares.sum(axis=1))[::-1].cumsum()])
    spread = np.sqrt(counts * (rows - counts) / rows) * squares.std(axis=0).max()
    reach = np.minimum(np.minimum(most, counts / rows + 3 * spread), 1.0)
    reach[-1] = 1.0
    return np.where(counts < min(rows / 2, _SELDOM_SEEN), 1.0, reach)


def _tail_discount(tested: Floats, shares: Floats) -> Floats:
    """For detection in these shares of the rows: a factor that brings the squared statistic down
    to its likelihood ratio, where a few values or a small class give it a long tail.
    """
    from scipy.special import expit, logit

    grid = np.linspace(0, np.log(len(tested) - 1), 12)
    discounts = np.ones(len(grid))
    for term in tested.T[tested.any(axis=0)]:
        weights, counts = np.unique(term.round(4), return_counts=True)
        weights -= np.average(weights, weights=counts)
        tilts = np.geomspace(0.02, 20, 24) / np.abs(weights).max()
        tilts = np.concatenate([-tilts, tilts])
        for place, odds in enumerate(grid):
            tilted = odds + tilts[:, None] * weights
            sums = expit(tilted) @ (counts * weights)
            cumulants = (np.logaddexp(0, tilted) - np.logaddexp(0, odds)) @ counts
            ratios = 2 * (tilts * sums - cumulants)
            squares = sums**2 / (expit(odds) * expit(-odds) * (counts @ weights**2))
            near = ratios <= _FARTHEST_TAIL
            discounts[place] = (ratios / squares).min(where=near, initial=discounts[place])
    return np.asarray(np.interp(np.abs(logit(shares)), grid, discounts))
