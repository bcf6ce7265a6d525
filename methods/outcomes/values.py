"""A measured value as the outcome."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from panelforge.core.measure import Measure
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.lasso.families import Response
from panelforge.methods.outcomes.base import Columns, Outcome
from panelforge.methods.outcomes.calibration import (
    LEAST_SLOPE,
    Calibration,
    CallRule,
    OutOfFold,
    standardised_terms,
)
from panelforge.methods.outcomes.estimate import Accumulator, Estimate, HeldOut, Statistic
from panelforge.methods.outcomes.predictions import Predictions
from panelforge.methods.resampling.design import Design, quantile_strata

_TRAINING_LUCK = 2.0


@dataclass(frozen=True, eq=False)
class ValueSums(Accumulator):
    """For each sample, in standard deviations of the outcome."""

    errors: Floats
    absolute_errors: Floats
    squared_errors: Floats


@dataclass(eq=False)
class Values(Outcome):
    values: Floats

    kind, noun, model = "value", "a measured value", "linear"
    criteria: ClassVar = {"r2": 0.01}
    headline = ("r2", "mean_error")
    split_measure, chance = "r2", 0.0
    accumulator = ValueSums

    @property
    def unit(self) -> float:
        return float(self.values.std()) or 1.0

    @property
    def deviations(self) -> Floats:
        return np.asarray((self.values - self.values.mean()) / self.unit)

    def take(self, rows: Ints) -> "Values":
        return replace(self, values=self.values[rows])

    def strata(self) -> Ints:
        return quantile_strata(self.values)

    def levels(self) -> Ints:
        return np.unique(self.values, return_inverse=True)[1]

    def can_learn(self, trains: Bools) -> Bools:
        return np.array([np.ptp(self.values[train]) > 0 for train in trains])

    def response(self, *, balanced: bool = False) -> Response:
        return Response("linear", self.values)

    def residuals(self, covariates: Floats) -> Floats:
        centred = self.values - self.values.mean()
        return np.asarray(centred - covariates @ np.linalg.lstsq(covariates, centred)[0])

    def fit_calibration(self, held: OutOfFold) -> tuple[Calibration, Floats]:
        terms, means, spreads = standardised_terms(held)
        truth, fits, errors = self.values[held.rows], [], []
        for scores, own, weights in zip(held.scores[:, :, 0], terms, held.weights, strict=True):
            total = max(weights.sum(), 1e-9)
            level, centre = weights @ truth / total, weights @ scores / total
            x = np.column_stack([(scores - centre) / self.unit, own])
            gram = (x.T * weights) @ x + 0.01 * np.eye(len(x.T))
            moments = (truth - level) * weights @ x
            fit = np.linalg.solve(gram, moments)
            noise = weights @ (truth - level - x @ fit) ** 2 / max(total - len(fit) - 1, 1)
            errors.append(np.sqrt(noise * np.linalg.inv(gram)[0, 0]) / self.unit)
            if fit[0] < LEAST_SLOPE * self.unit:
                fit = np.r_[LEAST_SLOPE * self.unit, np.linalg.solve(gram[1:, 1:], moments[1:])]
            fits.append(np.r_[fit[0] / self.unit, level - centre * fit[0] / self.unit, fit[1:]])
        found = np.array(fits)
        effects = (found[:, 2:] / spreads)[:, :, None]
        cuts = np.zeros((len(found), 1))
        return Calibration(found[:, 0], found[:, 1:2], means, effects, cuts), np.array(errors)

    def restate(
        self,
        own: Predictions,
        sets: Ints,
        covariates: Floats,
        calibration: Calibration,
        rule: CallRule,
    ) -> Predictions:
        if not (rule.restate or covariates.shape[1]):
            return own
        return Predictions(calibration.linear(sets, own.scores, covariates))

    def accumulate(self, held: HeldOut, predictions: Predictions) -> tuple[ValueSums, Floats]:
        errors = (predictions.scores[:, 0] - self.values[held.rows]) / self.unit
        explained = 1 - held.ratio_by_split(errors**2, self.deviations[held.rows] ** 2)
        sums = ValueSums(
            *held.common_sums(predictions.scores, explained),
            *map(held.by_sample, (errors, np.abs(errors), errors**2)),
        )
        return sums, explained

    def quick_measure(self, held: HeldOut, scores: Floats) -> float:
        errors = (scores[:, 0] - self.values[held.rows]) / self.unit
        return float(1 - (errors**2).sum() / ((self.deviations[held.rows] ** 2).sum() or np.nan))

    def estimate(self, design: Design, sums: ValueSums, scheme: str) -> "ValueEstimate":
        return ValueEstimate(design, sums, scheme, self)

    def truth_columns(self, rows: Ints) -> Columns:
        return {"value": self.values[rows]}

    def columns(self, predictions: Predictions) -> Columns:
        return {"predicted": predictions.scores[:, 0]}


@dataclass(frozen=True, eq=False)
class ValueEstimate(Estimate):
    """Both measures are ratios of positive sums, so their intervals are even on a log scale."""

    sums: ValueSums
    outcome: Values

    def reach(self, influence: Floats) -> float:
        """Predictions that hardly vary have no influence, yet their own mean is an estimate."""
        if self.scheme != "holdout":
            # Squared errors feel the luck of the training samples more than ranks and calls do.
            # Rivals share that luck, so it widens intervals and leaves the choice alone.
            influence = influence * np.sqrt(_TRAINING_LUCK)
        return super().reach(np.append(influence, 1 / self.independent(self.sums.tested)))

    def _unexplained(self) -> tuple[float, Floats]:
        spread = self.sums.tested * self.outcome.deviations**2
        return self.ratio(self.sums.squared_errors, spread + 1e-12)

    def _sampling_variance(self) -> float:
        return float((self._unexplained()[1] ** 2).sum())

    def _statistics(self) -> dict[str, Statistic | None]:
        left, influence = self._unexplained()
        error, moves = self.ratio(self.sums.absolute_errors * self.outcome.unit, self.sums.tested)
        wide, narrow = (
            float(np.exp(min(self.reach(terms / max(value, 1e-12)), 20)))
            for value, terms in ((left, influence), (error, moves))
        )
        explained = Statistic(
            1 - left, -influence, lambda r2: Measure(r2, 1 - (1 - r2) * wide, 1 - (1 - r2) / wide)
        )
        return {
            "r2": explained if self.outcome.deviations.any() else None,
            "mean_error": Statistic(error, moves, lambda x: Measure(x, x / narrow, x * narrow)),
        }
