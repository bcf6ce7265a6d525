"""A time to an event, with censoring, as the outcome."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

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
from panelforge.methods.outcomes.predictions import Predictions, Risks
from panelforge.methods.resampling.design import Design
from panelforge.methods.survival import measures
from panelforge.methods.survival.cox import baseline_hazard, fit_cox, martingale_residuals

RISK_GROUPS = ["low", "high"]
# A weak prior, which matters only where a covariate's category has no event.
_RIDGE = 0.5
_WITHIN_SPLITS = 0.8


@dataclass(frozen=True, eq=False)
class SurvivalSums(Accumulator):
    """For each sample. Risks are compared only within a split."""

    harrell: Floats
    """× its concordant and its comparable pairs; likewise the next two."""
    uno: Floats
    at_horizon: Floats
    forecasts: Floats
    """How often it was given a chance of being event-free, and a risk group."""
    event_free: Floats
    high_risk: Floats
    brier: Floats


@dataclass(eq=False)
class Survival(Outcome):
    times: Floats
    events: Bools
    horizon: float

    kind, noun, model = "survival", "a time to an event", "cox"
    criteria: ClassVar = {"c_index": 0.01}
    headline = ("c_index", "horizon_auc")
    split_measure, chance = "c_index", 0.5
    accumulator = SurvivalSums

    def take(self, rows: Ints) -> "Survival":
        return replace(self, times=self.times[rows], events=self.events[rows])

    def strata(self) -> Ints:
        """Censored samples, and events; with twenty of those, the early and the late apart."""
        late = self.events.sum() >= 20 and self.times > np.median(self.times[self.events])
        return np.unique(self.events * (1 + late), return_inverse=True)[1]

    def levels(self) -> Ints:
        return np.unique(np.c_[self.times, self.events], axis=0, return_inverse=True)[1]

    def can_learn(self, trains: Bools) -> Bools:
        return np.asarray(((trains & self.events).sum(axis=1) > 0) & (trains.sum(axis=1) > 1))

    def response(self, *, balanced: bool = False) -> Response:
        return Response("cox", self.times, self.events)

    def residuals(self, covariates: Floats) -> Floats:
        risks = None
        if covariates.shape[1]:
            ridge = _RIDGE * covariates.var(axis=0) + 1e-9
            fit = fit_cox(covariates, self.times, self.events, ridge=ridge)
            risks = covariates @ fit.coefficients
        return martingale_residuals(self.times, self.events, risks)

    def fit_calibration(self, held: OutOfFold) -> tuple[Calibration, Floats]:
        """The linear predictor is the log of the cumulative hazard at the horizon, and the cut is
        its median."""
        terms, means, spreads = standardised_terms(held)
        fits = []
        for scores, own, weights in zip(held.scores[:, :, 0], terms, held.weights, strict=True):
            known = weights > 0
            times, events = self.times[held.rows[known]], self.events[held.rows[known]]
            if not events.any():
                fits.append(np.r_[LEAST_SLOPE, np.inf, -9.0, 0.0, np.zeros(own.shape[1])])
                continue
            centre, unit = scores[known].mean(), scores[known].std() or 1.0
            x, copies = np.c_[(scores - centre) / unit, own][known], known.sum() / weights.sum()
            fit = fit_cox(x, times, events, ridge=_RIDGE * copies)
            found = fit.coefficients
            if found[0] < LEAST_SLOPE:
                found = np.r_[LEAST_SLOPE, found[1:]]
                if len(found) > 1:
                    found[1:] = fit_cox(x[:, 1:], times, events, ridge=_RIDGE * copies).coefficients
            level = np.log(max(baseline_hazard(times, events, x @ found, self.horizon), 1e-9))
            slope, error = found[0] / unit, np.sqrt(fit.covariance[0, 0] * copies) / unit
            cut = level + np.median(x @ found)
            fits.append(np.r_[slope, error, level - slope * centre, cut, found[1:]])
        slopes, errors, intercepts, cuts, effects = np.split(np.array(fits), [1, 2, 3, 4], axis=1)
        effects = (effects / spreads)[:, :, None]
        return Calibration(slopes[:, 0], intercepts, means, effects, cuts), errors[:, 0]

    def restate(
        self,
        own: Predictions,
        sets: Ints,
        covariates: Floats,
        calibration: Calibration,
        rule: CallRule,
    ) -> Risks:
        linear = calibration.linear(sets, own.scores, covariates)
        restated = rule.restate or covariates.shape[1]
        return Risks(
            linear - calibration.cuts[sets] if restated else own.scores,
            np.exp(-np.exp(np.minimum(linear[:, 0], 50))),
            (linear > calibration.cuts[sets])[:, 0],
        )

    def accumulate(self, held: HeldOut, predictions: Predictions) -> tuple[SurvivalSums, Floats]:
        times, events = self.times[held.rows], self.events[held.rows]
        pairs = self.pairs(held, predictions.scores[:, 0])
        by_split = held.ratio_by_split(*pairs[0].T)
        forecast: list[NDArray[Any]] = [np.zeros(len(times))] * 4
        if isinstance(predictions, Risks):
            free, censoring = predictions.event_free, self._censoring()
            brier = measures.brier_terms(times, events, free, censoring, self.horizon)
            forecast = [np.ones(len(times)), free, predictions.high_risk * 1.0, brier]
        common = held.common_sums(predictions.scores, by_split)
        return SurvivalSums(*common, *map(held.by_sample, [*pairs, *forecast])), by_split

    def pairs(self, held: HeldOut, risks: Floats) -> Floats:
        """Harrell's, Uno's and the horizon's × rows × concordant and comparable."""
        pairs, censoring = np.zeros((3, len(risks), 2)), self._censoring()
        for rows, split in self._splits(held, risks):
            counts = (
                measures.concordance_counts(*split),
                measures.uno_counts(*split, censoring, self.horizon),
                measures.auc_counts(*split, censoring, self.horizon),
            )
            pairs[:, rows] = np.array(counts).transpose(0, 2, 1) / len(rows)
        return pairs

    def _censoring(self) -> measures.Censoring:
        return measures.Censoring.of(self.times, self.events)

    def quick_measure(self, held: HeldOut, scores: Floats) -> float:
        counts = [
            measures.concordance_counts(*split) for _, split in self._splits(held, scores[:, 0])
        ]
        concordant, comparable = np.hstack(counts).sum(axis=1)
        return float(concordant / (comparable or np.nan))

    def _splits(
        self, held: HeldOut, risks: Floats
    ) -> Iterator[tuple[Ints, tuple[Floats, Bools, Floats]]]:
        for rows in np.split(np.arange(len(risks)), np.flatnonzero(np.diff(held.splits)) + 1):
            yield rows, (self.times[held.rows[rows]], self.events[held.rows[rows]], risks[rows])

    def estimate(self, design: Design, sums: SurvivalSums, scheme: str) -> "SurvivalEstimate":
        return SurvivalEstimate(design, sums, scheme, self)

    def truth_columns(self, rows: Ints) -> Columns:
        return {"time": self.times[rows], "event": self.events[rows] * 1}

    def columns(self, predictions: Predictions) -> Columns:
        columns: Columns = {"risk": predictions.scores[:, 0]}
        if isinstance(predictions, Risks):
            columns |= {
                "risk_group": predictions.high_risk * 1,
                "event_free": predictions.event_free,
            }
        return columns

    @property
    def vocabulary(self) -> dict[str, list[str]]:
        return {"risk_group": RISK_GROUPS}


