"""Paths with glmnet's objective: half the mean deviance plus, for standardised features,
penalty × (l1_ratio × |b| + (1 − l1_ratio) × |b|² / 2).

|b| spans a feature's classes, so that it is in or out for all. Cox models have Efron's ties.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.lasso.descent import COX, LINEAR, MULTINOMIAL
from panelforge.methods.lasso.families import Loss, Response
from panelforge.methods.lasso.screening import PENALTIES_AHEAD, Walk, advance, begin
from panelforge.methods.lasso.standardised import Standardised
from panelforge.methods.matrix import Matrix

__all__ = ["Path", "Response", "cross_validate", "fit_path"]

TOLERANCE = 1e-4
"""How far a gradient may be from optimal, as a share of the penalty."""
_FOLDS_SLACK = 10
"""Of a fold's fit only the deviance is kept, which is far less sensitive."""


@dataclass(frozen=True)
class Path:
    penalties: Floats
    """Decreasing; fewer than asked when the fit saturates, stalls or has enough features."""
    features: Ints
    """The columns that are ever in, in order of entry."""
    coefficients: Floats
    """Penalties × features × outputs, on the scale of the given values."""
    unpenalised: Floats
    """Penalties × covariates × outputs."""
    intercepts: Floats
    """Penalties × outputs; zero for Cox models."""


def fit_path(
    values: Matrix,
    response: Response,
    *,
    covariates: Floats | None = None,
    l1_ratio: float = 1.0,
    penalties: int | Floats = 100,
    min_ratio: float = 0.01,
    most_features: int | None = None,
    tolerance: float = TOLERANCE,
    progress: Callable[[], None] | None = None,
) -> Path:
    """Fit samples × features at the given penalties, or at that many from the one that admits
    nothing down to `min_ratio` of it. The first fit with `most_features` or more is the last.
    """
    return cross_validate(
        values,
        response,
        [],
        covariates=covariates,
        l1_ratio=l1_ratio,
        penalties=penalties,
        min_ratio=min_ratio,
        most_features=most_features,
        tolerance=tolerance,
        progress=progress,
    )[0]


def cross_validate(
    values: Matrix,
    response: Response,
    tests: Sequence[Ints],
    *,
    covariates: Floats | None = None,
    l1_ratio: float = 1.0,
    penalties: int | Floats = 100,
    min_ratio: float = 0.01,
    most_features: int | None = None,
    tolerance: float = TOLERANCE,
    progress: Callable[[], None] | None = None,
    stop_early: bool = True,
) -> tuple[Path, Floats]:
    """The path on all samples, and the mean held-out deviance at each of its penalties.

    Each fold trains on all but its test rows, and keeps its last fit once it saturates. Its
    deviance is what its test rows add to that of the others, which for Cox models is glmnet's
    grouped measure. `stop_early` ends the path once that deviance has clearly turned.
    """
    if not 0 < l1_ratio <= 1:
        raise InputError(f"l1_ratio must be above 0 and at most 1, not {l1_ratio}.")
    data = Standardised(values, covariates)
    losses = [Loss(response), *(Loss(response, test) for test in tests)]
    precisions = data.precisions(np.array([loss.weights for loss in losses]))
    free = np.arange(data.first_feature)
    walks = [
        Walk(loss, precisions[at], free, l1_ratio, tolerance * (_FOLDS_SLACK if at else 1))
        for at, loss in enumerate(losses)
    ]
    largest = begin(data.matrix, walks)[0] * (1 + 1e-5) / l1_ratio
    if isinstance(penalties, int):
        penalties = largest * np.geomspace(1, min_ratio, penalties)
    deviances = _Deviances(walks, len(penalties))
    length = len(penalties)
    while behind := [at for at in range(len(walks)) if deviances.known[at] < length]:
        # A path that runs ahead may do work that an early stop throws away.
        slowest = min(walks[at].done for at in behind)
        behind = [at for at in behind if walks[at].done < slowest + PENALTIES_AHEAD]
        advance(data.matrix, [walks[at] for at in behind], penalties[:length] * l1_ratio)
        for at in behind:
            length = min(length, deviances.record(at))
        if most_features is not None:
            length = min(length, _length_for(walks[0], most_features))
        if stop_early and len(tests):
            length = min(length, deviances.turn(penalties))
        if progress:
            progress()
    return _path(data, walks[0], penalties[:length]), deviances.held_out()[:length]


