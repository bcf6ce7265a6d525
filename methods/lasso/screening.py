"""Many paths on one matrix, each solved on a few candidate columns.

In a round, every path runs several penalties ahead on its candidates. One float32 product of the
matrix with all their residuals then shows whether any other column should have come in. A path
keeps its fits up to the first such miss, and takes the columns nearest to entry as candidates.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.lasso.descent import Problem, Singles, Work, descend, peaks
from panelforge.methods.lasso.families import Loss

_BLOCK = 1 << 17
"""Numbers that stay in the cache together."""
_PENALTIES_AHEAD = 10
_SPARE_CANDIDATES = 96
_ROUNDING = 1e-5


class Standardised:
    """A float32 copy, columns × samples: ones, the covariates, then the features."""

    def __init__(
        self, values: NDArray[Any], covariates: Floats | None, rows: Ints | None = None
    ) -> None:
        """`rows` picks samples of `values`; `covariates` are those of the picked samples."""
        samples = len(values if rows is None else rows)
        covariates = np.empty((samples, 0)) if covariates is None else covariates
        self.first_feature = 1 + covariates.shape[1]
        columns = self.first_feature + values.shape[1]
        self.matrix = np.empty((columns, samples), dtype=np.float32)
        self.means, self.spreads = np.zeros(columns), np.ones(columns)
        self.matrix[0] = 1
        self._width = max(16, _BLOCK // 4 // samples)
        self._fill(1, covariates, slice(None))
        self._fill(self.first_feature, values, slice(None) if rows is None else rows)

    def _fill(self, at: int, values: NDArray[Any], rows: Ints | slice) -> None:
        for start in range(0, values.shape[1], self._width):
            part = values[rows, start : start + self._width]
            # Measured from one of its own values, a constant column is exactly zero.
            block = np.subtract(part, part[0], dtype=float)
            means = block.mean(axis=0)
            block -= means
            spreads = np.sqrt(np.einsum("ij,ij->j", block, block) / len(block))
            spreads[spreads == 0] = 1
            block *= 1 / spreads
            own = slice(at + start, at + start + len(means))
            self.matrix[own], self.means[own], self.spreads[own] = block.T, means + part[0], spreads

    def precisions(self, weights: Floats) -> Singles:
        """One over each feature's variance under each row of weights; zero where it is constant."""
        found = np.zeros((len(weights), len(self.matrix)), dtype=np.float32)
        for start in range(self.first_feature, len(self.matrix), self._width):
            own = slice(start, start + self._width)
            block = self.matrix[own].astype(float).T
            means = weights @ block
            squares = weights @ np.square(block, out=block)
            variances = squares - means**2
            varies = variances > 1e-10 * squares + 1e-20
            found[:, own] = varies / np.maximum(variances, 1e-20)
        return found


