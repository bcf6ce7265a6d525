"""Fill in the defaults of `[validate]`, and refuse what could not run."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.formats.study import Study
from panelforge.methods.classifiers import registry
from panelforge.methods.classifiers.fitting import fit_classifier
from panelforge.methods.kernels import svm
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.overview import count_kept
from panelforge.tasks.validate.schemes import Splits, splits_of
from panelforge.tasks.validate.spec import PipelineSpec, Scheme, ValidateSpec

MOST_PANELS = 200
MOST_PREDICTIONS = 500_000_000
MOST_COUNTS = 30_000_000
MOST_SHUFFLED_SPLITS = 1_000_000_000
_SIZES = (10, 30, 100)
_LARGEST_DEFAULT_SVM = 2000
_TEST_MARKS = {"test", "testing", "validation", "valid", "holdout", "independent", "true", "yes"}
_SCHEMES_OF_KEY = {
    "train_sizes": ("mccv",),
    "balanced": ("mccv",),
    "folds": ("kfold",),
    "repeats": ("mccv", "kfold"),
    "holdout": ("holdout",),
}


def resolve(spec: ValidateSpec, context: Context, stream: Stream) -> ValidateSpec:
    spec = _resolve_scheme(spec, context)
    spec = spec.replace(pipelines=_resolve_pipelines(spec.pipelines, context))
    seen, splits = splits_of(spec, context, stream)
    _check_limits(splits)
    _check_splits(splits, seen.study)
    if spec.trend is not None:
        cells = _column(seen.study, "trend", spec.trend)
        spec = spec.replace(trend_order=_order(cells, spec.trend_order))
    for key in ("prevalence", "trend"):
        if getattr(spec, key) is not None and context.positive is None:
            raise InputError(f"validate.{key} needs two classes; choose them with data.classes.")
    return spec


def _resolve_scheme(spec: ValidateSpec, context: Context) -> ValidateSpec:
    study, design = context.study, context.design
    scheme: Scheme = spec.scheme or "kfold"
    if spec.scheme is None and spec.train_sizes:
        scheme = "mccv"
    elif spec.scheme is None and (spec.holdout or (study.holdout and not spec.folds)):
        scheme = "holdout"
    for key, schemes in _SCHEMES_OF_KEY.items():
        one_pass = key == "repeats" and spec.repeats == 1
        if getattr(spec, key) and scheme not in schemes and not one_pass:
            raise InputError(f"validate.{key} is for {' and '.join(schemes)}, not for {scheme}.")
    if spec.refit != "all" and spec.holdout is None:
        raise InputError("validate.refit is for a holdout column.")
    lone = [name for name, size in zip(study.classes, design.class_sizes, strict=True) if size < 2]
    if lone and scheme != "holdout":
        raise InputError(
            f"A class of one sample cannot be both learnt and tested: {listing(lone)}. "
            "Name the classes to keep with data.classes (--classes)."
        )
    spec = spec.replace(scheme=scheme)
    if scheme == "mccv":
        sizes = spec.train_sizes or (min(2 * len(design) // 3, len(design) - design.n_classes),)
        return spec.replace(train_sizes=tuple(sorted(set(sizes))), repeats=spec.repeats or 100)
    if scheme == "kfold":
        repeats = spec.repeats or min(max(4000 // len(design), 2), 20)
        return spec.replace(folds=spec.folds or max(min(5, design.n_groups), 2), repeats=repeats)
    if scheme == "batch" and not design.batches.any():
        raise InputError('scheme = "batch" needs two batches or more, in the column data.batch.')
    return _resolve_holdout(spec, study) if scheme == "holdout" else spec


def _resolve_holdout(spec: ValidateSpec, study: Study) -> ValidateSpec:
    if (spec.holdout is None) == (study.holdout is None):
        raise InputError(
            'scheme = "holdout" needs one test set: either a column of the sample sheet '
            "(validate.holdout) or a second cohort (data.holdout_matrix)."
        )
    if spec.holdout is None:
        return spec
    cells = sorted(set(_column(study, "holdout", spec.holdout)))
    known = ["1"] if cells == ["0", "1"] else [c for c in cells if c.casefold() in _TEST_MARKS]
    marks = spec.holdout_values or (tuple(known) if len(known) == 1 else ())
    if not marks or not set(marks) < set(cells):
        raise InputError(
            f"Say which values of the column {spec.holdout!r} mark the test set, in "
            f"validate.holdout_values. It has {listing(map(repr, cells))}; some must train."
        )
    return spec.replace(holdout_values=marks)


def _column(study: Study, key: str, name: str) -> Sequence[str]:
    if name not in study.sample_columns:
        hint = suggestion(name, study.sample_columns) if study.sample_columns else ""
        raise InputError(f"validate.{key}: the sample sheet has no column {name!r}. {hint}".strip())
    return study.sample_columns[name]


def _order(cells: Sequence[str], given: tuple[str, ...] | None) -> tuple[str, ...]:
    levels = sorted(set(cells) - {""})
    if all(level.replace(".", "", 1).isdecimal() for level in levels):
        levels.sort(key=float)
    if unknown := [level for level in given or () if level not in levels]:
        raise InputError(f"validate.trend_order: no sample is {listing(map(repr, unknown))}.")
    if len(levels) < 2:
        raise InputError("validate.trend needs a column with two values or more.")
    return given or tuple(levels)


def _resolve_pipelines(
    given: tuple[PipelineSpec, ...] | None, context: Context
) -> tuple[PipelineSpec, ...]:
    if given is None:
        given = tuple(PipelineSpec(classifier=name) for name in ("dlda", "knn", "nsc"))
        if len(context.design) <= _LARGEST_DEFAULT_SVM:
            given += (PipelineSpec(classifier="svm_ova", selector="all"),)
    kept, resolved = count_kept(context), []
    taken = {pipeline.name.casefold() for pipeline in given if pipeline.name}
    for pipeline in (_resolve_pipeline(item, context, kept) for item in given):
        if pipeline.name is None:
            last = pipeline.classifier.replace(":", ".").rpartition(".")[2]
            stem = f"{pipeline.selector}-{last}"[:55]
            names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            name = next(name for name in names if name.casefold() not in taken)
            taken.add(name.casefold())
            pipeline = pipeline.replace(name=name)
        resolved.append(pipeline)
    return tuple(resolved)


def _resolve_pipeline(pipeline: PipelineSpec, context: Context, kept: int) -> PipelineSpec:
    design, selector, sizes = context.design, pipeline.selector, pipeline.sizes
    if pipeline.features:
        selector, measured = "fixed", set(context.study.features)
        pipeline = pipeline.replace(features=tuple(dict.fromkeys(pipeline.features)))
        if missing := [name for name in pipeline.features or () if name not in measured]:
            raise InputError(f"The matrix lacks features of the signature: {listing(missing, 50)}.")
    elif selector is None and pipeline.classifier == "nsc" and sizes is None:
        selector = "all"
    selector = selector or ("t" if design.n_classes == 2 else "s2n")
    if selector not in ("all", "fixed"):
        default = _SIZES[:1] if selector == "ga" else _SIZES
        sizes = tuple(sorted(set(sizes or (min(size, kept) for size in default))))
        if sizes[-1] > kept:
            raise InputError(f"A panel of {sizes[-1]:,} cannot be chosen from {kept:,} features.")
    is_svm = pipeline.classifier in ("svm_ova", "svm_ap")
    if is_svm or selector == "rfe":
        svm.check_samples(len(design))
    if pipeline.classifier == "knn" and pipeline.k > len(design):
        raise InputError(f"k = {pipeline.k} is more neighbours than there are samples.")
    if pipeline.classifier not in registry.BUILT_IN:
        _try_out(pipeline, context, max(sizes or (min(kept, 100),)))
    own = pipeline.per_classifier
    own = (selector == "rfe" and is_svm) if own is None else own
    return pipeline.replace(selector=selector, sizes=sizes, per_classifier=own)


def _try_out(pipeline: PipelineSpec, context: Context, features: int) -> None:
    """A foreign classifier checks its parameters only when fitted, so fit it on a little noise."""
    design = context.design
    rows = np.concatenate(
        [np.flatnonzero(design.labels == c)[:50] for c in range(design.n_classes)]
    )
    noise = Stream(0).generator().normal(size=(len(rows), min(features, 100)))
    noise = noise if context.recipe.standardize else np.abs(noise)
    fit_classifier(pipeline, noise, design.take(rows), Stream(0)).predict(noise[:1])


def _check_splits(splits: Splits, study: Study) -> None:
    design = splits.design
    if splits.held_out is not None:
        sides = design.groups[splits.held_out], design.groups[~splits.held_out]
        if len(both := np.intersect1d(*sides)):
            names = np.array(study.groups)[np.isin(design.groups, both)]
            raise InputError(
                f"These groups have samples in both the training and the test set: "
                f"{listing(sorted(set(names.tolist())))}. Move each group to one side."
            )
    members = design.labels[:, None] == np.arange(design.n_classes)
    for stage in range(len(splits) // splits.per_stage):
        # Only groups can make one split of a stage worse than another.
        varies = design.grouped or splits.spec.scheme != "mccv"
        first = stage * splits.per_stage
        numbers = range(first, first + min(splits.per_stage, 100_000 if varies else 1))
        for _, block, trains in splits.blocks(numbers):
            unfit = ((trains * 1.0 @ members > 0).sum(axis=1) < 2) | trains.all(axis=1)
            if unfit.any():
                held = np.array(study.samples)[~trains[unfit.argmax()]].tolist()
                raise InputError(
                    f"Split {block[unfit.argmax()]} cannot both train on two classes and test: it "
                    f"holds out {listing(held) or 'nothing'}. Each class needs samples in more "
                    "groups or batches, or the study needs another scheme."
                )


def _check_limits(splits: Splits) -> None:
    spec, design = splits.spec, splits.design
    panels = sum(len(pipeline.sizes or (0,)) for pipeline in spec.pipelines or ())
    stages = spec.train_sizes or (0,)  # the other schemes test a sample about once a round
    held_out = sum(len(design) - size for size in stages) * (spec.repeats or 1)
    counts = panels * len(stages) * len(design) * (2 * design.n_classes + 10)
    for amount, limit, what in (
        (panels, MOST_PANELS, "combinations of pipeline and size"),
        (panels * held_out, MOST_PREDICTIONS, "held-out predictions"),
        (counts, MOST_COUNTS, "counts by pipeline, size, training size, sample and class"),
        (spec.permutations * len(splits), MOST_SHUFFLED_SPLITS, "splits of shuffled labels"),
    ):
        if amount > limit:
            raise InputError(f"[validate] asks for {amount:,} {what}; the limit is {limit:,}.")
