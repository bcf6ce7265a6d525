"""Models whose score is `x @ weights.T + intercepts`: Cox's, the linear one, and the lasso's own.

Covariates take part in the fit, unpenalised, but not in the score: calibration adds them back.
"""

from collections.abc import Callable
from functools import reduce
from operator import iadd

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Calls, Predictor, Training, Weights
from panelforge.methods.kernels.moments import moments_of_all
from panelforge.methods.matrix import Matrix, by_rows, centred_gram, weighted_sums
from panelforge.methods.options import StepOptions
from panelforge.methods.outcomes.predictions import Predictions
from panelforge.methods.steps import EVERY_OUTCOME, Shape
from panelforge.methods.survival.cox import fit_cox

_TERM_RIDGE = 1e-3


def reduced(x: Matrix) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The centred samples on their principal components, where a ridge fit is the same but has
    no more unknowns than samples; and the way back from rows of weights on those."""
    if x.shape[1] > len(x):
        lengths, axes = _principal_axes(centred_gram(x))
        return axes * lengths, lambda weights: weighted_sums((weights / lengths) @ axes.T, x)
    centre = moments_of_all(x)[0]
    _, axes = _principal_axes(_scatter(x, centre))
    components = np.empty((len(x), axes.shape[1]))
    for rows, block in by_rows(x):
        np.matmul(block - centre, axes, out=components[rows])
    return components, lambda weights: weights @ axes.T


def _scatter(x: Matrix, centre: Floats) -> Floats:
    return reduce(iadd, (part.T @ part for part in (block - centre for _, block in by_rows(x))))


def _principal_axes(products: Floats) -> tuple[Floats, Floats]:
    squares, axes = np.linalg.eigh(products)
    kept = squares >= min(squares[-1], 1e-10 * abs(squares[-1]))
    return np.sqrt(np.maximum(squares[kept], 1e-30)), axes[:, kept]


class _Linear(Predictor):
    def call(self, x: Floats) -> Predictions:
        scores = x @ self.weights["weights"].T + self.weights["intercepts"]
        return Predictions(scores) if self.n_classes == 1 else Calls.from_log_odds(scores)


class OwnFit(_Linear):
    title = "its own coefficients"
    words = "the penalised fit itself"
    outcomes, needs_own_fit = EVERY_OUTCOME, True

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        if training.fitted is not None:
            return training.fitted
        outputs = training.samples.outcome.outputs  # there was nothing to learn
        return {
            "weights": np.zeros((outputs, training.matrix.shape[1])),
            "intercepts": np.zeros(outputs),
        }


def reducing_seconds(shape: Shape) -> float:
    axes = 8e-11 * min(shape.samples, shape.size) ** 3
    return 1e-9 * shape.samples * shape.size + 0.9 * shape.product_seconds + axes


class RidgeCox(_Linear):
    title = "a Cox model"
    words = "a Cox model with a ridge penalty and Efron’s ties (Verweij and van Houwelingen 1994)"
    keys, outcomes = ("ridge",), ("survival",)

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        newton = shape.samples * (5e-7 + 3e-8 * min(shape.samples, shape.size))
        return 4e-4 + newton + reducing_seconds(shape) * (shape.size > shape.samples)

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        x, terms = training.matrix, training.covariates
        response, (samples, size) = training.samples.outcome.response(), x.shape
        assert response.events is not None
        centre, variance = _centre_and_variance(x)
        # Heavy, since features that were selected on these samples overstate their joint effects.
        ridge = options.ridge or min(10 * size, 1000 + 2 * size) * variance
        columns, back = reduced(x) if size > samples else (x, np.asarray)
        ridges = np.r_[np.full(columns.shape[1], ridge), _TERM_RIDGE * terms.var(axis=0)]
        fit = fit_cox(columns, response.y, response.events, covariates=terms, ridge=ridges)
        weights = back(fit.coefficients[None, : columns.shape[1]])
        return {"weights": weights, "intercepts": -weights @ centre}


class RidgeRegression(_Linear):
    title = "ridge regression"
    words = "ridge regression (Hoerl and Kennard 1970)"
    keys, outcomes = ("ridge",), ("value",)

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        tall = 2 * shape.product_seconds * (shape.size <= shape.samples)
        return super().seconds(options, shape) + reducing_seconds(shape) + tall

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        x, terms, outcome = training.matrix, training.covariates, training.samples.outcome
        (centre, variance), size = _centre_and_variance(x), x.shape[1]
        components, back = reduced(x)
        if terms.size:
            components -= terms @ np.linalg.lstsq(terms, components)[0]
        ridge = options.ridge or min(size / 2, 50 + size / 5) * variance
        gram = components.T @ components + ridge * np.eye(len(components.T))
        weights = back(np.linalg.solve(gram, components.T @ outcome.response().y)[None])
        return {"weights": weights, "intercepts": outcome.response().y.mean() - weights @ centre}


def _centre_and_variance(x: Matrix) -> tuple[Floats, float]:
    """The features' means and mean variance, which is about 1 if they were standardised."""
    means, scatters = moments_of_all(x)
    return means, float(scatters.mean() / len(x) + 1e-9)
