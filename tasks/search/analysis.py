"""`[search]`: one pipeline whose selector is the genetic algorithm, beside its baselines."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from panelforge.core.shards import Arrays, Output, Progress, Shard
from panelforge.methods import stability
from panelforge.methods.genetic.search import Search
from panelforge.methods.pipelines.fold import Fold
from panelforge.methods.selectors.genetic import Genetic
from panelforge.methods.steps import Training
from panelforge.tasks.analysis import batches, in_roles, joined, shard_seconds
from panelforge.tasks.evaluation.analysis import Evaluation, Place
from panelforge.tasks.evaluation.setup import Setup
from panelforge.tasks.search import resolving
from panelforge.tasks.search.planning import Cutter
from panelforge.tasks.search.runs import WholeSearch
from panelforge.tasks.search.spec import SearchSpec
from panelforge.tasks.search.write_up import WriteUp

_ALL_SAMPLES = -1
"""The round and the fit of a search that holds nothing out."""


class SearchAnalysis(Evaluation[SearchSpec]):
    defers_rows, tests_lead = True, False
    _latest: tuple[object, Training, Search] | None = None

    def resolve(self) -> SearchSpec:
        return resolving.resolve(self.spec, self.context, self.stream)

    def make_setup(self) -> Setup:
        return resolving.setup_of(self.spec, self.context, self.stream)

    @property
    def _selector(self) -> Genetic:
        selector = self.setup.contenders[0].selector
        assert isinstance(selector, Genetic)
        return selector

    @cached_property
    def _cutter(self) -> Cutter:
        setup, sizes, samples = self.setup, self.setup.contenders[0].sizes, len(self.setup.samples)
        shape, plan = replace(setup.shape(samples), size=sizes[-1]), self._selector.plan(sizes)
        running = self._selector.run_seconds(shape, sizes)
        fixed = setup.fit_seconds(samples, setup.contenders) - plan.runs * running
        whole = shard_seconds(plan.runs * running * (1 + self.spec.permutations))
        return Cutter(plan, fixed, running, max(self.target, whole))

    @property
    def _searching_seconds(self) -> float:
        return self._cutter.plan.runs * self._cutter.run_seconds

    @property
    def _is_long(self) -> bool:
        return self._searching_seconds > 1.5 * max(
            self._cutter.target, 4 * self._cutter.setup_seconds
        )

    def prepare(self, place: Place, round_: int, fit: int) -> Generator[Shard, None, list[str]]:
        return (yield from self._islands(place, round_, fit)) if self._is_long else []

    def unprepared_seconds(self, seconds: float) -> float:
        return max(seconds - self._searching_seconds, self._cutter.setup_seconds)

    def _islands(self, place: Place, round_: int, fit: int) -> Generator[Shard, None, list[str]]:
        where = [*place, round_, fit]

        def shard(step: str, *part: int, **rest: Any) -> Shard:
            return self.shard(step, *where, *part, where=where, **rest)

        name = "/".join(map(str, ["runs", *where]))
        return (yield from self.tree(self._cutter.shards(shard), "join", name, only="finish"))

    def plan(self) -> Iterator[Shard]:
        needs = {"runs": (yield from self._islands(Place(0, 0), _ALL_SAMPLES, _ALL_SAMPLES))}
        needs |= yield from self.plan_evaluation()
        outputs = self.setup.samples.outcome.response().outputs
        each = stability.subsample_seconds(len(self.setup.samples), self.setup.kept, outputs)
        halves = (
            self.shard(
                "subsample", run.start, seconds=len(run) * each, numbers=[run.start, run.stop]
            )
            for run in batches(self.spec.subsamples, each)
        )
        needs["stability"] = yield from self.tree(halves, "join", "stability")
        needs["scores"] = yield from self.tree(
            self._shuffled_searches(), "join", "scores", only="score"
        )
        subtypes = 0.04 * len(self.context.study.classes) * self.spec.subtypes
        yield self.gathering("conclude", needs=needs, seconds=self.concluding_seconds() + subtypes)

    def _shuffled_searches(self) -> Iterator[Shard]:
        each = self._cutter.setup_seconds + self._searching_seconds
        for run in batches(self.spec.permutations, each):
            needs, seconds = [], len(run) * each
            if len(run) == 1:
                needs = yield from self.prepare(Place(run.stop, 0), _ALL_SAMPLES, _ALL_SAMPLES)
                seconds = self.unprepared_seconds(each) if needs else each
            labellings = [run.start + 1, run.stop + 1]
            yield self.shard(
                "score", run.start, needs=needs, seconds=seconds, labellings=labellings
            )

    def _fold(
        self, where: Sequence[int], progress: Progress, prepared: Sequence[Arrays] = ()
    ) -> Fold:
        labelling, stage, round_, fit = where
        if round_ == _ALL_SAMPLES:
            fold = self.setup.final_fold(progress, prepared)
            if labelling:
                fold.stream = self.stream.child("shuffled", labelling)
                fold.everyone = fold.everyone.shuffled(fold.stream)
            return fold
        place, splits = Place(labelling, stage), self.splits(Place(labelling, stage))
        own = splits.round(splits.rounds[round_])
        return self.training_sets(place, own, slice(fit, fit + 1), progress, prepared).fold(0)

    def evolve(
        self,
        inputs: Sequence[Arrays],
        progress: Progress,
        where: list[int],
        runs: list[int],
        islands: list[int],
        epochs: list[int],
    ) -> Output:
        """The latest search is kept, as a worker often takes several shards of one in a row."""
        pipeline, latest = self.setup.contenders[0], self._latest
        if latest is None or latest[0] != where:
            latest = self._latest = None  # its matrix goes before the next one's comes
            training = self._fold(where, progress).training(pipeline)
            latest = where, training, self._selector.search(training, pipeline.sizes)
        self._latest = latest if self._is_long else None
        training = replace(latest[1], prepared=inputs, progress=progress)
        stretch = range(*runs), range(*islands), range(*epochs)
        return Output(self._selector.evolve(latest[2], training, *stretch))

    def finish(self, inputs: Sequence[Arrays], progress: Progress, **stretch: Any) -> Output:
        """The last epochs, after which only the elites matter."""
        islands = self.evolve(inputs, progress, **stretch).arrays
        elites = {name: islands[name][:, self.spec.population :] for name in ("panels", "losses")}
        return Output({**islands, **elites})

    def score(self, inputs: Sequence[Arrays], progress: Progress, labellings: list[int]) -> Output:
        """The search scores that shuffled outcomes reach."""
        found = []
        for labelling in range(*labellings):
            fold = self._fold([labelling, 0, _ALL_SAMPLES, _ALL_SAMPLES], progress, inputs)
            whole = WholeSearch(fold, self.setup.contenders[0])
            found.append((whole.score(whole.fittest), whole.evaluations))
        scores, evaluations = zip(*found, strict=True)
        return Output({"scores": np.array(scores), "evaluations": np.array(evaluations)})

    def subsample(self, inputs: Sequence[Arrays], progress: Progress, numbers: list[int]) -> Output:
        fold, samples = self.setup.final_fold(progress), self.setup.samples
        x = fold.scaled(self.setup.contenders[0], standardize=True)
        counts = stability.count_selections(
            x,
            samples.outcome.response(),
            self.stream.child("stability"),
            range(*numbers),
            covariates=Training(x, samples, fold.stream).covariates,
            groups=samples.design.groups,
            batches=samples.design.batches,
            progress=lambda: progress("stability selection"),
        )
        rows, columns = np.nonzero(counts)
        return Output({"rows": rows, "columns": columns, "counts": counts[rows, columns]})

    def _stability(self, parts: Sequence[Arrays]) -> stability.Stability:
        counts = np.zeros((2 + stability.SHUFFLES, self.setup.kept), dtype=np.uint16)
        for part in parts:
            np.add.at(counts, (part["rows"], part["columns"]), part["counts"])
        return stability.stability(counts, self.spec.subsamples)

    def conclude(self, inputs: Sequence[Arrays], progress: Progress, roles: list[str]) -> Output:
        given, self._latest = in_roles(inputs, roles), None
        reliable = None
        if given["stability"]:
            reliable = self._stability(given["stability"])
        shuffled = joined(given["scores"]) if given["scores"] else None
        return WriteUp(
            self.spec, self.discover(given), given["runs"], reliable, shuffled, progress
        ).output()
