"""The measures of held-out calls."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.core.measure import Measure
from panelforge.methods import diagnostics
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.outcomes.estimate import (
    Accumulator,
    Estimate,
    HeldOut,
    Statistic,
    on_grid,
    proportion,
)
from panelforge.methods.outcomes.predictions import Calls

ROC_STEPS = 200
FORECAST_STEPS = 200
CONFIDENCE_EDGES = np.linspace(-2, 3, 101)
# The AUC has less noise of its own than accuracy, so that between training sets counts for more.
_RANK_INFLATION = 1.25


@dataclass(frozen=True, eq=False)
class ClassSums(Accumulator):
    """The first axis is of samples, except in the last four."""

    calls: Floats
    """× (classes + 1): how often each was called what. The last column is new clusters."""
    in_top_two: Floats
    in_top_three: Floats
    confident: Floats
    confident_right: Floats
    confidence: Floats
    forecasts: Floats
    """How often it was given probabilities."""
    brier: Floats
    """Half its squared distance from the truth."""
    places: Floats
    """× classes: the share of its split's samples on the other side of that class, in or out,
    against which it is ranked rightly. The mean over either side is the class's AUC."""
    placed: Floats
    roc: Floats
    """Classes × steps: members by 1 − place."""
    confidences: Floats
    """Wrong and right calls × bins of confidence; the end bins take all beyond them."""
    forecast_counts: Floats
    """Did not and did come true × bins of probability: the positive class's, or the largest."""
    forecast_sums: Floats

    @classmethod
    def of(
        cls, held: HeldOut, truth: Ints, positive: int | None, calls: Calls
    ) -> tuple["ClassSums", Floats]:
        labels, classes = truth[held.rows], calls.scores.shape[1]
        right, confident = calls.predicted == labels, calls.high_confidence
        accuracies, ranks = held.ratio_by_split(right), _ranks(calls, labels)
        called = held.rows * (classes + 1) + calls.predicted % (classes + 1)
        bins = np.searchsorted(CONFIDENCE_EDGES[1:-1] + 1e-9, calls.confidence)
        given, shares = calls.probabilities is not None, np.eye(classes)[labels]
        forecast = shares if calls.probabilities is None else calls.probabilities
        named = forecast.argmax(axis=1) if positive is None else np.full(len(labels), positive)
        chance = forecast[np.arange(len(labels)), named]
        steps = np.minimum((chance * FORECAST_STEPS).astype(int), FORECAST_STEPS - 1)
        places, placed, roc = _places(held, labels, calls.scores)
        sums = cls(
            *held.common_sums(calls.scores, accuracies),
            calls=_counts(called, held.n_samples, classes + 1),
            in_top_two=held.by_sample(ranks < 2),
            in_top_three=held.by_sample(ranks < 3),
            confident=held.by_sample(confident),
            confident_right=held.by_sample(confident & right),
            confidence=held.by_sample(np.clip(calls.confidence, -1e3, 1e3)),
            forecasts=held.by_sample(np.full(len(labels), given)),
            brier=held.by_sample(np.einsum("ij,ij->i", forecast - shares, forecast - shares) / 2),
            places=places,
            placed=placed,
            roc=roc,
            confidences=_counts(right * 100 + bins, 2, 100),
            forecast_counts=given
            * _counts((named == labels) * FORECAST_STEPS + steps, 2, FORECAST_STEPS),
            forecast_sums=np.bincount(steps, given * on_grid(chance), FORECAST_STEPS).astype(float),
        )
        return sums, accuracies


def _counts(cells: Ints, rows: int, columns: int) -> Floats:
    return np.bincount(cells, minlength=rows * columns).reshape(rows, columns).astype(float)


def _ranks(calls: Calls, labels: Ints) -> Ints:
    """Of the true class, from 0. The call itself comes first, whatever the scores say."""
    codes, truth = np.arange(calls.scores.shape[1]), labels[:, None]
    own = np.take_along_axis(calls.scores, truth, axis=1)
    better = (calls.scores > own) | ((calls.scores == own) & (codes < truth))
    ahead = 1 + (better & (codes != calls.predicted[:, None])).sum(axis=1)
    unranked = (calls.predicted < 0) | (own[:, 0] == -np.inf)
    return np.where(calls.predicted == labels, 0, np.where(unranked, 3, ahead))


