"""The genetic search as a selector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Ints
from panelforge.methods.genetic import costs
from panelforge.methods.genetic.islands import Island, Schedule
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.genetic.search import Run, Search, Strategy
from panelforge.methods.options import StepOptions
from panelforge.methods.selectors.base import Panel, Selector
from panelforge.methods.steps import EVERY_OUTCOME, Shape, Training

GUIDED_POPULATION, GUIDED_GENERATIONS, GUIDED_PATIENCE = 20, 2000, 500


@dataclass(frozen=True)
class Plan:
    strategy: Strategy
    runs: int = 1
    final: Literal["best", "consensus"] = "best"


class Genetic(Selector):
    """One search serves every size. Without a `plan` it is a short one."""

    title = "a genetic search"
    words = "a genetic algorithm on islands (Liu et al. 2005)"
    outcomes, sizes, wraps_model = EVERY_OUTCOME, (10,), True

    def __init__(self, options: StepOptions, plan: Plan | None = None) -> None:
        super().__init__(options)
        self._plan = plan

    def default_fitness(self) -> Literal["guided", "accuracy"]:
        """The guide reads class means, which is not what a non-linear model is chosen for."""
        has_scorer = self.model.scoring_seconds(Shape(2, 1, 2, 1)) is not None
        return "accuracy" if has_scorer and not self.model.is_linear(self.options) else "guided"

    def plan(self, sizes: Sequence[int]) -> Plan:
        if self._plan:
            return self._plan
        fitness = self.default_fitness()
        generations = GUIDED_GENERATIONS if fitness == "guided" else 200
        schedule = Schedule(generations, 3, generations // 4, 2, GUIDED_PATIENCE)
        rules = Breeding(GUIDED_POPULATION, sizes[0], sizes[-1], 2, 0.8, 1.0)
        return Plan(Strategy(rules, schedule, fitness, seeded=True))

    def search(self, training: Training, sizes: Sequence[int]) -> Search:
        strategy, design = self.plan(sizes).strategy, training.design
        scorer = (
            self.model.scorer(self.options, training.x, design)
            if strategy.fitness == "accuracy"
            else None
        )
        target = training.samples.outcome.residuals(training.covariates)
        return Search(training.matrix, design, scorer, strategy, training.units, target)

    def evolve(
        self, search: Search, training: Training, runs: range, islands: range, epochs: range
    ) -> Arrays:
        """Take some islands of some runs through some epochs, on from those `prepared`."""
        before, found = unpack_islands(training.prepared), {}
        for run in runs:

            def report(generation: int, loss: float, run: int = run) -> None:
                reached = f"{generation:,}/{search.evolution.schedule.generations:,}"
                training.progress(f"run {run + 1}, generation {reached}, loss {loss:.3g}")

            stream = training.stream.child("run", run)
            found[run] = search.evolution.advance(
                before.get(run, {}), islands, epochs, stream, report
            )
        return pack_islands(found)

    def runs(self, search: Search, training: Training, sizes: Sequence[int]) -> list[Run]:
        """From the islands that earlier shards finished or, when there are none, run here."""
        plan, finished = self.plan(sizes), training.prepared
        if not finished:
            schedule = plan.strategy.schedule
            whole = range(plan.runs), range(schedule.islands), range(schedule.epochs)
            finished = [self.evolve(search, training, *whole)]
        return [search.outcome(islands) for _, islands in sorted(unpack_islands(finished).items())]

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        search = self.search(training, sizes)
        runs, rule = self.runs(search, training, sizes), self.plan(sizes).final
        panels = [Panel(final_panel(search, runs, size, rule)) for size in sizes]
        return [replace(panels[0], evaluations=sum(run.evaluations for run in runs)), *panels[1:]]

    def setup_seconds(self, shape: Shape) -> float:
        return costs.setup_seconds(shape.samples, max(shape.outputs, 2), shape.features, shape.size)

    def run_seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        strategy = self.plan(sizes).strategy
        each = self.candidate_seconds(shape, strategy.fitness, sizes)
        children = strategy.rules.population + strategy.schedule.generations
        return strategy.schedule.islands * 2 * children * each

    def candidate_seconds(self, shape: Shape, fitness: str, sizes: Sequence[int]) -> float:
        scoring = self.model.scoring_seconds(replace(shape, size=sizes[-1]))
        if fitness == "accuracy" and scoring:
            return scoring
        return costs.guided_seconds(max(shape.outputs, 2), sizes[-1], sizes[0])

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        setup = self.setup_seconds(replace(shape, size=sizes[-1]))
        return setup + self.plan(sizes).runs * self.run_seconds(shape, sizes)


def final_panel(
    search: Search, runs: Sequence[Run], size: int, rule: Literal["best", "consensus"]
) -> Ints:
    """Of that size, or the nearest that the search had features for."""
    at = int(np.clip(size, search.rules.smallest, search.rules.largest)) - search.rules.smallest
    own = [
        run._replace(elites=run.elites[at : at + 1], losses=run.losses[at : at + 1]) for run in runs
    ]
    return search.final_panel(own, rule)


def pack_islands(runs: Mapping[int, Mapping[int, Island]]) -> Arrays:
    rows = [
        {"run": run, "island": number, **vars(island)}
        for run, islands in runs.items()
        for number, island in islands.items()
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def unpack_islands(parts: Sequence[Arrays]) -> dict[int, dict[int, Island]]:
    runs: dict[int, dict[int, Island]] = {}
    for part in parts:
        for row, (run, number) in enumerate(zip(part["run"], part["island"], strict=True)):
            panels, losses, trace = (
                part[name][row].copy() for name in ("panels", "losses", "trace")
            )
            evaluations, idle = int(part["evaluations"][row]), int(part["idle"][row])
            island = Island(panels, losses, trace, evaluations, idle)
            runs.setdefault(int(run), {})[int(number)] = island
    return runs
