"""Who is at risk at each event, with Efron's rule for ties."""

from typing import NamedTuple

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints


class RiskSets(NamedTuple):
    """Samples in order of time, events first among ties, and one term for each event.

    An event's risk set is everyone from position `first` on, except that its tied events, which
    end before `after`, have already left by the fraction `gone`.
    """

    order: Ints
    first: Ints
    after: Ints
    gone: Floats
    weights: Floats
    """The mean weight of the tied events."""

    @classmethod
    def of(cls, times: Floats, events: Bools, weights: Floats | None = None) -> "RiskSets":
        """A sample of no weight counts as absent."""
        weights = np.ones(len(times)) if weights is None else weights
        events = np.asarray(events, dtype=bool) & (weights > 0)
        order = np.lexsort((~events, times))
        at = np.flatnonzero(events[order])
        ordered = times[order]
        first = np.searchsorted(ordered, ordered[at])
        tied = np.bincount(first)[first]
        means = np.bincount(first, weights[order[at]])[first] / tied
        return cls(order, first, first + tied, (at - first) / tied, means)

    def sums(self, values: Floats) -> Floats:
        """Samples × ... summed over each event's risk set."""
        tails = np.zeros((len(values) + 1, *values.shape[1:]))
        np.cumsum(values[self.order[::-1]], axis=0, out=tails[-2::-1])
        if not self.gone.any():
            return tails[self.first]
        gone = self.gone.reshape(-1, *[1] * (values.ndim - 1))
        return (1 - gone) * tails[self.first] + gone * tails[self.after]

    def accrued(self, steps: Floats) -> Floats:
        """Events × ... summed for each sample over the risk sets that hold it."""
        rises = np.zeros((len(self.order) + 1, *steps.shape[1:]))
        gone = self.gone.reshape(-1, *[1] * (steps.ndim - 1))
        np.add.at(rises, self.first, steps * (1 - gone))
        np.add.at(rises, self.after, steps * gone)
        totals = np.empty_like(rises[:-1])
        totals[self.order] = np.cumsum(rises[:-1], axis=0)
        return totals