class _Deviances:
    """What the folds' test rows add to the deviance, and where each path saturates."""

    def __init__(self, walks: list[Walk], penalties: int) -> None:
        self.walks, self.whole = walks, walks[0].loss
        self.known = np.zeros(len(walks), dtype=int)
        self.added = np.zeros((len(walks), penalties))
        self.tested = sum(self.whole.total - walk.loss.total for walk in walks) or 1.0
        share = 0.01 if self.whole.family == COX else 0.001
        self.floors = [
            share * w.loss.deviance(w.loss.intercepts[:, None] + np.zeros_like(w.predictors))[0]
            for w in walks
        ]

    def record(self, at: int) -> int:
        """Take in a walk's last round. Returns the length that the whole path may have."""
        walk, start, length = self.walks[at], self.known[at], self.added.shape[1]
        own = walk.loss.deviance(walk.predictors)
        if at:
            whole = self.whole.deviance(walk.predictors)
            self.added[at, start : walk.done] = whole * self.whole.total - own * walk.loss.total
        self.known[at] = walk.done
        saturated = start + np.flatnonzero(own <= self.floors[at])
        if len(saturated) or walk.stalled:
            last = int(saturated.min(initial=walk.done - 1))
            self.added[at, last:], self.known[at] = self.added[at, last], length
            return length if at else last + 1
        return length

    def held_out(self) -> Floats:
        return np.asarray(self.added[:, : self.known.min()].sum(axis=0) / self.tested)

    def turn(self, penalties: Floats) -> int:
        """The length at which the deviance of a study of this size is far above its least so far,
        or a little above it at under half the penalty.
        """
        curve = self.held_out()
        least = np.minimum.accumulate(curve)
        best = np.maximum.accumulate(np.where(curve == least, np.arange(len(curve)), 0))
        excess = (curve - least) * np.count_nonzero(self.whole.weights)
        if self.whole.family == LINEAR:
            excess /= np.maximum(least, 1e-300)
        far = penalties[: len(curve)] < penalties[best] / 2
        turned = np.flatnonzero(excess > np.where(far, 4, 30))
        return int(turned[0]) + 1 if len(turned) else len(penalties)


def _length_for(walk: Walk, features: int) -> int:
    return next((at + 1 for at, size in enumerate(walk.sizes) if size >= features), 1 << 62)


def _path(data: Standardised, walk: Walk, penalties: Floats) -> Path:
    free = walk.free
    columns = np.unique(np.concatenate([np.arange(free), *(own for own, _ in walk.fits)]))
    fits, at = np.zeros((walk.done, len(columns), len(walk.loss.targets))), 0
    for own, fit in walk.fits:
        fits[at : at + len(fit), np.searchsorted(columns, own)] = fit
        at += len(fit)
    fits = fits[: len(penalties)]
    sizes = np.square(fits[:, free:]).sum(axis=2)
    entries = (sizes > 0).argmax(axis=0)
    at_entry = sizes[entries, np.arange(len(entries))]
    order = np.lexsort((-at_entry, entries))
    order = free + order[at_entry[order] > 0]
    if walk.loss.family == MULTINOMIAL:
        fits -= fits.mean(axis=2, keepdims=True)
    fits /= data.spreads[columns, None]
    intercepts = walk.loss.origin + fits[:, 0] - data.means[columns] @ fits
    if walk.loss.family == COX:
        intercepts[:] = 0
    return Path(penalties, columns[order] - free, fits[:, order], fits[:, 1:free], intercepts)
