"""Islands that evolve in epochs and pass their best panels round a ring."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.genetic.operators import Breeding, admit, breed
from panelforge.methods.streams import Stream

TRACE_POINTS = 40
# Generations bred from one state of the population, so that their children are scored together.
_BROOD = 8
_BROODS_BETWEEN_REPORTS = 16


class Fitness(Protocol):
    @property
    def features(self) -> int: ...

    def losses(self, panels: Ints, bounds: Floats) -> Floats:
        """Lower is fitter. A loss above its bound need only be shown to be above it."""


@dataclass(frozen=True)
class Schedule:
    generations: int
    islands: int
    migration_interval: int
    migrants: int
    patience: int | None
    """An island rests once it is perfect or has not improved for so long. None never rests."""

    @property
    def epochs(self) -> int:
        return -(-self.generations // self.migration_interval)

    def marks(self) -> Ints:
        """The generations at which the trace is taken."""
        return np.arange(TRACE_POINTS + 1) * self.generations // TRACE_POINTS


@dataclass
class Island:
    panels: Ints
    losses: Floats
    trace: Floats
    """The best loss up to each of the schedule's marks."""
    evaluations: int
    idle: int
    """Generations since an elite last improved."""


@dataclass(frozen=True)
class Evolution:
    fitness: Fitness
    rules: Breeding
    schedule: Schedule
    proposals: Ints
    """New features are drawn from these; every candidate is there, the likelier ones often."""
    seeds: Sequence[Ints] = ()
    """Rankings, dealt to the islands in turn, whose leading features are the first elites."""

    def advance(
        self,
        before: Mapping[int, Island],
        islands: Sequence[int],
        epochs: range,
        stream: Stream,
        report: Callable[[int, float], None] = lambda generation, loss: None,
    ) -> dict[int, Island]:
        """Take some islands through some epochs. `before` holds them and their neighbours."""
        state = dict(before)
        for epoch in epochs:
            emigrants = {number: self._emigrants(island) for number, island in state.items()}
            for number in islands:
                random = stream.child("island", number, "epoch", epoch).generator()
                if epoch == 0:
                    state[number] = self._found(number, random)
                elif self.schedule.islands > 1:
                    self._admit(state[number], *emigrants[(number - 1) % self.schedule.islands])
                self._evolve(state[number], epoch, random, report)
        return {number: state[number] for number in islands}

    def _found(self, number: int, random: np.random.Generator) -> Island:
        rules, features = self.rules, self.fitness.features
        elite_sizes = np.arange(rules.smallest, rules.largest + 1)
        candidates = np.unique(self.proposals)
        founders = max(rules.population, len(elite_sizes))
        children = np.full((founders, rules.largest), features)
        for row, size in enumerate(np.resize(elite_sizes, founders)):
            if self.seeds and row < len(elite_sizes):
                chosen = self.seeds[number % len(self.seeds)][:size]
            else:
                chosen = random.choice(candidates, size, replace=False)
            children[row, :size] = np.sort(chosen)
        losses = self.fitness.losses(children, np.full(founders, np.inf))
        rows = np.r_[np.arange(rules.population), np.arange(len(elite_sizes))]
        island = Island(children[rows], losses[rows], np.empty(TRACE_POINTS + 1), founders, 0)
        self._admit(island, children, losses)
        island.trace[:] = losses.min()
        return island

    def _emigrants(self, island: Island) -> tuple[Ints, Floats]:
        best = np.argsort(island.losses[: self.rules.population], kind="stable")
        best = best[: self.schedule.migrants]
        return island.panels[best], island.losses[best]

    def _admit(self, island: Island, panels: Ints, losses: Floats) -> bool:
        improved = admit(
            island.panels, island.losses, self.fitness.features, self.rules, panels, losses
        )
        if improved:
            island.idle = 0
        return improved

    def _evolve(
        self,
        island: Island,
        epoch: int,
        random: np.random.Generator,
        report: Callable[[int, float], None],
    ) -> None:
        schedule, fitness = self.schedule, self.fitness
        start = epoch * schedule.migration_interval
        stop = min(start + schedule.migration_interval, schedule.generations)
        children = np.empty((2 * _BROOD, self.rules.largest), dtype=np.int64)
        bounds = np.empty(2 * _BROOD)
        marks, best = schedule.marks(), float(island.losses.min())
        island.trace[marks > start] = best
        for brood, generation in enumerate(range(start, stop, _BROOD)):
            if schedule.patience is not None and (island.idle >= schedule.patience or best <= 0):
                return
            if brood % _BROODS_BETWEEN_REPORTS == 0:
                report(generation, best)
            bred = min(_BROOD, stop - generation)
            state = (island.panels, island.losses, fitness.features, self.proposals, self.rules)
            kept = breed(*state, random, children[: 2 * bred], bounds)
            island.evaluations += kept
            island.idle += bred
            if kept:
                losses = fitness.losses(children[:kept], bounds[:kept])
                if self._admit(island, children[:kept], losses):
                    best = float(island.losses.min())
                    island.trace[marks >= generation + bred] = best
