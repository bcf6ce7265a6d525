"""What the evidence says: the estimates, the choice, and how they stand against chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.core.measure import Measure
from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Floats
from panelforge.methods.outcomes.base import Outcome, Samples
from panelforge.methods.outcomes.calibration import Calibration, OutOfFold
from panelforge.methods.outcomes.choice import Choice, choose, difference
from panelforge.methods.outcomes.class_measures import ClassEstimate
from panelforge.methods.outcomes.estimate import Accumulator, Estimate
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.tasks.evaluation.evidence import Evidence
from panelforge.tasks.evaluation.setup import Setup
from panelforge.tasks.evaluation.splits import Splits

_TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Trialled:
    """The candidates' results on some samples: one stage of splits, or the test cohorts."""

    samples: Samples
    ids: Sequence[str]
    scheme: str
    train_size: int
    splits: int
    evidence: Evidence
    null: Floats | None = None
    """Shuffles × contenders: the main measure."""

    @property
    def outcome(self) -> Outcome:
        return self.samples.outcome

    def estimate_of(self, sums: Accumulator) -> Estimate:
        return self.outcome.estimate(self.samples.design, sums, self.scheme)

    @cached_property
    def estimates(self) -> list[Estimate]:
        return [self.estimate_of(sums) for sums in self.evidence.sums]

    def gap(self, first: int, second: int, name: str) -> Measure | None:
        ours, theirs = (self.estimates[at].statistics.get(name) for at in (first, second))
        return difference(self.estimates[first], ours, theirs) if ours and theirs else None

    def p(self, *candidates: int) -> float | None:
        """Against chance, for the best of these: by any shuffles, else on a test set."""
        own = [self.estimates[at] for at in candidates]
        if self.null is not None and max(candidates) < self.null.shape[1]:
            observed = max(value_of(estimate, self.outcome.measure) for estimate in own)
            reached = self.null[:, candidates].max(axis=1) >= observed - _TIE
            return (int(reached.sum()) + 1) / (len(reached) + 1)
        if self.scheme == "holdout" and isinstance(own[0], ClassEstimate):
            return own[0].beats_majority_p()
        return None


def value_of(estimate: Estimate, name: str) -> float:
    return estimate.statistics[name].value if name in estimate.statistics else -np.inf


def null_measures(stages: Sequence[tuple[Splits, Evidence]]) -> Arrays:
    """Of one shuffle, as rows to be joined with the others'."""
    estimates = [
        [
            own.samples.outcome.estimate(own.samples.design, sums, own.scheme)
            for sums in evidence.sums
        ]
        for own, evidence in stages
    ]
    outcome = stages[0][0].samples.outcome
    return {
        "main": np.array([[[value_of(own, outcome.measure) for own in row] for row in estimates]]),
        "split": np.array([max(value_of(own, outcome.split_measure) for own in estimates[-1])]),
        "evaluations": np.sum([evidence.totals.evaluations for _, evidence in stages], axis=0),
    }


@dataclass(frozen=True, eq=False)
class Discovery:
    """All that the discovery samples show. Every choice is made here."""

    setup: Setup
    evidence: Sequence[Evidence]
    """For each stage."""
    final: Evidence | None
    """Of `setup.final_splits`."""
    null: Arrays | None

    @cached_property
    def stages(self) -> list[Trialled]:
        setup, ids = self.setup, self.setup.context.study.samples
        return [
            Trialled(
                setup.samples,
                ids,
                splits.scheme,
                splits.train_size,
                len(splits),
                evidence,
                None if self.null is None else self.null["main"][:, stage],
            )
            for stage, (splits, evidence) in enumerate(
                zip(setup.stages, self.evidence, strict=True)
            )
        ]

    @cached_property
    def sizes(self) -> Floats:
        """Each candidate's mean number of features, which its nominal size may not be."""
        last = self.stages[-1]
        counted = (last.evidence.selections.of(at)[1].sum() for at in range(len(last.estimates)))
        pairs = zip(counted, self.setup.candidates, strict=True)
        return np.array([count / last.splits or own.size for count, own in pairs])

    def stated_size(self, candidate: int) -> int:
        """The size to show beside its measures: the mean, if its selector chose one each time."""
        pipeline, size = self.setup.candidates[candidate]
        chooses = pipeline.selector.takes_sizes and not pipeline.options.sizes
        return round(self.sizes[candidate]) if chooses else size

    def _choose(self, *pipelines: Pipeline) -> Choice:
        numbers, last = self.setup.numbers_of(*pipelines), self.stages[-1]
        rivals, stream = [last.estimates[at] for at in numbers], self.setup.stream.child("choice")
        found = choose(rivals, self.sizes[numbers], last.outcome.criteria, stream)
        return Choice(numbers[found.chosen], numbers[found.best], found.statistics)

    @cached_property
    def choice(self) -> Choice:
        return self._choose(*self.setup.contenders)

    @cached_property
    def choices(self) -> dict[Pipeline, Choice]:
        """Each contender's own, among its sizes."""
        return {pipeline: self._choose(pipeline) for pipeline in self.setup.contenders}

    def out_of_fold(self, candidate: int | None) -> OutOfFold | None:
        """For a locked model's calibration; with no candidate, for the covariates' alone."""
        if self.final is None:
            return None
        rows, scores = self.final.scores.rows, self.final.scores.scores[:, candidate or 0]
        scores = np.zeros_like(scores) if candidate is None else scores
        weights = 1 / np.bincount(rows)[rows]
        return OutOfFold(rows, scores[None], weights[None], self.setup.samples.covariates[rows])

    def calibration(self, candidate: int | None) -> Calibration | None:
        held = self.out_of_fold(candidate)
        return self.setup.samples.outcome.calibrate(held, self.setup.rule) if held else None
