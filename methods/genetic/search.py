"""A whole search of one training matrix: its fitness, its seeds and its runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.binary import signs_of
from panelforge.methods.genetic.fitness import PanelLoss
from panelforge.methods.genetic.islands import Evolution, Island, Schedule
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.genetic.overlap import Overlap
from panelforge.methods.genetic.scorers import Scorer
from panelforge.methods.kernels.rfe import rank_jointly
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream

# In the guided fitness a leave-one-out error counts for less, because the search can fit it.
_GUIDED_ERROR_WEIGHT = 0.25
# With a range of sizes, the share of samples that one more feature must be expected to put right.
_GUIDED_COST_PER_FEATURE = 0.002
_PROMISING_PER_PLACE = 5


@dataclass(frozen=True)
class Strategy:
    rules: Breeding
    schedule: Schedule
    fitness: Literal["guided", "accuracy"]
    seeded: bool
    cost: float = 1.0
    """C of the SVM-RFE that guides and seeds."""


class Outcome(NamedTuple):
    """What one run found. Panels are padded, as on the islands."""

    elites: Ints
    """The best panel of each size, from the smallest up."""
    losses: Floats
    evaluations: int
    traces: Floats
    """Islands × the schedule's marks."""

    @property
    def best(self) -> Ints:
        return np.asarray(self.elites[self.losses.argmin()])


class Search:
    def __init__(
        self,
        x: Floats,
        design: Design,
        judge: Scorer,
        strategy: Strategy,
        units: Floats | float = 1.0,
    ) -> None:
        """`x` is samples × features, already divided by `units`."""
        if np.count_nonzero(design.class_sizes) < 2:  # a fold with nothing to tell apart
            strategy = replace(strategy, fitness="accuracy", seeded=False)
        self.x, self.design, self.judge, self.strategy = x, design, judge, strategy
        self.features = x.shape[1]
        self._units = units
        largest = min(strategy.rules.largest, self.features)
        smallest = min(strategy.rules.smallest, largest)
        self.rules = strategy.rules._replace(smallest=smallest, largest=largest)

    @cached_property
    def rfe_ranking(self) -> Ints:
        signs = signs_of("ap", self.design)
        return rank_jointly(self.x, signs, self.strategy.cost, self.rules.smallest // 2 + 1)

    @cached_property
    def _overlap(self) -> Overlap:
        return Overlap(self.x, self.design.labels, self.rfe_ranking, self._units)

    @cached_property
    def evolution(self) -> Evolution:
        rules, strategy = self.rules, self.strategy
        guided, span = strategy.fitness == "guided", rules.largest - rules.smallest
        weight = _GUIDED_ERROR_WEIGHT if guided else 1.0
        # Under plain accuracy, size only breaks ties.
        per_feature = _GUIDED_COST_PER_FEATURE * len(self.x) if guided else 1 / (span + 1)
        loss = PanelLoss(
            self.features,
            rules.smallest,
            per_feature if span else 0.0,
            self.judge,
            self._overlap if guided else None,
            weight,
        )
        everything = np.arange(self.features)
        if not strategy.seeded:
            return Evolution(loss, rules, strategy.schedule, everything)
        pool = _PROMISING_PER_PLACE * rules.largest
        seeds = (
            self._overlap.forward(rules.largest),
            self.rfe_ranking[:pool],
            self._overlap.strongest(pool),
        )
        # Two draws in three come from the seeds' rankings, the third from every feature.
        proposals = np.r_[
            everything, np.resize(np.concatenate(seeds), 2 * max(self.features, 3 * pool))
        ]
        return Evolution(loss, rules, strategy.schedule, proposals, seeds)

    def run(
        self, stream: Stream, report: Callable[[int, float], None] = lambda generation, loss: None
    ) -> Outcome:
        schedule = self.strategy.schedule
        islands, epochs = range(schedule.islands), range(schedule.epochs)
        return self.outcome(self.evolution.advance({}, islands, epochs, stream, report))

    def outcome(self, islands: Mapping[int, Island]) -> Outcome:
        ordered = [islands[number] for number in sorted(islands)]
        sizes = self.rules.largest - self.rules.smallest + 1
        elites = np.array([island.panels[-sizes:] for island in ordered])
        losses = np.array([island.losses[-sizes:] for island in ordered])
        return Outcome(
            *best_by_size(elites, losses),
            sum(island.evaluations for island in ordered),
            np.array([island.trace for island in ordered]),
        )

    def unpadded(self, panel: Ints) -> Ints:
        return np.asarray(panel[panel < self.features])

    def final_panel(self, outcomes: Sequence[Outcome], rule: Literal["best", "consensus"]) -> Ints:
        """The fittest panel of any run, or as many of the features that the runs chose most."""
        best = self.unpadded(min(outcomes, key=lambda outcome: outcome.losses.min()).best)
        if rule == "best":
            return best
        chosen = np.concatenate([self.unpadded(outcome.best) for outcome in outcomes])
        votes = 2 * np.bincount(chosen, minlength=self.features)
        votes[best] += 1
        return np.sort(np.argsort(-votes, kind="stable")[: len(best)])


def best_by_size(elites: Ints, losses: Floats) -> tuple[Ints, Floats]:
    """Of several sets of elites, the first fittest of each size."""
    winners, sizes = losses.argmin(axis=0), np.arange(losses.shape[1])
    return elites[winners, sizes], losses[winners, sizes]
