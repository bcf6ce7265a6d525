"""What is predicted, and the deviance of a prediction."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.lasso.descent import COX, LINEAR, LOGISTIC, MULTINOMIAL
from panelforge.methods.survival.risk_sets import RiskSets

_CODES = {"linear": LINEAR, "logistic": LOGISTIC, "multinomial": MULTINOMIAL, "cox": COX}
_NO_RISK_SETS = RiskSets.of(np.zeros(1), np.ones(1, dtype=bool))
# As in glmnet, so that one confident mistake does not decide a cross-validation.
_LARGEST_SURPRISE = -np.log(1e-5)


@dataclass(frozen=True)
class Response:
    family: Literal["logistic", "multinomial", "cox", "linear"]
    y: NDArray[Any]
    """Class codes from 0, times, or values."""
    events: Bools | None = None
    weights: Floats | None = None

    @property
    def outputs(self) -> int:
        return int(self.y.max()) + 1 if self.family == "multinomial" else 1

    def take(self, rows: Ints) -> "Response":
        events, weights = (None if a is None else a[rows] for a in (self.events, self.weights))
        return replace(self, y=self.y[rows], events=events, weights=weights)


class Loss:
    """A response as the solver reads it. Held-out samples stay in place, with no weight."""

    def __init__(self, response: Response, held_out: Ints | None = None) -> None:
        y = np.asarray(response.y, dtype=float)
        weights = np.ones(len(y)) if response.weights is None else response.weights.astype(float)
        if held_out is not None:
            weights[held_out] = 0
        self.total = float(weights.sum())
        self.weights = weights / self.total
        self.family = _CODES[response.family]
        self.risk_sets = _NO_RISK_SETS
        self.spread = 1.0
        """The standard deviation of a measured outcome."""
        if self.family == COX:
            assert response.events is not None
            self.risk_sets = RiskSets.of(y, response.events, self.weights)
            y = response.events.astype(float)
        self.targets: Floats = y[None].copy()
        """Outputs × samples."""
        if self.family == MULTINOMIAL:
            self.targets = (y == np.arange(response.outputs)[:, None]).astype(float)
        means = self.targets @ self.weights
        if self.family == LINEAR:
            self.intercepts = means
            if np.ptp(y[weights > 0]):
                self.spread = float(np.sqrt((y - means[0]) ** 2 @ self.weights))
        else:
            means = means.clip(1e-10, 1 - 1e-10)
            self.intercepts = np.log(means / (1 - means) if self.family == LOGISTIC else means)

    def deviance(self, predictors: Floats) -> Floats:
        """The deviance for each unit of weight, of fits × outputs × samples."""
        first = predictors[:, 0]
        if self.family == LINEAR:
            return (first - self.targets[0]) ** 2 @ self.weights
        if self.family == COX:
            sets = self.risk_sets
            top = first[:, self.weights > 0].max(axis=1, keepdims=True)
            first = (first - top).clip(-600, 0)
            saturated = np.log(sets.weights * (sets.after - sets.first) * (1 - sets.gone))
            at_risk = np.log(sets.sums((np.exp(first) * self.weights).T))
            own = first @ (self.weights * self.targets[0])
            return np.asarray(2 * (sets.weights @ at_risk - sets.weights @ saturated - own))
        if self.family == LOGISTIC:
            against = np.minimum(first * (1 - 2 * self.targets[0]), _LARGEST_SURPRISE)
            surprise = np.log1p(np.exp(against))
        else:
            shifted = predictors - predictors.max(axis=1, keepdims=True)
            surprise = np.log(np.exp(shifted).sum(axis=1)) - (shifted * self.targets).sum(axis=1)
        return np.asarray(2 * np.minimum(surprise, _LARGEST_SURPRISE) @ self.weights)
