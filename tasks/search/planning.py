"""Cut searches into shards: whole problems, whole runs, some epochs, or one island's epoch."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import pairwise

from panelforge.core.shards import Shard
from panelforge.tasks.analysis import SHORTEST_SHARD, Analysis, shard_seconds
from panelforge.tasks.search.defaults import Costs
from panelforge.tasks.search.problems import problems_per_labelling, strategy_of
from panelforge.tasks.search.spec import SearchSpec


def _cut(units: range, per_part: float) -> list[list[int]]:
    """Even parts of about that many units, each as [start, stop]."""
    parts = min(len(units), max(1, round(len(units) / max(per_part, 1))))
    edges = [units.start + len(units) * part // parts for part in range(parts + 1)] if parts else []
    return [list(pair) for pair in pairwise(edges)]


@dataclass
class Planner:
    analysis: Analysis[SearchSpec]

    def __post_init__(self) -> None:
        spec = self.spec = self.analysis.spec
        costs = self.costs = Costs.of(spec, self.analysis.context)
        schedule = self.schedule = strategy_of(spec).schedule
        self.run_seconds = spec.islands * (costs.founding + schedule.generations * costs.generation)
        self.problem_seconds = costs.setup + spec.runs * self.run_seconds + costs.judging
        problems = problems_per_labelling(spec) * (1 + spec.permutations)
        self.target = max(shard_seconds(problems * self.problem_seconds), 4 * costs.setup)

    def cover(self, step: str, problems: range) -> Iterator[Shard]:
        """Shards of `step` for these problems, each after the searching that it needs."""
        shard = self.analysis.shard
        if self.problem_seconds <= 1.5 * self.target:
            for start, stop in _cut(problems, self.target / self.problem_seconds):
                seconds = (stop - start) * self.problem_seconds
                yield shard(step, start, problems=[start, stop], seconds=seconds)
            return
        seconds = self.costs.setup + self.costs.judging
        for problem in problems:
            runs = self._runs(problem)
            needs = yield from self.analysis.tree(runs, "join", f"runs/{problem}", only="conclude")
            yield shard(
                step, problem, problems=[problem, problem + 1], needs=needs, seconds=seconds
            )

    def _runs(self, problem: int) -> Generator[Shard, None, None]:
        islands, epochs = range(self.spec.islands), range(self.schedule.epochs)
        if self.run_seconds <= 1.5 * self.target:
            for runs in _cut(range(self.spec.runs), self.target / self.run_seconds):
                yield self._shard(problem, runs, [0, len(islands)], [0, len(epochs)], ())
            return
        epoch_seconds = self.run_seconds / len(epochs)
        # An island cannot go two epochs without its neighbour, so only long epochs are split.
        apart = len(islands) > 1 and epoch_seconds / len(islands) >= SHORTEST_SHARD / 2
        places = _cut(islands, 1 if apart else len(islands))
        for run in range(self.spec.runs):
            before: list[str] = []
            for stretch in _cut(epochs, 1 if apart else self.target / epoch_seconds):
                shards = [
                    self._shard(problem, [run, run + 1], place, stretch, _neighbours(before, at))
                    for at, place in enumerate(places)
                ]
                yield from shards
                before = [shard.key for shard in shards]

    def _shard(
        self,
        problem: int,
        runs: list[int],
        islands: list[int],
        epochs: list[int],
        needs: tuple[str, ...],
    ) -> Shard:
        share = (
            len(range(*islands)) * len(range(*epochs)) / (self.spec.islands * self.schedule.epochs)
        )
        return self.analysis.shard(
            "conclude" if epochs[1] == self.schedule.epochs else "evolve",
            *(problem, runs[0], islands[0], epochs[0]),
            needs=needs,
            seconds=self.costs.setup + len(range(*runs)) * share * self.run_seconds,
            problem=problem,
            runs=runs,
            islands=islands,
            epochs=epochs,
        )


def _neighbours(before: list[str], place: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys((before[place], before[place - 1]))) if before else ()
