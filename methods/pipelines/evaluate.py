"""Fit pipelines on training sets and predict the other samples.

`evaluate_fold` is the definition. Where a selector has a kernel for many splits, `_evaluate_stack`
gives the same predictions sooner; `tests/unit/test_steps.py` holds the two equal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers.fitting import Fitted
from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.predictions import Predictions
from panelforge.methods.pipelines.fold import Fold
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.preprocess.profiles import Profiles
from panelforge.methods.preprocess.scaling import learn_scalings, scale_panels
from panelforge.methods.steps import Training
from panelforge.methods.streams import Stream

_STACK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Trial:
    """One pipeline at one size, over some training sets."""

    predictions: Predictions
    """For the other samples, set after set."""
    columns: Ints
    """The panels, end to end. Empty for a pipeline that always takes every feature."""
    lengths: Ints
    evaluations: Ints

    @classmethod
    def join(cls, parts: Sequence["Trial"]) -> "Trial":
        return cls(
            type(parts[0].predictions).join([part.predictions for part in parts]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.evaluations for part in parts]),
        )


@dataclass(frozen=True, eq=False)
class TrainingSets:
    profiles: Profiles
    samples: Samples
    trains: Bools
    streams: Sequence[Stream]
    progress: Callable[[str], None] = lambda text: None
    prepared: Sequence[Arrays] = ()

    def fold(self, number: int) -> Fold:
        train, stream = np.flatnonzero(self.trains[number]), self.streams[number]
        return Fold(self.profiles, self.samples, train, stream, self.progress, self.prepared)


def evaluate_fold(fold: Fold, pipeline: Pipeline, test: Ints) -> list[Trial]:
    """A trial for each of the pipeline's sizes."""
    trials = []
    for panel in fold.panels(pipeline):
        fold.progress(pipeline.name)
        model = fold.fit(pipeline, panel)
        chosen = model.scaling.features[
            : None if pipeline.selects or fold.raw.recipe.filters else 0
        ]
        counts = np.array([[len(chosen)], [model.evaluations]])
        trials.append(Trial(model.predict(fold.profiles.values, test), chosen, *counts))
    return trials


def evaluate(sets: TrainingSets, pipelines: Sequence[Pipeline]) -> tuple[list[Trial], Ints]:
    """A trial for each pipeline and size in turn, and each set's count of constant features."""
    constant = np.zeros(len(sets.trains), dtype=np.int64)
    parts = {pipeline: _evaluate_stack(sets, pipeline, constant) for pipeline in pipelines}
    if plain := [pipeline for pipeline in pipelines if not parts[pipeline]]:
        for number, train in enumerate(sets.trains):
            fold = sets.fold(number)
            for pipeline in plain:
                parts[pipeline].append(evaluate_fold(fold, pipeline, np.flatnonzero(~train)))
            constant[number] = max(constant[number], fold.constant)
    by_size = (zip(*parts[pipeline], strict=True) for pipeline in pipelines)
    return [Trial.join(own) for sizes in by_size for own in sizes], constant


def may_stack(profiles: Profiles, samples: Samples) -> bool:
    """Filters other than `top_variance` may leave a split fewer features than a panel has."""
    recipe = profiles.recipe
    uneven = recipe.peaks or recipe.min_fold is not None or recipe.min_range is not None
    classes = samples.outcome.kind == "classes" and not samples.covariates.shape[1]
    return classes and not uneven and not recipe.needs_reference


def _evaluate_stack(sets: TrainingSets, pipeline: Pipeline, constant: Ints) -> list[list[Trial]]:
    """Trials for runs of the sets, or none if the pipeline has no kernel for this."""
    profiles, design, most = sets.profiles, sets.samples.design, pipeline.sizes[-1]
    if pipeline.among is not None or not may_stack(profiles, sets.samples):
        return []
    runs, step = [], max(1, _STACK_CELLS // max(len(design) * most, profiles.values.shape[1] // 8))
    for start in range(0, len(sets.trains), step):
        numbers = range(start, min(start + step, len(sets.trains)))
        trains = sets.trains[start : numbers.stop]
        sets.progress(pipeline.name)
        if pipeline.signature is not None:
            panels = np.tile(pipeline.signature, (len(trains), 1))
        elif pipeline.selector.ranks_splits:
            barred = _barred(profiles, trains)
            panels, constant[numbers] = pipeline.selector.rank_splits(
                profiles, design, trains, barred, most
            )
            for row in np.flatnonzero(~sets.samples.outcome.can_learn(trains)):  # as `Fold.panels`
                panels[row] = range(most) if barred is None else np.flatnonzero(~barred[row])[:most]
        else:
            return []
        stack = scale_panels(profiles, trains, panels, standardize=pipeline.model.standardize)
        runs.append(
            [
                _fit_stack(sets, numbers, pipeline, stack[:, :, :size], panels[:, :size])
                for size in pipeline.sizes
            ]
        )
    return runs


def _barred(profiles: Profiles, trains: Bools) -> Bools | None:
    if not profiles.recipe.filters:
        return None
    barred = np.ones((len(trains), profiles.values.shape[1]), dtype=bool)
    for row, scaling in zip(barred, learn_scalings(profiles, trains), strict=True):
        row[scaling.features] = False
    return barred


def _fit_stack(
    sets: TrainingSets, numbers: range, pipeline: Pipeline, stack: Floats, panels: Ints
) -> Trial:
    trains, zeros = sets.trains[numbers.start : numbers.stop], np.zeros(len(numbers), np.int64)
    calls = pipeline.model.call_stack(stack, sets.samples.design, trains)
    if calls is not None:
        return Trial(calls, panels.ravel(), zeros + panels.shape[1], zeros)
    parts, outputs = [], sets.samples.outcome.outputs
    for number, x, panel, train in zip(numbers, stack, panels, trains, strict=True):
        sets.progress(pipeline.name)
        samples, present = sets.samples.take(np.flatnonzero(train)).compact()
        training = Training(x[train], samples, sets.streams[number])
        used, fitted = Fitted.of(pipeline.options, training, present, outputs).pruned()
        read = slice(None) if used is None else used
        lengths = np.array([len(panel[read])])
        parts.append(Trial(fitted.predict(x[~train][:, read]), panel[read], lengths, zeros[:1]))
    return Trial.join(parts)
