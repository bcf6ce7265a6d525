"""Fill in the defaults of `[validate]`, and refuse what could not run."""

from collections.abc import Mapping
from itertools import count

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats.study import Study
from panelforge.methods.outcomes.survival import Survival
from panelforge.methods.pipelines.options import PipelineOptions
from panelforge.methods.pipelines.pipeline import Pipeline, settle
from panelforge.methods.steps import Shape
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.evaluation.cohorts import pooled
from panelforge.tasks.evaluation.setup import (
    Setup,
    needs_inner_folds,
    refuse_unfit,
    samples_for,
    sheet_column,
)
from panelforge.tasks.evaluation.spec import Scheme
from panelforge.tasks.evaluation.splits import Splits
from panelforge.tasks.evaluation.trend import ordered_levels
from panelforge.tasks.overview import count_kept
from panelforge.tasks.validate.spec import ValidateSpec

MOST_CANDIDATES = 200
MOST_PREDICTIONS = 500_000_000
MOST_SUMS = 100_000_000
MOST_SHUFFLED_SPLITS = 1_000_000_000
_DEFAULT_SIZES = (1, 2, 3, 5, 10, 20, 30, 50, 100)
_DEFAULT_SECONDS = 1.5
_TEST_MARKS = {"test", "testing", "validation", "valid", "holdout", "independent", "true", "yes"}
_SCHEMES_OF_KEY = {
    "train_sizes": ("mccv",),
    "balanced": ("mccv",),
    "folds": ("kfold", "holdout"),
    "repeats": ("mccv", "kfold", "holdout"),
    "holdout": ("holdout",),
}


def setup_of(spec: ValidateSpec, whole: Context, stream: Stream) -> Setup:
    context, tests = _discovery(spec, whole)
    kept, samples = count_kept(context), samples_for(spec, context)
    pipelines = [Pipeline.of(own, context.study.features, kept) for own in spec.pipelines or ()]
    each = spec.repeats or 1
    stages = [
        Splits(
            "kfold" if spec.scheme == "holdout" else str(spec.scheme),
            samples,
            stream,
            sum(len(pipeline.sizes) for pipeline in pipelines),
            spec.folds or 1,
            each,
            size,
            spec.balanced,
            needs_inner_folds(spec, context),
            first=stage * each,
        )
        for stage, size in enumerate(spec.train_sizes or [None])
    ]
    return Setup(spec, context, stream, kept, pipelines, stages, tests=tests)


def _discovery(spec: ValidateSpec, whole: Context) -> tuple[Context, Mapping[str, Study] | None]:
    """The samples that may choose, and the test sets."""
    study = whole.study
    if spec.holdout is not None:
        held = np.isin(study.sample_columns[spec.holdout], spec.holdout_values or ())
        training, test = (study.take(np.flatnonzero(own).tolist()) for own in (~held, held))
        return Context(whole.seed, training, whole.recipe), {"the test set": test}
    if spec.scheme == "cohort":
        return pooled(whole, study.cohorts), None
    return whole, study.cohorts if spec.scheme == "holdout" else None


