"""What is to be evaluated: the discovery samples, their splits, the pipelines and test cohorts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.core.shards import Arrays
from panelforge.formats.study import Study
from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.calibration import CallRule
from panelforge.methods.outcomes.classes import Classes
from panelforge.methods.outcomes.survival import Survival
from panelforge.methods.pipelines.evaluate import may_stack
from panelforge.methods.pipelines.fold import Fold
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.steps import Shape
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.evaluation.spec import EvaluationSpec
from panelforge.tasks.evaluation.splits import Splits

_FEWEST_EVENTS = 5
_FINAL_FOLDS = 5
# With more samples, one of them has no say in the few numbers that calibration learns.
_MOST_NESTED = 2000


class Candidate(NamedTuple):
    pipeline: Pipeline
    size: int


@dataclass(frozen=True, eq=False)
class Setup:
    spec: EvaluationSpec
    context: Context
    """Of the discovery samples alone."""
    stream: Stream
    kept: int
    """How many features pass the filters on all of them."""
    contenders: Sequence[Pipeline]
    stages: Sequence[Splits]
    """One for each training size. Choices are made at the last, which is the largest."""
    baselines: Sequence[Pipeline] = ()
    """They see the same splits, but cannot be recommended."""
    tests: Mapping[str, Study] | None = None

    @cached_property
    def samples(self) -> Samples:
        return samples_for(self.spec, self.context)

    @cached_property
    def rule(self) -> CallRule:
        return CallRule(bool(self.spec.calibrate), self.spec.specificity, self.spec.sensitivity)

    @cached_property
    def pipelines(self) -> list[Pipeline]:
        return [*self.contenders, *self.baselines]

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Every pipeline at each of its sizes. Results number them in this order."""
        return [Candidate(pipeline, size) for pipeline in self.pipelines for size in pipeline.sizes]

    def numbers_of(self, *pipelines: Pipeline) -> list[int]:
        return [at for at, own in enumerate(self.candidates) if own.pipeline in pipelines]

    @cached_property
    def final_splits(self) -> Splits | None:
        """Their held-out scores calibrate the locked models. The scheme's own serve where they
        train on most samples and test each."""
        samples = self.samples
        if self.stages and self.stages[-1].scheme in ("kfold", "loo"):
            return self.stages[-1]
        if not (self.stages or self.rule.has_threshold or samples.covariates.shape[1]):
            return None
        folds, repeats = min(_FINAL_FOLDS, samples.design.n_groups), 1 + (len(samples) < 100)
        stream = self.stream.child("final")
        return Splits("kfold", samples, stream, len(self.candidates), folds, repeats)

    def final_fold(self, progress: Callable[[str], None], prepared: Sequence[Arrays] = ()) -> Fold:
        everyone, stream = np.arange(len(self.samples)), self.stream.child("fit", 0)
        return Fold(self.context.raw, self.samples, everyone, stream, progress, prepared)

    def shape(self, samples: int) -> Shape:
        return Shape(samples, self.kept, self.samples.outcome.outputs, self.kept)

    def fit_seconds(self, samples: int, pipelines: Sequence[Pipeline] | None = None) -> float:
        """For every pipeline and size on one training set, on one core."""
        pipelines = self.pipelines if pipelines is None else pipelines
        raw, features = self.context.raw, len(self.context.study.features)
        seconds = 1e-8 * raw.values.size * raw.recipe.needs_reference
        seconds += 3e-10 * features * samples * raw.recipe.filters
        swift = (own.selector.ranks_splits or own.signature is not None for own in pipelines)
        if not (all(swift) and may_stack(raw, self.samples)):
            seconds += 3e-4 + 6e-10 * samples * features
        return seconds + sum(pipeline.seconds(self.shape(samples)) for pipeline in pipelines)


def samples_for(spec: EvaluationSpec, context: Context) -> Samples:
    outcome = context.outcome
    if isinstance(outcome, Survival) and spec.horizon:
        outcome = replace(outcome, horizon=spec.horizon)
    if isinstance(outcome, Classes):
        outcome = replace(outcome, prevalence=spec.prevalence)
    return replace(context.samples, outcome=outcome)


def needs_inner_folds(spec: EvaluationSpec, context: Context) -> bool:
    """Where calibration decides the calls or the ranking, it may borrow nothing."""
    small = len(context.study.samples) <= _MOST_NESTED and context.design.n_groups > 4
    return bool(
        spec.specificity or spec.sensitivity or context.covariates or (spec.calibrate and small)
    )


def refuse_unfit(name: str, setup: Setup) -> None:
    """Before any work: keys that do not suit the outcome, and splits that could not run."""
    spec, study, outcome = setup.spec, setup.context.study, setup.samples.outcome
    for key in ("prevalence", "specificity", "sensitivity"):
        if getattr(spec, key) is not None and study.positive is None:
            raise InputError(f"{name}.{key} needs two classes; choose them with data.classes.")
    if isinstance(outcome, Survival):
        _refuse_few_events(name, outcome, setup)
    elif spec.horizon:
        raise InputError(f"{name}.horizon is for a time to an event (data.time and data.event).")
    for stage in setup.stages:
        # Only groups can make one Monte Carlo split worse than another.
        alike = stage.scheme == "mccv" and not setup.samples.design.grouped
        for units in stage.rounds[: 1 if alike else 400]:
            trains, groups = stage.trains(units), setup.samples.design.groups
            unfit = ~outcome.can_learn(trains) | trains.all(axis=1)
            unfit |= np.array([stage.nested and np.ptp(groups[train]) == 0 for train in trains])
            if unfit.any():
                held = np.array(study.samples)[~trains[unfit.argmax()]].tolist()
                needs = "two classes" if outcome.kind == "classes" else "an outcome that varies"
                raise InputError(
                    f"Split {stage.first + units[unfit.argmax()]} cannot both train on {needs} and "
                    f"test: it holds out {listing(held) or 'nothing'}. The study needs samples in "
                    "more groups or batches, or another scheme."
                )


def _refuse_few_events(name: str, outcome: Survival, setup: Setup) -> None:
    events, folds = int(outcome.events.sum()), max((own.folds for own in setup.stages), default=1)
    if events < max(folds, _FEWEST_EVENTS):
        raise InputError(
            f"There are {events} events, and {name} needs {max(folds, _FEWEST_EVENTS)}: one for "
            f"each fold, and at least {_FEWEST_EVENTS}. Check which values mean an event."
        )
    if outcome.horizon >= outcome.times.max() and setup.spec.horizon:
        raise InputError(
            f"{name}.horizon is {outcome.horizon:g}, but follow-up ends at {outcome.times.max():g}."
        )


def sheet_column(study: Study, key: str, name: str) -> Sequence[str]:
    if name not in study.sample_columns:
        hint = suggestion(name, study.sample_columns) if study.sample_columns else ""
        raise InputError(f"{key}: the sample sheet has no column {name!r}. {hint}".strip())
    return study.sample_columns[name]
