"""What an analysis must provide, and the pieces that plans are built from."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise, starmap
from typing import Any, Generic, TypeVar

import numpy as np

from panelforge.core.shards import Arrays, Output, Progress, Shard
from panelforge.methods.streams import Stream
from panelforge.tasks import registry
from panelforge.tasks.context import Context
from panelforge.tasks.spec import AnalysisSpec

Spec = TypeVar("Spec", bound=AnalysisSpec)

SHORTEST_SHARD = 0.5
LONGEST_SHARD = 15.0
_SHARDS_BEFORE_GROWING = 40
_MANY_SHARDS = 10
_FAN_IN = 16


class Analysis(ABC, Generic[Spec]):
    """One analysis of one study.

    A step is a method `step(self, inputs, progress, **params) -> Output`, pure in the spec, the
    study and its arguments. The instance lives as long as the worker keeps the job, so it may
    cache what follows from the spec and study alone. The last step emits `NAME/summary`, which
    holds `headline` (sentences that give the answer) and `warnings` (reasons not to trust it).
    """

    def __init__(self, name: str, spec: Spec, context: Context) -> None:
        self.name = name
        self.spec = spec
        self.context = context
        self.stream = Stream(context.seed, (name,))

    def resolve(self) -> Spec:
        """The spec with every default filled in. Raises InputError for what could not run."""
        return self.spec

    def packages(self) -> dict[str, str]:
        """The versions of other people's code, beyond our own, on which its results depend."""
        return registry.packages(self.name)

    @abstractmethod
    def plan(self) -> Iterator[Shard]:
        """Every shard, each after those that it needs. Workers take them in about this order."""

    def shard(
        self,
        step: str,
        *place: object,
        needs: Sequence[str] = (),
        seconds: float = 0.0,
        **params: Any,
    ) -> Shard:
        """A call of the method `step`; `place` tells it from the other calls."""
        key = "/".join(str(part) for part in (self.name, step, *place))
        return Shard(key, f"{self.name}.{step}", params, tuple(needs), seconds)

    def gathering(
        self, step: str, *place: object, needs: Mapping[str, Sequence[str]], **params: Any
    ) -> Shard:
        """A shard whose inputs have roles. Its step takes `roles`, for `in_roles`."""
        roles = [role for role, keys in needs.items() for _ in keys]
        keys = [key for own in needs.values() for key in own]
        return self.shard(step, *place, needs=keys, roles=roles, **params)

    def tree(
        self, leaves: Iterable[Shard], step: str = "add", name: str = "sum", only: str = ""
    ) -> Generator[Shard, None, list[str]]:
        """Plan `leaves` with a merging `step` after every few, so that partial results never
        pile up. Returns the few keys left to merge, in order: `keys = yield from self.tree(…)`.
        With `only`, shards of any other step are planned but not merged.
        """
        levels: list[list[str]] = [[]]
        for number, leaf in enumerate(leaves):
            yield leaf
            if only and leaf.step != f"{self.name}.{only}":
                continue
            levels[0].append(leaf.key)
            for height, level in enumerate(levels):
                if len(level) < _FAN_IN:
                    break
                merge = self.shard(step, name, height, number, needs=level, seconds=0.01)
                yield merge
                level.clear()
                if height + 1 == len(levels):
                    levels.append([])
                levels[height + 1].append(merge.key)
        return [key for level in reversed(levels) for key in level]

    def add(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        """A merging step that sums arrays by name."""
        return Output(summed(inputs))

    def join(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        """A merging step that lays arrays end to end, by name."""
        return Output(joined(inputs))


def in_roles(inputs: Sequence[Arrays], roles: Sequence[str]) -> dict[str, list[Arrays]]:
    """A shard's inputs by the role that its plan gave each."""
    found: dict[str, list[Arrays]] = defaultdict(list)
    for role, arrays in zip(roles, inputs, strict=True):
        found[role].append(arrays)
    return found


def summed(inputs: Sequence[Arrays]) -> Arrays:
    return {name: reduce(np.add, (part[name] for part in inputs)) for name in inputs[0]}


def joined(inputs: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in inputs]) for name in inputs[0]}


def shard_seconds(total_seconds: float) -> float:
    """Short shards spread a small job over workers; long ones spare a big job's ledger."""
    return min(max(total_seconds / _SHARDS_BEFORE_GROWING, SHORTEST_SHARD), LONGEST_SHARD)


def batches(units: int, seconds_each: float, most: int | None = None) -> Iterator[range]:
    """Cut units of work into even runs of about a shard's length, and of `most` units at most.

    The last of many is quartered, so that workers that are out of step finish together.
    """
    total = units * seconds_each
    count = min(
        units, max(1, round(total / shard_seconds(total)), -(-units // (most or units or 1)))
    )
    end = 4 * count
    quarters = [*range(0, end + 1, 4), *(range(end - 3, end) if count >= _MANY_SHARDS else ())]
    edges = sorted({units * quarter // end for quarter in quarters} if units else ())
    return starmap(range, pairwise(edges))