def resolve(spec: ValidateSpec, whole: Context, stream: Stream) -> ValidateSpec:
    spec = _resolve_scheme(spec, whole.study)
    context, tests = _discovery(spec, whole)
    design, own = context.design, spec.pipelines is None
    _refuse_lone_classes(spec, context)
    calibrate = own if spec.calibrate is None else spec.calibrate
    spec = spec.replace(pipelines=_resolve_pipelines(spec.pipelines, context), calibrate=calibrate)
    if spec.scheme == "mccv":
        sizes = spec.train_sizes or (min(2 * len(design) // 3, len(design) - design.n_classes),)
        spec = spec.replace(train_sizes=tuple(sorted(set(sizes))), repeats=spec.repeats or 100)
    elif spec.scheme in ("kfold", "holdout"):
        spec = spec.replace(folds=spec.folds or max(min(5, design.n_groups), 2))
        spec = spec.replace(repeats=spec.repeats or _repeats(setup_of(spec, whole, stream), own))
    elif spec.scheme == "batch" and not design.batches.any():
        raise InputError('scheme = "batch" needs two batches or more, in the column data.batch.')
    setup = setup_of(spec, whole, stream)
    _check_limits(setup)
    refuse_unfit("validate", setup)
    if isinstance(outcome := setup.samples.outcome, Survival):
        spec = spec.replace(horizon=outcome.horizon)
    same = (context.study.classes, context.covariates) == (whole.study.classes, whole.covariates)
    if spec.refit == "all" and not same:
        raise InputError(
            'refit = "all" needs the training samples to have the classes and categories of the '
            "whole study, since they calibrate the model."
        )
    if spec.trend is not None:
        if context.positive is None:
            raise InputError("validate.trend needs two classes; choose them with data.classes.")
        sheets = tests.values() if tests else [context.study]
        cells = [cell for own in sheets for cell in sheet_column(own, "validate.trend", spec.trend)]
        spec = spec.replace(
            trend_order=ordered_levels("validate.trend_order", cells, spec.trend_order)
        )
        if len(spec.trend_order or ()) < 2:
            raise InputError("validate.trend needs a column with two values or more.")
    if spec.power and not context.study.classes:
        raise InputError("validate.power is for classes.")
    return spec


def _repeats(setup: Setup, default_pipelines: bool) -> int:
    """Fewer for larger studies, whose splits agree better. A test set, or pipelines that the user
    did not ask for, get only what a few seconds afford."""
    [splits] = setup.stages
    usual = min(max(4000 // len(setup.samples), 2), 20)
    if not (default_pipelines or setup.tests):
        return usual
    each = splits.fits_in(range(splits.folds)) * setup.fit_seconds(splits.train_size)
    return int(np.clip(_DEFAULT_SECONDS / each, 1 + (len(setup.samples) < 500), min(usual, 10)))


def _resolve_scheme(spec: ValidateSpec, study: Study) -> ValidateSpec:
    scheme: Scheme = spec.scheme or "kfold"
    if spec.scheme is None and spec.train_sizes:
        scheme = "mccv"
    elif spec.scheme is None and (spec.holdout or study.cohorts):
        scheme = "holdout"
    for key, schemes in _SCHEMES_OF_KEY.items():
        one_pass = key == "repeats" and spec.repeats == 1
        if getattr(spec, key) and scheme not in schemes and not one_pass:
            raise InputError(f"validate.{key} is for {' and '.join(schemes)}, not for {scheme}.")
    if scheme == "cohort" and not study.cohorts:
        raise InputError('scheme = "cohort" needs other cohorts, in data.holdout_matrix.')
    if spec.holdout is None:  # with no test column, all samples train
        spec = spec.replace(refit="training")
    spec = spec.replace(scheme=scheme)
    return _resolve_holdout(spec, study) if scheme == "holdout" else spec


def _resolve_holdout(spec: ValidateSpec, study: Study) -> ValidateSpec:
    if (spec.holdout is None) == (not study.cohorts):
        raise InputError(
            'scheme = "holdout" needs one test set: either a column of the sample sheet '
            "(validate.holdout) or other cohorts (data.holdout_matrix)."
        )
    if spec.holdout is None:
        return spec
    column = sheet_column(study, "validate.holdout", spec.holdout)
    cells = sorted(set(column))
    known = ["1"] if cells == ["0", "1"] else [c for c in cells if c.casefold() in _TEST_MARKS]
    marks = spec.holdout_values or (tuple(known) if len(known) == 1 else ())
    if not marks or not set(marks) < set(cells):
        raise InputError(
            f"Say which values of the column {spec.holdout!r} mark the test set, in "
            f"validate.holdout_values. It has {listing(map(repr, cells))}; some must train."
        )
    groups, held = np.array(study.groups or study.samples), np.isin(column, marks)
    if len(both := np.intersect1d(groups[held], groups[~held])):
        raise InputError(
            f"These groups have samples in both the training and the test set: "
            f"{listing(both.tolist())}. Move each group to one side."
        )
    if study.labels is not None and len(set(np.array(study.labels)[~held])) < 2:
        raise InputError(
            f"The samples outside the test set ({spec.holdout}) cannot train on two classes."
        )
    return spec.replace(holdout_values=marks)


def _refuse_lone_classes(spec: ValidateSpec, context: Context) -> None:
    sizes = zip(context.study.classes, context.design.class_sizes, strict=False)
    lone = [name for name, size in sizes if size < 2]
    if lone and spec.scheme != "holdout":
        raise InputError(
            f"A class of one sample cannot be both learnt and tested: {listing(lone)}. "
            "Name the classes to keep with data.classes (--classes)."
        )


def _default_pipelines(context: Context, kept: int) -> tuple[PipelineOptions, ...]:
    """One that weighs features one by one, and one that weighs them together. None of them holds
    a patient's values, and for classes each weighs the classes equally."""
    if context.recipe.transform == "rank":
        # Ranks are for another platform, whose errors cancel only over many features. Validation
        # on this one cannot see that, so it is not offered a small panel.
        return (PipelineOptions(selector="shift"),)
    sizes = tuple(sorted({min(size, kept) for size in _DEFAULT_SIZES}))
    classes = context.outcome.kind == "classes"
    model = "lda" if classes else context.outcome.model
    # A fold's Cox path saturates at about as many features as the fold has events.
    most = max(sum(context.study.events) // 2, 10) if context.study.events else sizes[-1]
    joint = tuple(size for size in sizes[2:] or sizes if size <= most)
    pipelines = [
        PipelineOptions(sizes=sizes),
        PipelineOptions(selector="lasso", classifier=model, sizes=joint, equal_classes=classes),
    ]
    if context.outcome.kind == "value":  # a value says enough for a search to beat the lasso
        pipelines.append(PipelineOptions(selector="ga", sizes=sizes[2:-2] or sizes))
    return tuple(pipelines)


def _resolve_pipelines(
    given: tuple[PipelineOptions, ...] | None, context: Context
) -> tuple[PipelineOptions, ...]:
    kept, outcome, resolved = count_kept(context), context.outcome, []
    given = given or _default_pipelines(context, kept)
    shape = Shape(len(context.samples), kept, outcome.outputs, kept)
    taken = {pipeline.name.casefold() for pipeline in given if pipeline.name}
    for pipeline in (settle(options, outcome, shape) for options in given):
        if pipeline.name is None:
            last = str(pipeline.classifier).replace(":", ".").rpartition(".")[2]
            stem = "-".join(dict.fromkeys([str(pipeline.selector), last]))[:55]
            names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            name = next(name for name in names if name.casefold() not in taken)
            taken.add(name.casefold())
            pipeline = pipeline.replace(name=name)
        resolved.append(pipeline)
    return tuple(resolved)


def _check_limits(setup: Setup) -> None:
    samples, candidates, stages = len(setup.samples), len(setup.candidates), setup.stages
    held_out = sum((samples - (own.asked_size or 0)) * own.repeats for own in stages)
    sums = candidates * len(stages) * samples * (4 * setup.samples.outcome.outputs + 10)
    shuffled = setup.spec.permutations * sum(map(len, stages))
    for amount, limit, what in (
        (candidates, MOST_CANDIDATES, "combinations of pipeline and size"),
        (candidates * held_out, MOST_PREDICTIONS, "held-out predictions"),
        (sums, MOST_SUMS, "sums by pipeline, size, training size, sample and class"),
        (shuffled, MOST_SHUFFLED_SPLITS, "splits of shuffled outcomes"),
    ):
        if amount > limit:
            raise InputError(f"[validate] asks for {amount:,} {what}; the limit is {limit:,}.")
