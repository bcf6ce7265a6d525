"""Held-out calls reduced to counts, whose size does not depend on the number of splits.

Everything is a whole number, so tallies add up to the same bits in any order.
"""

from dataclasses import dataclass, fields

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers.base import Calls
from panelforge.methods.jit import kernel
from panelforge.methods.resampling.design import Design

ONE = 2**32
"""Fractions are summed in units of 1 / ONE."""
TOP_2, TOP_3, SURE, SURE_RIGHT, CONFIDENCE, BRIER, FORECASTS, PLACE, PLACED = range(9)
ROC_STEPS = 200
ACCURACY_STEPS = 1000
CONFIDENCE_EDGES = np.linspace(-2, 3, 101)


@dataclass(frozen=True, eq=False)
class Tally:
    calls: Ints
    """Samples × (classes + 1): how often each was called what. The last column is new clusters."""
    marks: Ints
    """Samples × the sums named above. A sample's place is the share of its split's samples of
    other classes that score lower for its class; the mean place is the AUC."""
    scores: Ints
    """Samples × classes: sums of asinh(score), for splits too small to place their samples."""
    roc: Ints
    """Classes × steps of 1 − place."""
    accuracies: Ints
    """Splits by their accuracy, in steps."""
    confidences: Ints
    """Wrong and right calls × bins of confidence; the end bins take all beyond them."""

    @classmethod
    def of(cls, design: Design, tested: Bools, calls: Calls) -> "Tally":
        """`tested` is splits × samples, and `calls` has a row for each mark, split after split."""
        samples, n_classes = len(design), design.n_classes
        tally = cls(
            calls=np.zeros((samples, n_classes + 1), dtype=np.int64),
            marks=np.zeros((samples, PLACED + 1), dtype=np.int64),
            scores=np.zeros((samples, n_classes), dtype=np.int64),
            roc=np.zeros((n_classes, ROC_STEPS + 1), dtype=np.int64),
            accuracies=np.zeros(ACCURACY_STEPS + 1, dtype=np.int64),
            confidences=np.zeros((2, len(CONFIDENCE_EDGES) - 1), dtype=np.int64),
        )
        splits, rows = np.divmod(np.flatnonzero(tested), samples)
        labels, scores = design.labels[rows], np.ascontiguousarray(calls.scores)
        right = calls.predicted == labels
        starts = np.searchsorted(splits, np.arange(len(tested) + 1))
        places, ranks = _place(scores, labels, np.ascontiguousarray(calls.predicted), starts)
        placed = places >= 0

        marks = np.zeros((len(rows), PLACED + 1))
        marks[:, TOP_2], marks[:, TOP_3] = ranks < 2, ranks < 3
        marks[:, SURE], marks[:, SURE_RIGHT] = calls.sure, calls.sure & right
        marks[:, CONFIDENCE] = np.clip(calls.confidence, -1e3, 1e3) * ONE
        marks[:, PLACE], marks[:, PLACED] = places * placed * ONE, placed
        if calls.probabilities is not None:
            misses = calls.probabilities - np.eye(n_classes)[labels]
            marks[:, BRIER], marks[:, FORECASTS] = (
                np.einsum("ij,ij->i", misses, misses) * ONE / 2,
                1,
            )
        _add(tally.marks, rows, marks)
        _add(tally.scores, rows, np.arcsinh(np.clip(scores, -1e100, 1e100)) * ONE)
        np.add.at(tally.calls, (rows, calls.predicted), 1)
        np.add.at(tally.roc, (labels[placed], _steps(1 - places[placed], ROC_STEPS)), 1)
        np.add.at(tally.accuracies, _steps(split_accuracy(tested, right), ACCURACY_STEPS), 1)
        bins = np.searchsorted(CONFIDENCE_EDGES[1:-1] + 1e-9, calls.confidence)
        np.add.at(tally.confidences, (right * 1, bins), 1)
        return tally

    def arrays(self) -> dict[str, Ints]:
        """What a shard passes on; `Tally(**arrays)` is the way back."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: own + getattr(other, name) for name, own in self.arrays().items()})


def split_accuracy(tested: Bools, right: Bools) -> Floats:
    sizes = tested.sum(axis=1)
    return np.asarray(np.add.reduceat(right * 1, np.cumsum(sizes) - sizes) / sizes)


def _steps(shares: Floats, steps: int) -> Ints:
    return np.asarray(np.rint(shares * steps), dtype=np.int64)


@kernel
def _add(sums: Ints, rows: Ints, terms: Floats) -> None:
    for i in range(len(rows)):
        for j in range(terms.shape[1]):
            sums[rows[i], j] += np.int64(np.rint(terms[i, j]))


@kernel
def _place(scores: Floats, labels: Ints, predicted: Ints, starts: Ints) -> tuple[Floats, Ints]:
    """Each call's place in its split (−1 without rivals), and its true class's rank from 0."""
    places, ranks = np.empty(len(labels)), np.empty(len(labels), dtype=np.int64)
    for split in range(len(starts) - 1):
        own, others = scores[starts[split] : starts[split + 1]], labels[starts[split] :]
        for i in range(starts[split], starts[split + 1]):
            label, score = labels[i], scores[i, labels[i]]
            rivals = halves = 0
            for j in range(len(own)):
                rival = others[j] != label
                rivals += rival
                halves += rival * ((own[j, label] < score) + (own[j, label] <= score))
            places[i] = halves / (2 * rivals) if rivals else -1.0
            ahead = 1
            for code in range(scores.shape[1]):
                better = scores[i, code] > score or (scores[i, code] == score and code < label)
                ahead += better and code != predicted[i]
            unranked = predicted[i] < 0 or score == -np.inf
            ranks[i] = 0 if predicted[i] == label else 3 if unranked else ahead
    return places, ranks