class Walk:
    """One path in progress, in the units of the standardised matrix."""

    def __init__(
        self, loss: Loss, precisions: Singles, unpenalised: Ints, l1_ratio: float, tolerance: float
    ) -> None:
        self.loss, self.precisions, self.free = loss, precisions, len(unpenalised)
        self.l1_ratio, self.tolerance = l1_ratio, tolerance
        self.columns = unpenalised
        self.recent = np.zeros((2, self.free, len(loss.targets)))
        self.recent[:, 0] = loss.intercepts
        self.fits: list[tuple[Ints, Floats]] = []
        """For each round, its columns and penalties × columns × outputs."""
        self.done = 0
        self.predictors = np.empty((0, *loss.targets.shape))
        """Those of the fits that the last round kept."""
        self._misses = 0

    def run(self, matrix: Singles, l1: Floats, tolerances: Floats) -> Singles:
        """Fit on the candidates. Returns residuals over `l1`, (penalties × outputs) × samples."""
        loss, count = self.loss, len(self.columns)
        outputs, samples = loss.targets.shape
        scales = np.zeros(count)
        scales[self.free :] = self.precisions[self.columns[self.free :]].astype(float) ** -0.5
        problem = Problem(
            matrix, self.columns, scales, loss.family, loss.targets, loss.weights, loss.risk_sets
        )
        states = np.empty((2 + len(l1), count + samples, outputs))
        states[:2, :count] = self.recent
        residuals = np.empty((len(l1), outputs * samples))
        # glmnet standardises a measured outcome, which rescales the ridge's share.
        l2 = l1 * ((1 / self.l1_ratio - 1) / loss.spread)
        # With half of the spare candidates in, a column outside them is likely to be next.
        most = (count + np.count_nonzero(self.recent[1, :, 0])) // 2 + 1
        work = Work.sized(count, outputs, samples)
        flat = states.reshape(len(states), -1)
        fitted = descend(problem, l1, l2, tolerances, int(most), flat, residuals, work)
        self._states = states[: 2 + fitted]
        scaled = residuals[:fitted] / l1[:fitted, None]
        return scaled.astype(np.float32).reshape(-1, samples)

    def keep(self, count: int) -> None:
        states, columns = self._states, len(self.columns)
        self.recent = states[count : count + 2, :columns]
        self.predictors = states[2 : 2 + count, columns:].reshape(count, *self.loss.targets.shape)

    def review(self, matrix: Singles, residuals: Singles, scores: Singles) -> None:
        """Keep the fits that missed no column. `scores` are squared gradients over the penalty."""
        outputs = len(self.loss.targets)
        kept = len(residuals) // outputs
        own = scores[self.columns]
        scores[self.columns] = 0
        limit = 1 + max(self.tolerance, _ROUNDING)
        missed = np.flatnonzero(scores > limit)
        for start in range(0, len(missed), _SPARE_CANDIDATES):
            some = missed[start : start + _SPARE_CANDIDATES]
            squares = np.square(residuals[: kept * outputs] @ matrix[some].T)
            sizes = squares.reshape(kept, outputs, -1).sum(axis=1) * self.precisions[some]
            kept = int(np.append((sizes > limit).any(axis=1), True).argmax())
            if not kept:
                break
        self.keep(kept)
        if kept:
            self.fits.append((self.columns, self._states[2 : 2 + kept, : len(self.columns)].copy()))
            self.done += kept
        # After a round with no gain the candidates only grow, so the path cannot go in circles.
        self._misses = 0 if kept else self._misses + 1
        scores[self.columns] = own
        self.choose(scores)

    def choose(self, scores: Singles) -> None:
        stay = self.recent.any(axis=(0, 2)) | (self._misses > 0)
        stay[: self.free] = True
        staying = self.columns[stay]
        scores[staying] = 0
        wanted = min(_SPARE_CANDIDATES + len(staying) // 2, len(scores))
        near = np.flatnonzero(scores >= max(np.partition(scores, -wanted)[-wanted], 1e-30))
        near = near[np.argsort(-scores[near], kind="stable")[:wanted]]
        recent = np.zeros((2, len(staying) + len(near), self.recent.shape[2]))
        recent[:, : len(staying)] = self.recent[:, stay]
        self.columns, self.recent = np.concatenate([staying, near]), recent


def _scores(matrix: Singles, walks: Sequence[Walk], residuals: list[Singles]) -> Singles:
    """Each column's largest squared gradient in each walk, as if it were standardised there."""
    stacked = np.concatenate(residuals)
    ends = np.cumsum([0, *map(len, residuals)])
    outputs = np.array([len(walk.loss.targets) for walk in walks])
    scores = np.empty((len(walks), len(matrix)), dtype=np.float32)
    width = max(256, _BLOCK // len(stacked) // 64 * 64)
    sums = np.empty(width, dtype=np.float32)
    for start in range(0, len(matrix), width):
        peaks(stacked @ matrix[start : start + width].T, ends, outputs, sums, scores, start)
    for own, walk in zip(scores, walks, strict=True):
        own *= walk.precisions
    return scores


def begin(matrix: Singles, walks: Sequence[Walk], rank: int = 1) -> Floats:
    """Fit the unpenalised columns alone. Returns each walk's `rank`-th largest gradient."""
    residuals = []
    for walk in walks:
        spread = np.array([walk.loss.spread])
        residuals.append(walk.run(matrix, spread, 1e-8 * spread))
        walk.keep(1)
        walk.recent[0] = walk.recent[1]
    gradients = np.empty(len(walks))
    rank = min(rank, len(matrix))
    for at, (walk, scores) in enumerate(zip(walks, _scores(matrix, walks, residuals), strict=True)):
        # Where nothing is left to explain, the gradients are rounding errors.
        gradients[at] = max(np.partition(scores, -rank)[-rank] ** 0.5, 1e-6) * walk.loss.spread
        walk.choose(scores)
    return gradients


def advance(matrix: Singles, walks: Sequence[Walk], l1: Floats) -> None:
    """One round along `l1`, the decreasing penalties on the coefficients' sizes."""
    residuals = []
    for walk in walks:
        ahead = l1[walk.done : walk.done + _PENALTIES_AHEAD]
        residuals.append(walk.run(matrix, ahead, walk.tolerance * ahead))
    for walk, own, scores in zip(walks, residuals, _scores(matrix, walks, residuals), strict=True):
        walk.review(matrix, own, scores)
