"""Models whose score is `x @ weights.T + intercepts`: Cox's, the linear one, and the lasso's own.

Covariates take part in the fit, unpenalised, but not in the score: calibration adds them back.
"""

from collections.abc import Callable

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Calls, Predictor, Training, Weights
from panelforge.methods.options import StepOptions
from panelforge.methods.outcomes.predictions import Predictions
from panelforge.methods.steps import EVERY_OUTCOME, Shape
from panelforge.methods.survival.cox import fit_cox

_TERM_RIDGE = 1e-3


def reduced(x: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The centred samples on their principal components, where a ridge fit is the same but has
    no more unknowns than samples; and the way back from rows of weights on those."""
    centre, wide = x.mean(axis=0), x.shape[1] > len(x)
    if wide:
        products = x @ x.T
        products -= products.mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
    else:
        products = x.T @ x - len(x) * np.outer(centre, centre)
    squares, axes = np.linalg.eigh(products)
    kept = squares >= min(squares[-1], 1e-10 * abs(squares[-1]))
    lengths, axes = np.sqrt(np.maximum(squares[kept], 1e-30)), axes[:, kept]
    if wide:
        return axes * lengths, lambda weights: (weights / lengths) @ axes.T @ x
    return x @ axes - centre @ axes, lambda weights: weights @ axes.T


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
            "weights": np.zeros((outputs, training.x.shape[1])),
            "intercepts": np.zeros(outputs),
        }


class _Ridge(_Linear):
    keys = ("ridge",)

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        width = min(shape.samples, shape.size)
        return 1e-3 + 2 * shape.product_seconds + 3e-10 * width**2 * (shape.samples + 3 * width)


class RidgeCox(_Ridge):
    title = "a Cox model"
    words = "a Cox model with a ridge penalty and Efron’s ties (Verweij and van Houwelingen 1994)"
    outcomes = ("survival",)

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        x, terms, response = training.x, training.covariates, training.samples.outcome.response()
        assert response.events is not None
        components, back = reduced(x)
        ridge = options.ridge or _cox_ridge(x)
        ridges = np.r_[np.full(len(components.T), ridge), _TERM_RIDGE * terms.var(axis=0)]
        fit = fit_cox(np.hstack([components, terms]), response.y, response.events, ridge=ridges)
        weights = back(fit.coefficients[None, : len(components.T)])
        return {"weights": weights, "intercepts": -weights @ x.mean(axis=0)}


def _cox_ridge(x: Floats) -> float:
    """Heavy, since features that were selected on these samples overstate their joint effects."""
    return float(min(10 * x.shape[1], 1000 + 2 * x.shape[1])) * _typical_square(x)


class RidgeRegression(_Ridge):
    title = "ridge regression"
    words = "ridge regression (Hoerl and Kennard 1970)"
    outcomes = ("value",)

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        x, terms, outcome = training.x, training.covariates, training.samples.outcome
        components, back = reduced(x)
        components = components - terms @ np.linalg.lstsq(terms, components)[0]
        ridge = options.ridge or _linear_ridge(x)
        gram = components.T @ components + ridge * np.eye(len(components.T))
        weights = back(np.linalg.solve(gram, components.T @ outcome.response().y)[None])
        return {
            "weights": weights,
            "intercepts": outcome.response().y.mean() - weights @ x.mean(axis=0),
        }


def _linear_ridge(x: Floats) -> float:
    return float(min(x.shape[1] / 2, 50 + x.shape[1] / 5)) * _typical_square(x)


def _typical_square(x: Floats) -> float:
    """The mean variance, which is 1 unless the features were not standardised."""
    return float(np.einsum("ij,ij->", x, x) / x.size - np.square(x.mean(axis=0)).mean() + 1e-9)
