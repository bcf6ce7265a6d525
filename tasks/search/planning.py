"""Cut one training set's search into shards: whole runs, some epochs, or one island's epoch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from panelforge.core.shards import Shard
from panelforge.methods.selectors.genetic import Plan
from panelforge.tasks.analysis import SHORTEST_SHARD


def _cut(units: int, per_part: float) -> list[list[int]]:
    """Even parts of about that many units, each as [start, stop]."""
    parts = min(units, max(1, round(units / max(per_part, 1))))
    return [list(pair) for pair in pairwise(units * part // parts for part in range(parts + 1))]


@dataclass(frozen=True)
class Cutter:
    plan: Plan
    setup_seconds: float
    run_seconds: float
    target: float
    """A shard's length."""

    def shards(self, shard: Callable[..., Shard]) -> Iterator[Shard]:
        """`shard` makes one, as `Analysis.shard` does. Those that end a run are of `finish`."""
        schedule, target = self.plan.strategy.schedule, max(self.target, 4 * self.setup_seconds)

        def part(runs: list[int], islands: list[int], epochs: list[int], needs: list[str]) -> Shard:
            share = (
                len(range(*islands)) * len(range(*epochs)) / (schedule.islands * schedule.epochs)
            )
            return shard(
                "finish" if epochs[1] == schedule.epochs else "evolve",
                *(runs[0], islands[0], epochs[0]),
                needs=list(dict.fromkeys(needs)),
                seconds=self.setup_seconds + len(range(*runs)) * share * self.run_seconds,
                runs=runs,
                islands=islands,
                epochs=epochs,
            )

        if self.run_seconds <= 1.5 * target:
            for runs in _cut(self.plan.runs, target / self.run_seconds):
                yield part(runs, [0, schedule.islands], [0, schedule.epochs], [])
            return
        epoch_seconds = self.run_seconds / schedule.epochs
        # An island cannot go two epochs without its neighbour, so only long epochs are split.
        apart = schedule.islands > 1 and epoch_seconds / schedule.islands >= 2 * SHORTEST_SHARD
        places = _cut(schedule.islands, 1 if apart else schedule.islands)
        for run in range(self.plan.runs):
            before: list[str] = []
            for stretch in _cut(schedule.epochs, 1 if apart else target / epoch_seconds):
                shards = [
                    part(
                        [run, run + 1],
                        place,
                        stretch,
                        [before[at], before[at - 1]] if before else [],
                    )
                    for at, place in enumerate(places)
                ]
                yield from shards
                before = [own.key for own in shards]
