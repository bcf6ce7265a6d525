"""The loss that the search lowers, counted in wrong calls."""

from dataclasses import dataclass

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.genetic.overlap import Overlap
from panelforge.methods.genetic.scorers import Scorer


@dataclass(frozen=True)
class PanelLoss:
    features: int
    smallest: int
    cost_per_feature: float
    """Above the smallest size, so that of equally good panels the smaller wins."""
    judge: Scorer | None
    overlap: Overlap | None
    error_weight: float = 1.0

    def losses(self, panels: Ints, bounds: Floats) -> Floats:
        """The cheap terms come first, and leave the judge only what could still be kept."""
        losses = np.zeros(len(panels))
        if self.cost_per_feature:
            losses += self.cost_per_feature * ((panels < self.features).sum(axis=1) - self.smallest)
        if self.overlap:
            losses += self.overlap.expected_errors(panels)
        if self.judge:
            hopeful = np.flatnonzero(losses <= bounds)
            allowed = (bounds - losses)[hopeful] / self.error_weight + 1e-6
            losses[hopeful] += self.error_weight * self.judge.errors(panels[hopeful], allowed)
        return losses
