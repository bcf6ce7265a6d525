"""How well risks foretell events, as scikit-survival has it, with a term for each sample."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.survival.curves import kaplan_meier


class PairCounts(NamedTuple):
    """For each sample, the weight of its pairs. Every pair counts for both of its samples."""

    concordant: Floats
    """Tied risks count a half."""
    comparable: Floats


@dataclass(frozen=True)
class Censoring:
    """The chance of still being followed, by the reversed Kaplan–Meier curve."""

    times: Floats
    followed: Floats

    @classmethod
    def of(cls, times: Floats, events: Bools) -> "Censoring":
        curve = kaplan_meier(times, events)
        followed = np.cumprod(1 - curve.censored / np.maximum(curve.at_risk - curve.events, 1))
        return cls(curve.times[followed > 0], followed[followed > 0])

    def weights(self, times: Floats | float) -> Floats:
        """One over that chance. Past the end of follow-up it keeps its last finite value."""
        at = np.searchsorted(self.times, times, "right")
        return np.asarray(1 / np.append(1, self.followed)[at])


def concordance_counts(
    times: Floats, events: Bools, risks: Floats, weights: Floats | None = None
) -> PairCounts:
    """Harrell's pairs: an event, and a sample that outlasts it or is censored at the same time.

    A pair has the weight of its earlier sample, and is concordant if that has the higher risk.
    """
    events = np.asarray(events, dtype=bool)
    stages = 2 * np.unique(times, return_inverse=True)[1] + ~events
    ranks = np.unique(risks, return_inverse=True)[1]
    order = np.argsort(stages, kind="stable")
    weights = events * (1.0 if weights is None else np.asarray(weights, dtype=float))
    earlier, later = np.zeros((2, 2, len(times)))
    _count_passed(order, stages, len(ranks) - 1 - ranks, weights, earlier)
    _count_passed(order[::-1].copy(), stages, ranks, np.ones(len(times)), later)
    return PairCounts(*(earlier + weights * later))


def uno_counts(
    times: Floats, events: Bools, risks: Floats, censoring: Censoring, horizon: float
) -> PairCounts:
    """Uno's pairs: those of events before the horizon, weighted to undo censoring."""
    weights = censoring.weights(times) ** 2 * (times < horizon)
    return concordance_counts(times, events, risks, weights)


def auc_counts(
    times: Floats, events: Bools, risks: Floats, censoring: Censoring, horizon: float
) -> PairCounts:
    """The cumulative/dynamic AUC's pairs: an event by the horizon, and a sample beyond it."""
    cases = np.logical_and(events, times <= horizon)
    stages = cases + 2.0 * (times > horizon)
    return concordance_counts(stages, cases, risks, censoring.weights(times))


def brier_terms(
    times: Floats, events: Bools, event_free: Floats, censoring: Censoring, horizon: float
) -> Floats:
    """Terms whose mean is the Brier score of the predicted chances of outlasting the horizon."""
    outlasts = times > horizon
    weights = censoring.weights(np.minimum(times, horizon)) * np.logical_or(events, outlasts)
    return np.asarray(weights * (outlasts - event_free) ** 2)


@kernel
def _count_passed(order: Ints, stages: Ints, ranks: Ints, weights: Floats, out: Floats) -> None:
    """For each sample, the weight of the stages before its own in `order`: of the lower ranks
    with half of its own rank, and of all. A Fenwick tree holds the weight below each rank.
    """
    tree, level = np.zeros(len(order) + 1), np.zeros(len(order) + 1)
    passed, total = 0, 0.0
    for sample in order:
        while stages[order[passed]] != stages[sample]:
            rank, weight = ranks[order[passed]], weights[order[passed]]
            level[rank] += weight
            total += weight
            node = rank + 1
            while node < len(tree):
                tree[node] += weight
                node += node & -node
            passed += 1
        node, below = ranks[sample], 0.0
        while node:
            below += tree[node]
            node &= node - 1
        out[0, sample], out[1, sample] = below + level[ranks[sample]] / 2, total