def _places(held: HeldOut, labels: Ints, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """`places`, `placed` and `roc`."""
    places, placed = np.zeros(scores.shape), np.zeros(scores.shape, dtype=bool)
    for code, own in enumerate(scores.T):
        member = labels == code
        (low_members, members), (low_rivals, rivals) = held.outranked(own, member, ~member)
        others = np.where(member, rivals, members)
        placed[:, code] = others > 0
        places[:, code] = np.where(member, low_rivals, members - low_members) / others.clip(1)
    rows = np.flatnonzero(placed[np.arange(len(labels)), labels])
    steps = np.rint((1 - places[rows, labels[rows]]) * ROC_STEPS).astype(int)
    roc = _counts(labels[rows] * (ROC_STEPS + 1) + steps, scores.shape[1], ROC_STEPS + 1)
    return held.by_sample(places), held.by_sample(placed), roc


@dataclass(frozen=True, eq=False)
class ClassEstimate(Estimate):
    sums: ClassSums
    positive: int | None
    prevalence: float | None

    @cached_property
    def right(self) -> Floats:
        return self.sums.calls[np.arange(len(self.design)), self.design.labels]

    @cached_property
    def confusion(self) -> Ints:
        """True classes × calls, pooled over splits; the last column is new clusters."""
        members = np.eye(self.design.n_classes)[self.design.labels]
        return np.asarray(members.T @ self.sums.calls, dtype=np.int64)

    @property
    def class_shares(self) -> Floats:
        return np.asarray(self.confusion.sum(axis=1) / self.confusion.sum())

    def _sampling_variance(self) -> float:
        share = self.right.sum() / self.sums.tested.sum()
        return float(share * (1 - share) / self.independent(self.sums.tested))

    def _statistics(self) -> dict[str, Statistic | None]:
        sums, tested, right = self.sums, self.sums.tested, self.right
        found = {"accuracy": self.share(right, tested), "balanced_accuracy": self._balanced()}
        if self.positive is not None:
            found |= self.of_class(self.positive)
        found |= {"auc": self._auc(), "brier": self._brier()}
        for top, hits in ((2, sums.in_top_two), (3, sums.in_top_three)):
            if self.design.n_classes > top:
                found[f"top{top}_accuracy"] = self.share(hits, tested)
        found["high_confidence_share"] = self.share(sums.confident, tested)
        found["high_confidence_accuracy"] = self.share(sums.confident_right, sums.confident)
        found["low_confidence_accuracy"] = self.share(
            right - sums.confident_right, tested - sums.confident
        )
        if sums.calls[:, -1].any():
            found["new_cluster_rate"] = self.share(sums.calls[:, -1], tested)
        return found

    def completed(self, measures: dict[str, Measure]) -> dict[str, Measure]:
        """Both predictive values rise with both rates, so their ends come from the rates' ends."""
        if self.prevalence is None or not {"sensitivity", "specificity"} <= set(measures):
            return measures
        ends = zip(measures["sensitivity"], measures["specificity"], strict=True)
        values = np.array([diagnostics.predictive_values(*end, self.prevalence) for end in ends])
        named = zip(("ppv_at_prevalence", "npv_at_prevalence"), values.T, strict=True)
        return measures | {name: Measure(*x.tolist()) for name, x in named if np.isfinite(x).all()}

    def of_class(self, code: int) -> dict[str, Statistic | None]:
        """One class against the rest. A new cluster is a negative call."""
        member, called = self.design.labels == code, self.sums.calls[:, code]
        spared = self.sums.tested - called
        return {
            "sensitivity": self.share(called * member, self.sums.tested * member),
            "specificity": self.share(spared * ~member, self.sums.tested * ~member),
            "ppv": self.share(called * member, called),
            "npv": self.share(spared * ~member, spared),
        }

    def _balanced(self) -> Statistic | None:
        labels, tested = self.design.labels, self.sums.tested
        members = labels == np.unique(labels[tested > 0])[:, None]
        recalls, influences = zip(
            *(self.ratio(self.right * own, tested * own) for own in members), strict=True
        )
        harmonic = len(members) ** 2 / sum(1 / self.independent(tested * own) for own in members)
        influence = np.mean(influences, axis=0)
        return proportion(float(np.mean(recalls)), influence, harmonic / self.inflation)

    def _brier(self) -> Statistic | None:
        """On scikit-learn's scale."""
        half = self.share(self.sums.brier, self.sums.forecasts)
        if half is None:
            return None
        scale = min(self.sums.roc.shape[0] - 1, 2)

        def around(value: float) -> Measure:
            return Measure(*(scale * end for end in half.around(value / scale)))

        return Statistic(scale * half.value, scale * half.influence, around)

    @cached_property
    def _ranked(self) -> tuple[Floats, Floats, Floats]:
        sums, labels = self.sums, self.design.labels
        if 2 * sums.placed[np.arange(len(labels)), labels].sum() > sums.tested.sum():
            return sums.places, sums.placed, sums.roc
        held, scores = self.pooled()
        return _places(held, labels[held.rows], scores)

    def _auc(self) -> Statistic | None:
        """The mean over classes, each against the rest, with Newcombe's variance."""
        areas, influences, sizes = [], [], []
        for code, (places, placed) in enumerate(zip(*(x.T for x in self._ranked[:2]), strict=True)):
            member = self.design.labels == code
            if (placed * member).any():
                area, influence = self.ratio(places * member, placed * member)
                areas.append(area)
                influences.append(influence + self.ratio(places * ~member, placed * ~member)[1])
                sizes.append(self.independent(placed * member))
        if len(areas) < 2:
            return None
        area, own = float(np.clip(np.mean(areas), 0, 1)), np.array(sizes)
        overlap = (1 - area) / (2 - area) + area / (1 + area)
        variances = (1 + max(own.sum() / 2 - 1, 0) * overlap) / (own * (own.sum() - own))
        trials = len(own) / 2 / variances.mean()
        trials /= self.inflation * (1 if self.scheme == "holdout" else _RANK_INFLATION)
        return proportion(area, np.mean(influences, axis=0), trials)

    def roc(self, code: int) -> tuple[Floats, Floats]:
        """One class's false and true positive rates against the rest, averaged over splits."""
        counts = self._ranked[2][code]
        steps = np.flatnonzero(counts)
        rises = np.r_[0.0, np.cumsum(counts[steps]) / max(counts.sum(), 1)]
        return np.r_[0.0, np.repeat(steps / ROC_STEPS, 2), 1.0], np.repeat(rises, 2)

    def beats_majority_p(self) -> float:
        """The binomial tail of the accuracy, which needs an independent test set."""
        trials = self.independent(self.sums.tested)
        hits = self.statistics["accuracy"].value * trials
        return diagnostics.binomial_tail(hits, trials, float(self.class_shares.max()))
