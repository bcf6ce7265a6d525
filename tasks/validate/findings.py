"""What the merged counts say: the estimates, the best sizes and the winner."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.core.shards import Arrays
from panelforge.methods.comparison import pick_winner
from panelforge.methods.measures import Estimate, Measure
from panelforge.tasks.validate.counts import Counts
from panelforge.tasks.validate.setup import Setup

NULL_STEPS = 100


@dataclass(frozen=True, eq=False)
class Findings:
    """Choices are made at the last stage, whose training sets are nearest the whole study."""

    setup: Setup
    arrays: Arrays

    @cached_property
    def counts(self) -> Counts:
        return Counts(self.arrays, len(self.setup.context.study.features))

    @property
    def last(self) -> int:
        return len(self.setup.splits.train_sizes) - 1

    @cached_property
    def estimates(self) -> list[list[Estimate]]:
        """By stage, then panel."""
        design, scheme = self.setup.splits.design, str(self.setup.spec.scheme)
        panels = range(len(self.setup.panels))
        return [
            [Estimate(design, self.counts.tally(stage, panel), scheme) for panel in panels]
            for stage in range(self.last + 1)
        ]

    def _pick(self, panels: list[int]) -> tuple[int, Measure]:
        rivals = [self.estimates[-1][panel] for panel in panels]
        at, corrected = pick_winner(rivals, self.setup.splits.stream.child("winner"))
        return panels[at], corrected

    @cached_property
    def best(self) -> list[tuple[int, Measure]]:
        """For each pipeline: its best panel, and its accuracy corrected for the choice of size."""
        return [self._pick(self.setup.panels_of(pipeline)) for pipeline in self.setup.pipelines]

    @cached_property
    def winner(self) -> tuple[int, Measure]:
        return self._pick(list(range(len(self.setup.panels))))

    def p(self, stage: int, panel: int) -> float | None:
        """Against chance: by permutation if there was any, else on an independent test set."""
        if self.setup.spec.permutations:
            return self._share(self.arrays["null.panels"][stage, panel])
        p: float | None = self.estimates[stage][panel].chance()["p"]
        return p

    @property
    def winner_p(self) -> float | None:
        """The same for the winner, allowing for its having been chosen."""
        if self.setup.spec.permutations:
            return self._share(self.arrays["null.best"][0])
        p = self.p(self.last, self.winner[0])
        return None if p is None else min(p * len(self.setup.panels), 1.0)

    def _share(self, as_good: int) -> float:
        return (int(as_good) + 1) / (self.setup.spec.permutations + 1)

    def choice(self) -> Arrays:
        frequency = np.zeros((len(self.best), self.counts.features))
        for shares, (panel, _) in zip(frequency, self.best, strict=True):
            features, counts = self.counts.selected(self.last, panel)
            shares[features] = counts / self.setup.splits.per_stage
        return {
            "accuracy": np.array([[e.accuracy.value for e in stage] for stage in self.estimates]),
            "size": np.array([self.setup.panels[panel][1] for panel, _ in self.best]),
            "corrected": np.array([corrected for _, corrected in self.best]),
            "frequency": frequency,
        }
