"""Settle what `[search]` leaves open, and refuse what could not run."""

from dataclasses import replace

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.methods.genetic.islands import Schedule
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.genetic.search import Strategy
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.preprocess.scaling import learn_scaling
from panelforge.methods.selectors import genetic
from panelforge.methods.selectors.registry import selector_class
from panelforge.methods.selectors.rfe import FullElimination
from panelforge.methods.steps import Shape
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.evaluation.setup import Setup, needs_inner_folds, refuse_unfit, samples_for
from panelforge.tasks.evaluation.splits import Splits
from panelforge.tasks.overview import count_kept
from panelforge.tasks.search.annotation import allowed_features
from panelforge.tasks.search.sheet import resolve_columns
from panelforge.tasks.search.spec import POPULATION, SearchSpec

_LADDER = (1, 2, 3, 5, 7, 10, 15, 20, 30, 40)
_DEFAULT_SECONDS = 15.0  # of one core, for four runs on all samples and in five folds
_FEWEST_GENERATIONS, _MOST_GENERATIONS = 10, 1000
_SMALLEST_POPULATION = 8
_EPOCH_SECONDS = 3.0
_MOST_BASELINE_SECONDS = 10.0
_MOST_ROWS = 20_000_000


def setup_of(spec: SearchSpec, context: Context, stream: Stream) -> Setup:
    assert spec.sizes and spec.generations and spec.population  # noqa: PT018 (resolved together)
    assert spec.migration_interval and spec.fitness and spec.runs  # noqa: PT018
    sizes, samples, among = (
        spec.sizes,
        samples_for(spec, context),
        allowed_features(spec, context.study),
    )
    rules = Breeding(
        spec.population, sizes[0], sizes[-1], spec.tournament, spec.crossover, spec.mutation
    )
    patience = spec.patience if spec.early_stop else None
    schedule = Schedule(
        spec.generations, spec.islands, spec.migration_interval, spec.migrants, patience
    )
    plan = genetic.Plan(Strategy(rules, schedule, spec.fitness, spec.seeded), spec.runs, spec.final)
    options = spec.model_options().replace(name="search", selector="ga", sizes=sizes)
    search = Pipeline(options, genetic.Genetic(options, plan), sizes, among=among)
    kept, classes = _count_candidates(spec, context), context.outcome.kind == "classes"
    rivals = {
        "rfe": "rfe",
        "lasso": "lasso",
        "filter": "s2n" if context.outcome.outputs > 2 else "t",
        "all": "all",
        "random": "random",
    }
    baselines, shape = [], Shape(len(samples), kept, samples.outcome.outputs, kept)
    for name, selector in rivals.items() if spec.outer_folds else ():
        kind = FullElimination if name == "rfe" else selector_class(selector)
        own = options.replace(
            name=name,
            selector=selector,
            sizes=sizes if kind.takes_sizes else None,
            multiclass="ap" if name == "rfe" and not search.model.binary else "ova",
            equal_classes=classes and name == "lasso",
        )
        baseline = Pipeline(own, kind(own), own.sizes or (kept,), among=among)
        # On a large study, a baseline may not cost far more than the search that it is there for.
        limit = max(_MOST_BASELINE_SECONDS, search.seconds(shape))
        if context.outcome.kind in kind.outcomes and baseline.seconds(shape) <= limit:
            baselines.append(baseline)
    count = sum(len(own.sizes) for own in (search, *baselines))
    nested = needs_inner_folds(spec, context)
    splits = Splits(
        "kfold", samples, stream, count, spec.outer_folds, spec.outer_repeats, nested=nested
    )
    stages = [splits] if spec.outer_folds else []
    return Setup(spec, context, stream, kept, [search], stages, baselines, context.study.cohorts)


def _count_candidates(spec: SearchSpec, context: Context) -> int:
    among = allowed_features(spec, context.study)
    if among is None:
        return count_kept(context)
    return len(learn_scaling(context.profiles, np.arange(len(context.samples)), among).features)


