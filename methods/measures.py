"""Measures of held-out calls, with 95% intervals that count patients and not predictions.

Repeating splits adds no patients. Every interval is therefore Clopper–Pearson's at an effective
number of independent trials: the groups that were tested, divided by an allowance for the fact
that under resampling each one also helps to call the others. `benchmarks/coverage.py` sets the
allowances and shows the coverage.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from panelforge.core.shards import Document
from panelforge.methods import diagnostics
from panelforge.methods import tally as t
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.base import Calls
from panelforge.methods.resampling.design import Design

# The allowance grows with the share of the samples that train, up to leave-one-out's.
_LEAST_INFLATION, _MOST_INFLATION = 1.2, 3.0
# The AUC, and a difference between methods, lose more of their own noise to repeats than of that.
_RANK_INFLATION = 1.4
_PAIRED_INFLATION = 1.9


class Measure(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, share: float, trials: float) -> "Measure":
        return cls(float(share), *diagnostics.clopper_pearson(share * trials, trials))

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% interval {self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True, eq=False)
class Estimate:
    """What a tally says. `scheme` is how its splits were made; "holdout" is an independent set."""

    design: Design
    tally: t.Tally
    scheme: str = "kfold"

    @cached_property
    def tested(self) -> Ints:
        return np.asarray(self.tally.calls.sum(axis=1))

    @cached_property
    def right(self) -> Ints:
        return self.tally.calls[np.arange(len(self.design)), self.design.labels]

    @cached_property
    def confusion(self) -> Ints:
        """True classes × calls, pooled over splits; the last column is new clusters."""
        counts = np.zeros((self.design.n_classes, self.design.n_classes + 1), dtype=np.int64)
        np.add.at(counts, self.design.labels, self.tally.calls)
        return counts

    @cached_property
    def accuracy(self) -> Measure:
        return Measure.of(self.right.sum() / self.tested.sum(), self.trials(self.tested))

    @cached_property
    def inflation(self) -> float:
        """The variance of a measure, over what as many independent calls would give."""
        if self.scheme == "holdout":
            return 1.0
        splits, count = self.tally.accuracies, int(self.tally.accuracies.sum())
        training = 1 - self.tested.sum() / count / len(self.design)
        inflation = float(_LEAST_INFLATION + (_MOST_INFLATION - _LEAST_INFLATION) * training**4)
        if self.scheme not in ("mccv", "batch") or count < 2:
            return inflation
        # Few splits of a large study: the luck of the training sets or batches outweighs the rest.
        steps, share = np.linspace(0, 1, len(splits)), self.right.sum() / self.tested.sum()
        spread = splits @ (steps - splits @ steps / count) ** 2 / (count - 1)
        widening = (stdtrit(max(count - 1, 2), 0.975) / 1.96) ** 2
        binomial = max(share * (1 - share), 1e-9) / self._independent(self.tested)
        return inflation + float(widening * spread / count / binomial)

    @property
    def paired_inflation(self) -> float:
        """The same for the difference from another method on the same splits."""
        if self.scheme == "holdout":
            return 1.0
        repeats = self.tested.sum() / np.count_nonzero(self.tested)
        return float(self.inflation * (_PAIRED_INFLATION - (_PAIRED_INFLATION - 1.2) / repeats))

    def by_group(self, counts: NDArray[Any]) -> Floats:
        return np.asarray(np.bincount(self.design.groups, counts), dtype=np.float64)

    def _independent(self, weights: NDArray[Any]) -> float:
        """Kish's effective size, with the calls of one group taken to agree."""
        sums = self.by_group(weights)
        return float(sums.sum() ** 2 / (sums @ sums))

    def trials(self, weights: NDArray[Any]) -> float:
        return self._independent(weights) / self.inflation

    def share(self, hits: NDArray[Any], tries: NDArray[Any]) -> Measure | None:
        """Σ hits / Σ tries, from counts per sample."""
        return Measure.of(hits.sum() / tries.sum(), self.trials(tries)) if tries.any() else None

    def of_class(self, code: int) -> dict[str, Measure | None]:
        """One class against the rest. A new cluster is a negative call."""
        member, called = self.design.labels == code, self.tally.calls[:, code]
        spared = self.tested - called
        return {
            "sensitivity": self.share(called * member, self.tested * member),
            "specificity": self.share(spared * ~member, self.tested * ~member),
            "ppv": self.share(called * member, called),
            "npv": self.share(spared * ~member, spared),
        }

    def measures(self, positive: int | None, prevalence: float | None = None) -> dict[str, Measure]:
        """Every measure that these calls define."""
        marks, tested, right = self.tally.marks, self.tested, self.right
        sure, sure_right, novel = marks[:, t.SURE], marks[:, t.SURE_RIGHT], self.tally.calls[:, -1]
        found: dict[str, Measure | None] = {"accuracy": self.accuracy}
        found["balanced_accuracy"] = self._balanced()
        if positive is not None:
            found |= self.of_class(positive)
        found["auc"] = self._auc()
        brier = self.share(marks[:, t.BRIER] / t.ONE, marks[:, t.FORECASTS])
        if brier is not None:
            found["brier"] = Measure(*(end * min(self.design.n_classes - 1, 2) for end in brier))
        for top, column in ((2, t.TOP_2), (3, t.TOP_3)):
            if self.design.n_classes > top:
                found[f"top{top}_accuracy"] = self.share(marks[:, column], tested)
        found["high_confidence_share"] = self.share(sure, tested)
        found["high_confidence_accuracy"] = self.share(sure_right, sure)
        found["low_confidence_accuracy"] = self.share(right - sure_right, tested - sure)
        if novel.any():
            found["new_cluster_rate"] = self.share(novel, tested)
        defined = {name: measure for name, measure in found.items() if measure is not None}
        if prevalence is not None and {"sensitivity", "specificity"} <= set(defined):
            defined |= _at_prevalence(defined["sensitivity"], defined["specificity"], prevalence)
        return defined

    def _class_means(self, sums: NDArray[Any], counts: Ints) -> tuple[Floats, Floats]:
        """For each class that has counts: its mean, and its effective trials."""
        labels = self.design.labels
        codes = np.unique(labels[counts > 0])
        means = np.bincount(labels, sums)[codes] / np.bincount(labels, counts)[codes]
        return means, np.array([self.trials(counts * (labels == code)) for code in codes])

    def _balanced(self) -> Measure:
        recalls, trials = self._class_means(self.right, self.tested)
        return Measure.of(recalls.mean(), len(trials) ** 2 / (1 / trials).sum())

    @cached_property
    def _ranked(self) -> t.Tally:
        """Samples are ranked within their split, since scores of different fits do not compare.
        Only where most splits hold one class, as in leave-one-out, are they pooled.
        """
        if 2 * self.tally.marks[:, t.PLACED].sum() > self.tested.sum():
            return self.tally
        seen = self.tested > 0
        scores, zeros = self.tally.scores[seen] / self.tested[seen, None], np.zeros(seen.sum())
        pooled = Calls(scores, self.design.labels[seen], zeros, zeros > 0)
        return t.Tally.of(self.design, seen[None], pooled)

    def _auc(self) -> Measure | None:
        """The mean over classes, each against the rest, with Newcombe's variance."""
        marks = self._ranked.marks
        if not marks[:, t.PLACED].any():
            return None
        areas, own = self._class_means(marks[:, t.PLACE] / t.ONE, marks[:, t.PLACED])
        area, rest = float(np.clip(areas.mean(), 0, 1)), own.sum() - own
        overlap = (1 - area) / (2 - area) + area / (1 + area)
        variances = (1 + max(own.sum() / 2 - 1, 0) * overlap) / (own * rest)
        trials = len(own) / 2 / variances.mean()
        return Measure.of(area, trials / (1 if self.scheme == "holdout" else _RANK_INFLATION))

    def roc(self, code: int) -> Document | None:
        """One class's curve against the rest, averaged over splits."""
        counts = self._ranked.roc[code]
        if not counts.any():
            return None
        steps = np.flatnonzero(counts)
        rises = np.concatenate([[0.0], np.cumsum(counts[steps]) / counts.sum()])
        return {
            "fpr": [0.0, *np.repeat(steps / t.ROC_STEPS, 2).tolist(), 1.0],
            "tpr": np.repeat(rises, 2).round(4).tolist(),
        }

    def chance(self) -> Document:
        """The majority rate, which is the one to beat, and Σp². `p` needs an independent set."""
        shares = self.confusion.sum(axis=1) / self.confusion.sum()
        majority, trials, p = float(shares.max()), self.trials(self.tested), None
        if self.scheme == "holdout":
            p = diagnostics.binomial_tail(self.accuracy.value * trials, trials, majority)
        return {"majority": majority, "proportional": float(shares @ shares), "p": p}

    def split_quantiles(self, *levels: float) -> list[float]:
        """Of the accuracies of single splits: their range, which is not an interval."""
        running = np.cumsum(self.tally.accuracies)
        at = np.searchsorted(running, np.maximum(np.array(levels) * running[-1], 1))
        return [float(step) for step in at / t.ACCURACY_STEPS]

    def confidence_histogram(self) -> Document:
        counts = self.tally.confidences
        first, last = np.flatnonzero(counts.any(axis=0))[[0, -1]]
        wrong, right = counts[:, first : last + 1].tolist()
        edges = t.CONFIDENCE_EDGES[first : last + 2].round(2).tolist()
        return {"edges": edges, "right": right, "wrong": wrong}


def _at_prevalence(
    sensitivity: Measure, specificity: Measure, prevalence: float
) -> dict[str, Measure]:
    """Both values rise with both rates, so their ends come from the rates' ends."""
    ends = zip(sensitivity, specificity, strict=True)
    values = zip(*(diagnostics.predictive_values(*end, prevalence) for end in ends), strict=True)
    named = zip(("ppv_at_prevalence", "npv_at_prevalence"), values, strict=True)
    return {name: Measure(*value) for name, value in named if not np.isnan(value).any()}


def flatten(measures: dict[str, Measure]) -> dict[str, float]:
    """`accuracy`, `accuracy_low`, `accuracy_high` and so on, for a table row or a summary."""
    return {
        name + suffix: float(end)
        for name, measure in measures.items()
        for suffix, end in zip(("", "_low", "_high"), measure, strict=True)
    }
