"""A whole search of one training matrix: its fitness, its seeds and its runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.genetic.fitness import AccuracyLoss, GuidedLoss
from panelforge.methods.genetic.islands import Evolution, Fitness, Island, Schedule
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.genetic.overlap import Overlap
from panelforge.methods.genetic.scorers import Scorer
from panelforge.methods.matrix import Matrix
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream

_RESERVES = 20  # features by which a seed's ranking outruns the largest panel


@dataclass(frozen=True)
class Strategy:
    rules: Breeding
    schedule: Schedule
    fitness: Literal["guided", "accuracy"]
    seeded: bool


class Run(NamedTuple):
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
        x: Matrix,
        design: Design,
        scorer: Scorer | None,
        strategy: Strategy,
        units: Floats | float = 1.0,
        target: Floats | None = None,
    ) -> None:
        """`x` is samples × features, already divided by `units`.

        Only the `accuracy` fitness needs `scorer`. A numeric `target` takes the place of the
        design's classes, and needs the `guided` fitness.
        """
        if strategy.fitness == "accuracy" and (scorer is None or target is not None):
            raise ValueError("the accuracy fitness needs classes and a leave-one-out scorer")
        if np.ptp(design.labels if target is None else target) == 0:  # nothing to tell apart
            strategy, scorer = replace(strategy, fitness="accuracy", seeded=False), None
        self.x, self.design, self.strategy = x, design, strategy
        self.features = x.shape[1]
        self._scorer, self._units, self._target = scorer, units, target
        largest = min(strategy.rules.largest, self.features)
        smallest = min(strategy.rules.smallest, largest)
        niches = strategy.fitness == "guided"
        self.rules = strategy.rules._replace(smallest=smallest, largest=largest, niches=niches)

    @cached_property
    def _overlap(self) -> Overlap:
        return Overlap(self.x, self.design, self.rules.largest, self._units, self._target)

    @cached_property
    def evolution(self) -> Evolution:
        rules, schedule = self.rules, self.strategy.schedule
        loss: Fitness
        if self.strategy.fitness == "guided":
            loss = GuidedLoss(self.features, rules, self._overlap, len(self.x))
            proposals = self._overlap.pool
        else:
            loss = AccuracyLoss(self.features, rules, self._scorer)
            proposals = np.arange(self.features)
        if not self.strategy.seeded:
            return Evolution(loss, rules, schedule, proposals)
        seeds = self._overlap.paths(schedule.islands, rules.largest + _RESERVES)
        # Half of the new features are drawn from the seeds.
        promising = np.concatenate(seeds)
        proposals = np.r_[proposals, promising.repeat(-(-len(proposals) // len(promising)))]
        return Evolution(loss, rules, schedule, proposals, seeds)

    def run(
        self, stream: Stream, report: Callable[[int, float], None] = lambda generation, loss: None
    ) -> Run:
        schedule = self.strategy.schedule
        islands, epochs = range(schedule.islands), range(schedule.epochs)
        return self.outcome(self.evolution.advance({}, islands, epochs, stream, report))

    def outcome(self, islands: Mapping[int, Island]) -> Run:
        ordered = [islands[number] for number in sorted(islands)]
        sizes = self.rules.largest - self.rules.smallest + 1
        elites = np.array([island.panels[-sizes:] for island in ordered])
        losses = np.array([island.losses[-sizes:] for island in ordered])
        return Run(
            *best_by_size(elites, losses),
            sum(island.evaluations for island in ordered),
            np.array([island.trace for island in ordered]),
        )

    def unpadded(self, panel: Ints) -> Ints:
        return np.asarray(panel[panel < self.features])

    def final_panel(self, runs: Sequence[Run], rule: Literal["best", "consensus"]) -> Ints:
        """The fittest panel of any run, or as many of the features that the runs chose most."""
        best = self.unpadded(min(runs, key=lambda run: run.losses.min()).best)
        if rule == "best":
            return best
        chosen = np.concatenate([self.unpadded(run.best) for run in runs])
        votes = 2 * np.bincount(chosen, minlength=self.features)
        votes[best] += 1
        return np.sort(np.argsort(-votes, kind="stable")[: len(best)])


def best_by_size(elites: Ints, losses: Floats) -> tuple[Ints, Floats]:
    """Of several sets of elites, the first fittest of each size."""
    winners, sizes = losses.argmin(axis=0), np.arange(losses.shape[1])
    return elites[winners, sizes], losses[winners, sizes]
