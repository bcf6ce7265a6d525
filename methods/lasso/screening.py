"""Many paths on one matrix, each solved on a few candidate columns.

In a round, every path runs several penalties ahead on its candidates. One float32 product of the
matrix with all their residuals then shows whether any other column should have come in. A path
keeps its fits up to the first such miss, and takes the columns nearest to entry as candidates.
"""

from collections.abc import Sequence

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.lasso.descent import Problem, Singles, Work, descend
from panelforge.methods.lasso.families import Loss

_WIDTH = 512
"""Columns in a product: few enough that BLAS does not first copy them."""
PENALTIES_AHEAD = 10
_SPARE_CANDIDATES = 96
_ROUNDING = 1e-5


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
        """For each round, the unpenalised columns and any that were in, and penalties × those ×
        outputs."""
        self.sizes: list[int] = []
        """How many features each fit has."""
        self.stalled = False
        """Its last fit did not converge, as when covariates separate the outcome: go no further."""
        self.predictors = np.empty((0, *loss.targets.shape))
        """Those of the fits that the last round kept."""
        self._stuck = False

    @property
    def done(self) -> int:
        return len(self.sizes)

    def run(self, matrix: Singles, l1: Floats, tolerances: Floats) -> Singles:
        """Fit on the candidates. Returns residuals over `l1`, (penalties × outputs) × samples."""
        loss, count = self.loss, len(self.columns)
        outputs, samples = loss.targets.shape
        scales = np.zeros(count)
        scales[self.free :] = self.precisions[self.columns[self.free :]].astype(float) ** -0.5
        columns = _as_rows(matrix, self.columns)
        problem = Problem(columns, scales, loss.family, loss.targets, loss.weights, loss.risk_sets)
        states = np.empty((2 + len(l1), count + samples, outputs))
        states[:2, :count] = self.recent
        residuals = np.empty((len(l1), outputs * samples))
        # glmnet standardises a measured outcome, which rescales the ridge's share.
        l2 = l1 * ((1 / self.l1_ratio - 1) / loss.spread)
        # With half of the spare candidates in, a column outside them is likely to be next.
        most = (count + np.count_nonzero(self.recent[1, :, 0])) // 2 + 1
        work = Work.sized(count, outputs, samples)
        flat = states.reshape(len(states), -1)
        fitted, self.stalled = descend(
            problem, l1, l2, tolerances, int(most), flat, residuals, work
        )
        self._states = states[: 2 + fitted]
        scaled = residuals[:fitted] / l1[:fitted, None]
        return scaled.astype(np.float32).reshape(-1, samples)

    def keep(self, count: int) -> None:
        """Go on from that many of the last run's fits."""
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
            squares = np.square(residuals[: kept * outputs] @ matrix.take(some, axis=1))
            sizes = squares.reshape(kept, outputs, -1).sum(axis=1) * self.precisions[some]
            kept = int(np.append((sizes > limit).any(axis=1), True).argmax())
            if not kept:
                break
        self.keep(kept)
        self.stalled &= kept == len(residuals) // outputs
        if kept:
            fits = self._states[2 : 2 + kept, : len(self.columns)]
            held = np.abs(fits) @ np.ones(outputs) > 0
            used = held.any(axis=0) | (np.arange(len(self.columns)) < self.free)
            self.fits.append((self.columns[used], fits[:, used]))
            self.sizes += held[:, self.free :].sum(axis=1).tolist()
        # After a round with no gain the candidates only grow, so the path cannot go in circles.
        self._stuck = not kept
        scores[self.columns] = own
        self.choose(scores)

    def choose(self, scores: Singles) -> None:
        """Take as candidates the columns that are in, and those with the highest scores."""
        stay = np.asarray(self.recent.any(axis=(0, 2)) | self._stuck)
        stay[: self.free] = True
        staying = self.columns[stay]
        scores[staying] = 0
        wanted = min(_SPARE_CANDIDATES + len(staying) // 2, len(scores))
        near = np.flatnonzero(scores >= max(np.partition(scores, -wanted)[-wanted], 1e-30))
        near = near[np.argsort(-scores[near], kind="stable")[:wanted]]
        recent = np.zeros((2, len(staying) + len(near), self.recent.shape[2]))
        recent[:, : len(staying)] = self.recent[:, stay]
        self.columns, self.recent = np.concatenate([staying, near]), recent


@kernel
def _as_rows(matrix: Singles, columns: Ints) -> Singles:
    """Those columns, gathered a few samples at a time so that each is fetched from memory once."""
    rows = np.empty((len(columns), len(matrix)), np.float32)
    for start in range(0, len(matrix), 16):
        some = matrix[start : start + 16]
        for j in range(len(columns)):
            row, column = rows[j][start:], np.uint64(columns[j])
            for i in range(len(some)):
                row[i] = some[i, column]
    return rows


def _scores(matrix: Singles, walks: Sequence[Walk], residuals: list[Singles]) -> Singles:
    """Each column's largest squared gradient in each walk, as if it were standardised there."""
    stacked = np.concatenate(residuals)
    ends = np.cumsum([0, *map(len, residuals)])
    outputs = np.array([len(walk.loss.targets) for walk in walks])
    scores = np.empty((len(walks), matrix.shape[1]), dtype=np.float32)
    sums = np.empty(_WIDTH, dtype=np.float32)
    for start in range(0, matrix.shape[1], _WIDTH):
        _peaks(stacked @ matrix[:, start : start + _WIDTH], ends, outputs, sums, scores, start)
    for own, walk in zip(scores, walks, strict=True):
        own *= walk.precisions
    return scores


@kernel
def _peaks(
    gradients: Singles, ends: Ints, outputs: Ints, sums: Singles, scores: Singles, start: int
) -> None:
    """Each column's largest squared gradient in each path, into `scores` from column `start`.

    A path's rows lie between two `ends`, and its `outputs` rows for one penalty are summed.
    """
    width = gradients.shape[1]
    for path in range(len(scores)):
        out = scores[path][start:]
        for j in range(width):
            out[j] = sums[j] = 0
        for row in range(ends[path], ends[path + 1]):
            own = gradients[row]
            if (row + 1 - ends[path]) % outputs[path]:
                for j in range(width):
                    sums[j] += own[j] * own[j]
            else:
                for j in range(width):
                    out[j] = max(out[j], sums[j] + own[j] * own[j])
                    sums[j] = 0


def begin(matrix: Singles, walks: Sequence[Walk], rank: int = 1) -> Floats:
    """Fit the unpenalised columns alone. Returns each walk's `rank`-th largest gradient."""
    residuals = []
    for walk in walks:
        spread = np.array([walk.loss.spread])
        residuals.append(walk.run(matrix, spread, 1e-8 * spread))
        walk.keep(1)
        walk.stalled = False
        walk.recent[0] = walk.recent[1]
    gradients = np.empty(len(walks))
    rank = min(rank, matrix.shape[1])
    for at, (walk, scores) in enumerate(zip(walks, _scores(matrix, walks, residuals), strict=True)):
        # Where nothing is left to explain, the gradients are rounding errors.
        gradients[at] = max(np.partition(scores, -rank)[-rank] ** 0.5, 1e-6) * walk.loss.spread
        walk.choose(scores)
    return gradients


def advance(matrix: Singles, walks: Sequence[Walk], l1: Floats) -> None:
    """One round along `l1`, the decreasing penalties on the coefficients' sizes."""
    residuals = []
    for walk in walks:
        ahead = l1[walk.done : walk.done + PENALTIES_AHEAD]
        residuals.append(walk.run(matrix, ahead, walk.tolerance * ahead))
    for walk, own, scores in zip(walks, residuals, _scores(matrix, walks, residuals), strict=True):
        walk.review(matrix, own, scores)
