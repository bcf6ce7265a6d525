"""The losses that the search lowers.

Each adds a cost for every feature above the smallest size, so that of equally good panels the
smaller wins.
"""

from dataclasses import dataclass

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.genetic.overlap import Overlap
from panelforge.methods.genetic.scorers import Scorer

# One more feature must be expected to put right half a training sample, and this share of calls.
_LEAST_COST_PER_FEATURE = 0.002


@dataclass(frozen=True)
class GuidedLoss:
    """The error rate that the overlap of the classes foretells."""

    features: int
    rules: Breeding
    overlap: Overlap
    samples: int

    def losses(self, panels: Ints, bounds: Floats) -> Floats:
        per_feature = max(0.5 / self.samples, _LEAST_COST_PER_FEATURE)
        costs = per_feature * _extra_features(panels, self.features, self.rules)
        return self.overlap.expected_errors(panels) + costs


@dataclass(frozen=True)
class AccuracyLoss:
    """Wrong leave-one-out calls. Size only breaks ties."""

    features: int
    rules: Breeding
    scorer: Scorer | None
    """None where there is nothing to tell apart, and so no call is wrong."""

    def losses(self, panels: Ints, bounds: Floats) -> Floats:
        per_feature = 1 / (self.rules.largest - self.rules.smallest + 1)
        losses = np.zeros(len(panels))
        losses += per_feature * _extra_features(panels, self.features, self.rules)
        if self.scorer:
            hopeful = np.flatnonzero(losses <= bounds)
            allowed = (bounds - losses)[hopeful] + 1e-6
            losses[hopeful] += self.scorer.errors(panels[hopeful], allowed)
        return losses


def _extra_features(panels: Ints, features: int, rules: Breeding) -> Ints | int:
    if rules.smallest == rules.largest:
        return 0
    return np.asarray((panels < features).sum(axis=1) - rules.smallest)
