"""Two or more classes as the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Final

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.lasso.families import Response
from panelforge.methods.outcomes.base import Columns, Outcome
from panelforge.methods.outcomes.calibration import Calibration, CallRule, OutOfFold
from panelforge.methods.outcomes.class_measures import ClassEstimate, ClassSums
from panelforge.methods.outcomes.estimate import HeldOut
from panelforge.methods.outcomes.platt import fit_platt
from panelforge.methods.outcomes.predictions import CONFIDENT_PROBABILITY, NEW_CLUSTER, Calls
from panelforge.methods.resampling.design import Design


@dataclass(eq=False)
class Classes(Outcome):
    names: Sequence[str]
    labels: Ints
    """Positions in `names`."""
    positive: int | None = None
    prevalence: float | None = None
    """Of a population for which predictive values are wanted too."""

    kind, noun, model = "classes", "classes", "dlda"
    # The AUC nears 1 long before the calls are all right, so they have a say too.
    criteria: ClassVar = {"auc": 0.01, "balanced_accuracy": 0.02}
    headline = ("auc", "balanced_accuracy", "accuracy")
    split_measure, chance = "accuracy", 0.5
    predictions, accumulator = Calls, ClassSums

    def __post_init__(self) -> None:
        self.outputs = len(self.names)

    def take(self, rows: Ints) -> "Classes":
        return replace(self, labels=self.labels[rows])

    def strata(self) -> Ints:
        return self.labels

    def levels(self) -> Ints:
        return self.labels

    def can_learn(self, trains: Bools) -> Bools:
        return np.asarray(np.count_nonzero(trains @ np.eye(self.outputs)[self.labels], axis=1) > 1)

    def response(self, *, balanced: bool = False) -> Response:
        weights = 1 / np.bincount(self.labels)[self.labels] if balanced else None
        family: Final = "logistic" if self.outputs == 2 else "multinomial"
        return Response(family, self.labels, weights=weights)

    def compact(self) -> tuple["Classes", Ints]:
        present = np.flatnonzero(np.bincount(self.labels))
        if len(present) == self.outputs:
            return self, present
        names = [self.names[code] for code in present.tolist()]
        return Classes(names, np.searchsorted(present, self.labels)), present

    def fit_calibration(self, held: OutOfFold) -> tuple[Calibration, Floats]:
        return fit_platt(held, self.labels[held.rows])

    def calibrate(self, held: OutOfFold, rule: CallRule) -> Calibration:
        labels, calibration = self.labels[held.rows], super().calibrate(held, rule)
        if not rule.has_threshold:
            return calibration
        assert self.positive is not None
        cuts, positive = np.zeros_like(calibration.cuts), labels == self.positive
        for at, (scores, weights) in enumerate(zip(held.scores, held.weights, strict=True)):
            linear = calibration.linear(np.full(len(labels), at), scores, held.covariates)
            odds = linear[:, self.positive] - linear[:, 1 - self.positive]
            if rule.specificity:
                cut = _cut(odds[~positive], weights[~positive], rule.specificity)
            else:
                cut = -_cut(-odds[positive], weights[positive], rule.sensitivity or 0)
            cuts[at, self.positive] = cut
        return replace(calibration, cuts=cuts)

    def restate(
        self, own: Calls, sets: Ints, covariates: Floats, calibration: Calibration, rule: CallRule
    ) -> Calls:
        linear = calibration.linear(sets, own.scores, covariates)
        odds = np.exp(linear - linear.max(axis=1, keepdims=True))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        calls = replace(own, probabilities=probabilities)
        if covariates.shape[1]:
            calls = replace(calls, scores=Calls.from_log_odds(linear).scores)
        if covariates.shape[1] or rule.has_threshold:
            calls = replace(calls, predicted=(linear - calibration.cuts[sets]).argmax(axis=1))
        elif not rule.restate:
            return calls
        confidence = probabilities[np.arange(len(sets)), calls.predicted] * (calls.predicted >= 0)
        confident = confidence >= CONFIDENT_PROBABILITY
        return replace(calls, confidence=confidence, high_confidence=confident)

    def accumulate(self, held: HeldOut, predictions: Calls) -> tuple[ClassSums, Floats]:
        return ClassSums.of(held, self.labels, self.positive, predictions)

    def quick_measure(self, held: HeldOut, scores: Floats) -> float:
        areas = []
        for code in np.unique(self.labels)[self.outputs == 2 :]:
            member = self.labels[held.rows] == code
            [(below, rivals)] = held.outranked(scores[:, code], ~member)
            areas += [(below / rivals.clip(1))[member & (rivals > 0)]]
        means = [own.mean() for own in areas if len(own)]
        return float(np.mean(means)) if means else np.nan

    def estimate(self, design: Design, sums: ClassSums, scheme: str) -> ClassEstimate:
        return ClassEstimate(design, sums, scheme, self.positive, self.prevalence)

    def truth_columns(self, rows: Ints) -> Columns:
        return {"label": self.labels[rows]}

    def columns(self, predictions: Calls) -> Columns:
        columns: Columns = {
            "predicted": predictions.predicted,
            "confidence": predictions.confidence,
        }
        if predictions.probabilities is None:
            return columns
        if self.positive is not None:
            return columns | {"probability": predictions.probabilities[:, self.positive]}
        names = (f"probability_{name}" for name in self.names)
        return columns | dict(zip(names, predictions.probabilities.T, strict=True))

    @property
    def vocabulary(self) -> Mapping[str, list[str]]:
        return {"label": list(self.names), "predicted": [*self.names, NEW_CLUSTER]}


def _cut(odds: Floats, weights: Floats, share: float) -> float:
    """The level that a new sample like these stays under with that chance: of n samples, the
    k-th smallest has the chance k / (n + 1)."""
    known = (weights > 0) & np.isfinite(odds)
    if not known.any():
        return 0.0
    order = np.argsort(odds[known], kind="stable")
    odds, weights = odds[known][order], weights[known][order]
    chances = (weights.cumsum() + (1 - weights) / 2) / (weights.sum() + 1)
    return float(np.interp(share, chances, odds)) + 1e-12 * float(np.ptp(odds))
