"""Platt's calibration of class scores, for any number of classes and with covariates."""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.kernels.softmax import newton_terms
from panelforge.methods.outcomes.calibration import (
    LEAST_SLOPE,
    Calibration,
    OutOfFold,
    standardised_terms,
)

_WILDEST_SCORE = 30.0
# Weak priors, which matter only where a class is absent or a covariate separates the classes.
_RIDGE, _TERM_RIDGE = 1e-3, 0.5
_MOST_STEPS = 60


def fit_platt(held: OutOfFold, labels: Ints) -> tuple[Calibration, Floats]:
    """The calibration, whose cuts weigh the classes equally, and each slope's standard error."""
    sets, _, classes = held.scores.shape
    finite = np.isfinite(held.scores)
    weights = held.weights * finite[:, np.arange(len(labels)), labels]
    counts = weights @ np.eye(classes)[labels]
    sizes = (weights[:, None] @ np.abs(np.where(finite, held.scores, 0.0)))[:, 0].mean(axis=1)
    scale = np.where(sizes > 0, sizes / np.maximum(counts.sum(axis=1), 1e-9), 1.0)
    scores = np.clip(held.scores / scale[:, None, None], -_WILDEST_SCORE, _WILDEST_SCORE)
    # Platt's targets: a class that was never seen to be wrong is still not certain.
    doubt = (1 / (counts + 2))[:, :, None]
    targets = np.where(np.eye(classes, dtype=bool), 1 - doubt, doubt / (classes - 1))
    terms, means, spreads = standardised_terms(held)
    terms = np.concatenate([np.ones((*weights.shape, 1)), terms], axis=2)

    width = terms.shape[2]
    ridges = np.tile(np.r_[_RIDGE, ([_RIDGE] + [_TERM_RIDGE] * (width - 1)) * classes], (sets, 1))
    theta, priors = np.zeros(ridges.shape), np.log(counts + 0.5)
    theta[:, 1::width] = priors - priors.mean(axis=1, keepdims=True)
    problem = [
        *(np.ascontiguousarray(own.mT) for own in (scores, terms, targets[:, labels])),
        weights,
    ]
    theta, hessian = _minimise(problem, theta, ridges)
    errors = np.sqrt(np.linalg.inv(hessian)[:, 0, 0])
    if (backwards := theta[:, 0] < LEAST_SLOPE).any():
        theta[backwards, 0], ridges[backwards, 0] = 0.0, 1e12
        theta[backwards] = _minimise(problem, theta, ridges)[0][backwards]
    own = theta[:, 1:].reshape(sets, classes, width)
    slopes = np.maximum(theta[:, 0], LEAST_SLOPE) / scale
    effects = own[:, :, 1:].mT / spreads[:, :, None]
    return Calibration(slopes, own[:, :, 0], means, effects, priors), errors / scale


def _minimise(problem: list[Floats], theta: Floats, ridges: Floats) -> tuple[Floats, Floats]:
    """Newton's method with step halving. A set stops on its own, whatever the others do."""
    scores, terms, targets, weights = problem
    weights, trial, theta = weights.copy(), theta.copy(), theta.copy()
    best, steps = np.full(len(theta), np.inf), np.zeros(theta.shape)
    diagonal = ridges[:, :, None] * np.eye(theta.shape[1])
    moving, curvature = np.ones(len(theta), dtype=bool), diagonal.copy()
    for _ in range(_MOST_STEPS):
        loss, gradient, hessian = newton_terms(scores, terms, targets, weights, trial)
        loss += (ridges * trial**2).sum(axis=1) / 2
        better = moving & (loss < best)
        best[better], theta[better] = loss[better], trial[better]
        curvature[better] = (hessian + diagonal)[better]
        gradient += ridges * trial
        steps /= 2
        steps[better] = np.linalg.solve(curvature[better], gradient[better, :, None])[:, :, 0]
        done = moving & (np.abs(steps).max(axis=1) < 1e-2)
        trial = theta - steps
        theta[done], weights[done], moving = trial[done], 0.0, moving & ~done
        if not moving.any():
            break
    return theta, curvature
