"""The plan and the steps that every evaluation shares."""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from panelforge.core.shards import Arrays, Output, Progress, Shard
from panelforge.methods.classifiers.registry import packages
from panelforge.methods.pipelines.evaluate import TrainingSets, evaluate
from panelforge.tasks.analysis import Analysis, batches, in_roles, joined, shard_seconds
from panelforge.tasks.evaluation.assess import Assessed, assess
from panelforge.tasks.evaluation.evidence import Evidence, pack_trials, unpack_trials
from panelforge.tasks.evaluation.rows import row_tables, stacked
from panelforge.tasks.evaluation.setup import Setup
from panelforge.tasks.evaluation.spec import EvaluationSpec
from panelforge.tasks.evaluation.splits import Round, Splits
from panelforge.tasks.evaluation.verdict import Discovery, null_measures

Spec = TypeVar("Spec", bound=EvaluationSpec)

FINAL = -1
"""The stage of the splits that only calibrate the locked models."""
_MEASURING_SECONDS, _STORING_SECONDS, _CANDIDATE_SECONDS = 1e-6, 1e-6, 4e-4
_SHARD_ROWS = 200_000


class Place(NamedTuple):
    """Which splits. Labelling 0 is the true outcome, and the rest are shuffles."""

    labelling: int
    stage: int


