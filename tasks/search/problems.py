"""The training sets that a job searches: all samples and each outer fold, true and shuffled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.core.shards import Arrays, Progress
from panelforge.methods.arrays import Ints
from panelforge.methods.classifiers import registry
from panelforge.methods.classifiers.base import Calls
from panelforge.methods.classifiers.fitting import Fitted, fit_classifier
from panelforge.methods.genetic.islands import Island, Schedule
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.genetic.search import Outcome, Search, Strategy
from panelforge.methods.genetic.select import scorer_for
from panelforge.methods.preprocess.scaling import Scaling, learn_scaling
from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.permutations import permuted_labels
from panelforge.methods.resampling.splits import kfold
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.search.annotation import allowed_features
from panelforge.tasks.search.spec import SearchSpec


def strategy_of(spec: SearchSpec) -> Strategy:
    assert spec.size and spec.min_size and spec.generations  # noqa: PT018 (resolved together)
    assert spec.population and spec.migration_interval and spec.fitness  # noqa: PT018
    rules = Breeding(
        spec.population, spec.min_size, spec.size, spec.tournament, spec.crossover, spec.mutation
    )
    patience = spec.patience if spec.early_stop else None
    schedule = Schedule(
        spec.generations, spec.islands, spec.migration_interval, spec.migrants, patience
    )
    return Strategy(rules, schedule, spec.fitness, spec.seeded, spec.c)


def problems_per_labelling(spec: SearchSpec) -> int:
    return 1 + spec.outer_folds * spec.outer_repeats


@dataclass(frozen=True, eq=False)
class Problem:
    """Problems are numbered labelling by labelling, the true one first. Within a labelling,
    split 0 trains on every sample and the rest are the outer folds.
    """

    spec: SearchSpec
    context: Context
    root: Stream
    number: int

    @property
    def labelling(self) -> int:
        return self.number // problems_per_labelling(self.spec)

    @property
    def split(self) -> int:
        return self.number % problems_per_labelling(self.spec)

    @property
    def stream(self) -> Stream:
        return self.root.child("labelling", self.labelling, "split", self.split)

    @cached_property
    def design(self) -> Design:
        """Of all the samples, under this problem's labels."""
        design, unit = self.context.design, range(self.labelling, self.labelling + 1)
        if not self.labelling:
            return design
        return design.relabel(permuted_labels(design, self.root.child("shuffles"), unit)[0])

    @cached_property
    def test(self) -> Ints:
        if not self.split:
            return np.empty(0, dtype=np.int64)
        repeat, fold = divmod(self.split - 1, self.spec.outer_folds)
        stream = self.root.child("folds", self.labelling)
        folds = kfold(self.design, self.spec.outer_folds, stream, range(repeat, repeat + 1))
        return np.flatnonzero(folds[0] == fold)

    @cached_property
    def train(self) -> Ints:
        return np.delete(np.arange(len(self.design)), self.test)

    @cached_property
    def scaling(self) -> Scaling:
        allowed = allowed_features(self.spec, self.context.study)
        standardize = registry.entry(self.spec.classifier).standardize
        return learn_scaling(self.context.profiles, self.train, allowed, standardize=standardize)

    @cached_property
    def search(self) -> Search:
        x = self.scaling.apply(self.context.profiles.values, self.train)
        design = self.design.take(self.train)
        judge = scorer_for(self.spec.learner, x, design)
        return Search(x, design, judge, strategy_of(self.spec), self.scaling.spread)

    def fit(self, panel: Ints) -> Fitted:
        x = self.search.x.take(panel, axis=1)
        return fit_classifier(self.spec.learner, x, self.search.design, self.stream)

    def held_out_calls(self, panel: Ints) -> Calls:
        x = self.scaling.take(panel).apply(self.context.profiles.values, self.test)
        return self.fit(panel).predict(x)

    def search_score(self, panel: Ints) -> float:
        """Plain leave-one-out accuracy on the samples that chose the panel."""
        return float((self.search.judge.calls(panel) == self.search.design.labels).mean())

    def evolve(
        self, before: Sequence[Arrays], run: int, islands: range, epochs: range, progress: Progress
    ) -> dict[int, Island]:
        def report(generation: int, loss: float) -> None:
            place = f"fold {self.split}" if self.split else "all samples"
            shuffle = f"shuffle {self.labelling}, " if self.labelling else ""
            progress(
                f"{shuffle}{place}, run {run + 1}/{self.spec.runs}, "
                f"generation {generation:,}/{self.spec.generations:,}, loss {loss:.3g}"
            )

        state, stream = unpack_islands(before).get(run, {}), self.stream.child("run", run)
        return self.search.evolution.advance(state, islands, epochs, stream, report)

    def outcomes(self, finished: Sequence[Arrays], progress: Progress) -> list[Outcome]:
        """Of every run: from earlier shards' islands or, when there are none, run here."""
        schedule = self.search.strategy.schedule
        whole = range(schedule.islands), range(schedule.epochs)
        runs = unpack_islands(finished)
        return [
            self.search.outcome(runs[run] if finished else self.evolve((), run, *whole, progress))
            for run in range(self.spec.runs)
        ]


def pack_islands(runs: dict[int, dict[int, Island]]) -> Arrays:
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
            runs.setdefault(int(run), {})[int(number)] = Island(
                panels, losses, trace, evaluations, idle
            )
    return runs