def resolve(spec: SearchSpec, context: Context, stream: Stream) -> SearchSpec:
    design, study, outcome = context.design, context.study, context.outcome
    groups = (design.classes_by(design.groups) > 0).sum(axis=0)
    if lonely := [
        repr(name) for name, count in zip(study.classes, groups, strict=False) if count < 2
    ]:
        unit = "group" if design.grouped else "sample"
        raise InputError(
            f"search needs two {unit}s or more of each class, and there is one of "
            f"{listing(lonely)}. Correct the label, or choose the classes with data.classes."
        )
    of_svms = spec.fitness == "accuracy" or (spec.c, spec.kernel) != (1.0, "linear")
    usual = ("svm_ap" if of_svms else "lda") if outcome.kind == "classes" else outcome.model
    calibrate = (
        spec.classifier is None and not of_svms if spec.calibrate is None else spec.calibrate
    )
    spec = resolve_columns(spec, study).replace(
        classifier=spec.classifier or usual, calibrate=calibrate
    )
    selector, kept = genetic.Genetic(spec.model_options()), _count_candidates(spec, context)
    model, shape = selector.model, Shape(len(design), kept, outcome.outputs, kept)
    if outcome.kind not in model.outcomes or model.needs_own_fit:
        raise InputError(
            f'search.classifier = "{spec.classifier}" cannot predict {outcome.noun} here.'
        )
    spec = _resolve_sizes(spec, selector, shape).replace(
        fitness=spec.fitness or selector.default_fitness()
    )
    shape = replace(shape, size=spec.size or 1)
    model.refuse(selector.options, shape)
    if spec.fitness == "accuracy" and model.scoring_seconds(shape) is None:
        raise InputError(
            f'fitness = "accuracy" needs a leave-one-out scorer, which {spec.classifier} lacks. '
            "Use svm_ap, dlda, mlhd, knn or cluster_map, or the guided fitness."
        )
    spec = _resolve_budget(
        spec, 2 * selector.candidate_seconds(shape, str(spec.fitness), spec.sizes or ())
    )
    if (rows := len(spec.sizes or ()) * len(design) * spec.outer_repeats) > _MOST_ROWS:
        raise InputError(
            f"[search] asks for {rows:,} held-out predictions; the limit is {_MOST_ROWS:,}."
        )
    refuse_unfit("search", setup_of(spec, context, stream))
    return spec


def _resolve_budget(spec: SearchSpec, generation: float) -> SearchSpec:
    """`generation` is one's seconds. The budget ignores runs, repeats and shuffles: asking for
    more of those must not cut it."""
    if spec.fitness == "guided":
        generations = spec.generations or genetic.GUIDED_GENERATIONS
        population, parts, runs, patience = (
            max(genetic.GUIDED_POPULATION, spec.migrants),
            4,
            1,
            genetic.GUIDED_PATIENCE,
        )
    else:
        affordable = int(_DEFAULT_SECONDS / (6 * 12 * generation)) // 10 * 10
        generations = spec.generations or min(
            max(affordable, _FEWEST_GENERATIONS), _MOST_GENERATIONS
        )
        # Every founder is scored in full, which would cost far more than so few generations.
        founders = max(spec.generations or 0, affordable, _SMALLEST_POPULATION, spec.migrants)
        population, parts, runs, patience = min(founders, POPULATION), 10, 4, 1000
    interval = max(8, min(generations // parts, int(_EPOCH_SECONDS / generation)))
    return spec.replace(
        generations=generations,
        population=spec.population or population,
        migration_interval=spec.migration_interval or interval,
        runs=spec.runs or runs,
        patience=spec.patience or patience,
    )


def _resolve_sizes(spec: SearchSpec, selector: genetic.Genetic, shape: Shape) -> SearchSpec:
    (low, high), least = selector.model.usual_sizes(shape), selector.model.smallest_panel()
    size = max(
        spec.sizes or [spec.size or max(spec.min_size or 1, min(high, shape.features // 2), least)]
    )
    if spec.min_size and spec.min_size > size:
        raise InputError(
            f"search.min_size is {spec.min_size}, which is more than search.size, {size}."
        )
    if size > shape.features:
        raise InputError(
            f"A panel of {size} needs that many features, but only {shape.features:,} are left to "
            "search. Lower search.size."
        )
    if spec.sizes or spec.min_size:
        sizes = sorted(set(spec.sizes or range(spec.min_size or 1, size + 1)))
    elif spec.size or spec.preset == "liu":
        sizes = [size]
    else:
        sizes = [*(rung for rung in _LADDER if low <= rung < size), size]
    if sizes[0] < least:
        raise InputError(f"{spec.classifier} needs a size of {least} or more.")
    return spec.replace(size=size, min_size=sizes[0], sizes=tuple(sizes))