class Evaluation(Analysis[Spec]):
    defers_rows: ClassVar[bool] = False
    """Only the recommended candidate's predictions become a table."""
    tests_lead: ClassVar[bool] = True
    """With test cohorts, the tables and the headline are theirs."""

    @cached_property
    def setup(self) -> Setup:
        return self.make_setup()

    @abstractmethod
    def make_setup(self) -> Setup: ...

    def packages(self) -> dict[str, str]:
        used = (packages(str(own.options.classifier)) for own in self.setup.pipelines)
        return reduce(dict.__or__, used, super().packages())

    def prepare(self, place: Place, round_: int, fit: int) -> Generator[Shard, None, list[str]]:
        """Shards that do part of one long fit ahead of it. Returns the keys that it then needs."""
        yield from ()
        return []

    def unprepared_seconds(self, seconds: float) -> float:
        """What is left of a fit that has been prepared."""
        return seconds

    def setup_for(self, place: Place) -> Setup:
        """Shuffles need no baselines."""
        return self._null_setup if place.labelling else self.setup

    @cached_property
    def _null_setup(self) -> Setup:
        return replace(self.setup, baselines=())

    def splits(self, place: Place) -> Splits:
        own = self.setup.final_splits if place.stage == FINAL else self.setup.stages[place.stage]
        assert own is not None
        if not place.labelling:
            return own
        # Without covariates, calibration can move only the measure of a value.
        matters = bool(self.context.covariates) or own.samples.outcome.kind == "value"
        return replace(own.shuffled(place.labelling), nested=own.nested and matters)

    def plan_evaluation(self) -> Generator[Shard, None, dict[str, list[str]]]:
        """Returns the keys that `discover` needs, by role."""
        setup, needs = self.setup, dict[str, list[str]]()
        stages = list(range(len(setup.stages)))
        extra = [] if setup.final_splits in (None, *setup.stages) else [FINAL]
        for stage in stages + extra:
            needs[f"stage {stage}"] = yield from self._cover(Place(0, stage))
        if setup.stages and not (setup.tests and self.tests_lead):
            needs["null"] = yield from self.tree(self._shuffles(), "join", "null", only="shuffle")
        return needs

    def _seconds(self, place: Place) -> tuple[float, float]:
        """For one fit, and for assessing one split."""
        setup, splits = self.setup_for(place), self.splits(place)
        tested, count = len(splits.samples) - splits.train_size + 1, len(setup.candidates)
        each = tested * (_MEASURING_SECONDS + _STORING_SECONDS * (not place.labelling))
        each += _CANDIDATE_SECONDS / len(splits.rounds[0])
        each += 4e-4 * (splits.samples.outcome.kind == "survival")
        return setup.fit_seconds(splits.train_size * (8 - splits.nested) // 8), count * each

    def _total_seconds(self, place: Place) -> float:
        splits, (fitting, assessing) = self.splits(place), self._seconds(place)
        return splits.fits_in(range(len(splits))) * fitting + len(splits) * assessing

    @cached_property
    def target(self) -> float:
        """A shard's length."""
        stages = range(len(self.setup.stages))
        true = sum(self._total_seconds(Place(0, stage)) for stage in stages)
        return shard_seconds(true * (1 + self.spec.permutations))

    def concluding_seconds(self) -> float:
        setup = self.setup
        fitting = setup.fit_seconds(len(setup.samples), setup.contenders)
        return 0.05 + self.unprepared_seconds(fitting) + 8e-9 * setup.context.study.values.size

    def _cover(self, place: Place) -> Generator[Shard, None, list[str]]:
        name = "/".join(map(str, place))
        return (yield from self.tree(self._tests(place), "merge", name, only="test"))

    def _tests(self, place: Place) -> Iterator[Shard]:
        splits, (fitting, assessing) = self.splits(place), self._seconds(place)
        rounds = splits.rounds
        each = splits.fits_in(rounds[0]) * fitting + len(rounds[0]) * assessing
        if each <= self.target:
            rows = (
                splits.candidates * len(rounds[0]) * (len(splits.samples) - splits.train_size + 1)
            )
            for run in batches(len(rounds), each, most=max(1, _SHARD_ROWS // rows)):
                span = [run.start, run.stop]
                yield self.shard(
                    "test", *place, run.start, seconds=len(run) * each, place=place, rounds=span
                )
            return
        for at, units in enumerate(rounds):
            fits = []
            for run in batches(splits.fits_in(units), fitting):
                needs, seconds = [], len(run) * fitting
                if len(run) == 1:
                    needs = yield from self.prepare(place, at, run.start)
                    seconds = self.unprepared_seconds(fitting) if needs else fitting
                where = {"place": place, "round_": at, "fits": [run.start, run.stop]}
                yield (
                    fit := self.shard(
                        "fit", *place, at, run.start, needs=needs, seconds=seconds, **where
                    )
                )
                fits.append(fit.key)
            seconds = len(units) * assessing
            yield self.shard(
                "test", *place, at, needs=fits, seconds=seconds, place=place, rounds=[at, at + 1]
            )

    def _shuffles(self) -> Iterator[Shard]:
        if not self.spec.permutations:
            return
        stages = range(len(self.setup.stages))
        each = sum(self._total_seconds(Place(1, stage)) for stage in stages)
        for run in batches(self.spec.permutations, each):
            needs, labellings = dict[str, list[str]](), [run.start + 1, run.stop + 1]
            for stage in stages if len(run) == 1 and each > self.target else ():
                needs[f"stage {stage}"] = yield from self._cover(Place(run.stop, stage))
            seconds = 0.01 if needs else len(run) * each
            yield self.gathering(
                "shuffle", run.start, needs=needs, seconds=seconds, labellings=labellings
            )

    def training_sets(
        self,
        place: Place,
        round_: Round,
        fits: slice,
        progress: Progress,
        prepared: Sequence[Arrays] = (),
    ) -> TrainingSets:
        def report(text: str) -> None:
            shuffle = f"shuffle {place.labelling:,}, " if place.labelling else ""
            progress(f"{shuffle}from split {round_.numbers.start + 1:,}: {text}")

        samples, streams = self.splits(place).samples, round_.streams[fits]
        return TrainingSets(
            self.setup.context.raw, samples, round_.fits[fits], streams, report, prepared
        )

    def fit(
        self,
        inputs: Sequence[Arrays],
        progress: Progress,
        place: list[int],
        round_: int,
        fits: list[int],
    ) -> Output:
        """Some of the fits of a round that is too long for one shard."""
        where = Place(*place)
        splits = self.splits(where)
        sets = self.training_sets(
            where, splits.round(splits.rounds[round_]), slice(*fits), progress, inputs
        )
        return Output(pack_trials(*evaluate(sets, self.setup_for(where).pipelines)))

    def _assess(
        self, place: Place, rounds: slice, fitted: Sequence[Arrays], progress: Progress
    ) -> Iterator[Assessed]:
        setup, splits = self.setup_for(place), self.splits(place)
        for round_ in map(splits.round, splits.rounds[rounds]):
            if fitted:
                found = unpack_trials(fitted, len(setup.candidates), splits.samples.outcome)
            else:
                found = evaluate(
                    self.training_sets(place, round_, slice(None), progress), setup.pipelines
                )
            yield assess(splits, round_, *found, setup.rule)

    def test(
        self, inputs: Sequence[Arrays], progress: Progress, place: list[int], rounds: list[int]
    ) -> Output:
        """Predict and measure the held-out samples of some rounds."""
        where, setup, outcome = Place(*place), self.setup, self.setup.samples.outcome
        assessed = list(self._assess(where, slice(*rounds), inputs, progress))
        evidence, tables = reduce(add, (own.evidence for own in assessed)), []
        shown = not where.labelling and where.stage != FINAL
        if shown and self.defers_rows:
            columns = [
                own.columns(at, outcome) | {"candidate": np.full(len(own.held.rows), at)}
                for own in assessed
                for at in setup.numbers_of(*setup.contenders)
            ]
            evidence = replace(evidence, rows=stacked(columns))
        elif shown and not setup.tests:
            ids, size = setup.context.study.samples, setup.stages[where.stage].train_size
            tables = row_tables(self.name, setup, outcome, ids, size, assessed)
        return Output(evidence.arrays(), tables)

    def merge(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        return Output(Evidence.merged(inputs, self.setup.samples.outcome).arrays())

    def shuffle(
        self, inputs: Sequence[Arrays], progress: Progress, roles: list[str], labellings: list[int]
    ) -> Output:
        """The measures that some shuffled outcomes reach."""
        earlier, found = in_roles(inputs, roles), []
        for labelling in range(*labellings):
            stages = []
            for stage in range(len(self.setup.stages)):
                place = Place(labelling, stage)
                if earlier:
                    evidence = Evidence.merged(
                        earlier[f"stage {stage}"], self.setup.samples.outcome
                    )
                else:
                    assessed = self._assess(place, slice(None), (), progress)
                    evidence = reduce(add, (own.evidence for own in assessed))
                stages.append((self.splits(place), evidence))
            found.append(null_measures(stages))
        return Output(joined(found))

    def discover(self, inputs: dict[str, list[Arrays]]) -> Discovery:
        setup, outcome = self.setup, self.setup.samples.outcome
        stages = [
            Evidence.merged(inputs[f"stage {at}"], outcome) for at in range(len(setup.stages))
        ]
        extra = inputs[f"stage {FINAL}"]
        final = Evidence.merged(extra, outcome) if extra else stages[-1] if stages else None
        return Discovery(setup, stages, final, joined(inputs["null"]) if inputs["null"] else None)