def usual_horizon(times: Floats, events: Bools) -> float:
    """The median follow-up time to two digits, within the span where events are still seen and
    samples still followed."""
    seen = times[events] if events.any() else times
    middle = np.clip(np.median(times), *np.quantile(seen, [0.25, 0.8]))
    return float(f"{middle:.2g}") or float(seen.max()) or 1.0


@dataclass(frozen=True, eq=False)
class SurvivalEstimate(Estimate):
    sums: SurvivalSums
    outcome: Survival

    @cached_property
    def noise_inflation(self) -> float:
        """Counts within small splits overstate the variance, since each pair's own noise is in
        both of its samples."""
        return max(_WITHIN_SPLITS * super().noise_inflation, 1.0)

    def _concordance(self, pairs: Floats) -> tuple[float, Floats]:
        value, influence = self.ratio(*pairs.T)
        return value, 2 * influence  # a pair is counted for both of its samples

    def _sampling_variance(self) -> float:
        known = self.sums.harrell.any()
        return float((self._concordance(self.sums.harrell)[1] ** 2).sum()) if known else 1.0

    def _statistics(self) -> dict[str, Statistic | None]:
        sums = self.sums
        counts = [sums.harrell, sums.uno, sums.at_horizon]
        if 2 * sums.tested @ (sums.harrell[:, 1] > 0) < sums.tested.sum():
            held, scores = self.pooled()
            counts = [held.by_sample(own) for own in self.outcome.pairs(held, scores[:, 0])]
        # Even a perfect ranking is only as sure as the events that it rests on.
        events = len(np.unique(self.design.groups[self.outcome.events & (sums.tested > 0)]))
        found: dict[str, Statistic | None] = {
            name: self.bounded(*self._concordance(pairs), 4 * events)
            for name, pairs in zip(("c_index", "uno_c", "horizon_auc"), counts, strict=True)
            if pairs.any()
        }
        if sums.forecasts.any():
            trials = 4 * self.independent(sums.forecasts)
            found["brier"] = self.bounded(*self.ratio(sums.brier, sums.forecasts), trials)
        return found
