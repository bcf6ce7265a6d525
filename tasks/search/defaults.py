"""Settle what `[search]` leaves open, and refuse what could not run."""

from dataclasses import dataclass

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.methods.genetic.select import default_fitness, evaluation_seconds, setup_seconds
from panelforge.methods.kernels.svm import check_samples
from panelforge.methods.preprocess.scaling import learn_scaling
from panelforge.methods.resampling.design import Design
from panelforge.tasks.context import Context
from panelforge.tasks.search.annotation import allowed_features
from panelforge.tasks.search.sheet import resolve_columns
from panelforge.tasks.search.spec import POPULATION, SearchSpec

_DEFAULT_SECONDS = 15.0  # of one core, for the search on all samples and in five folds
_FEWEST_GENERATIONS, _MOST_GENERATIONS = 10, 1000
_SMALLEST_POPULATION = 8
_EPOCH_SECONDS = 3.0


@dataclass(frozen=True)
class Costs:
    """Seconds on one core, by the cost model."""

    setup: float
    generation: float
    founding: float
    judging: float

    @classmethod
    def of(cls, spec: SearchSpec, context: Context) -> "Costs":
        design, measured = context.design, len(context.study.features)
        shape = (len(design), design.n_classes)
        features = min(measured, context.recipe.top_variance or measured)
        candidate = evaluation_seconds(spec.learner, *shape, spec.size or 1)
        setup = setup_seconds(*shape, features)
        return cls(setup, 2 * candidate, 2 * (spec.population or POPULATION) * candidate, setup)


def resolve(spec: SearchSpec, context: Context) -> SearchSpec:
    design, study = context.design, context.study
    check_samples(len(design))
    lonely = np.flatnonzero((design.classes_by(design.groups) > 0).sum(axis=0) < 2)
    if len(lonely):
        unit = "group" if design.grouped else "sample"
        raise InputError(
            f"search needs two {unit}s or more of each class, and there is one of "
            f"{listing(repr(study.classes[code]) for code in lonely)}. Correct the label, or "
            "choose the classes to keep with data.classes."
        )
    everyone, allowed = np.arange(len(design)), allowed_features(spec, study)
    candidates = len(learn_scaling(context.profiles, everyone, allowed).features)
    spec = _resolve_sizes(resolve_columns(spec, study), design, candidates)
    spec = spec.replace(fitness=spec.fitness or default_fitness(spec.learner))
    generation = Costs.of(spec, context).generation
    # The budget ignores runs, repeats and shuffles: asking for more of those must not cut it.
    affordable = int(_DEFAULT_SECONDS / (6 * 12 * generation)) // 10 * 10
    generations = spec.generations or min(max(affordable, _FEWEST_GENERATIONS), _MOST_GENERATIONS)
    interval = max(8, min(generations // 10, int(_EPOCH_SECONDS / generation)))
    # Every founder is scored in full, which would cost far more than so few generations.
    founders = max(spec.generations or 0, affordable, _SMALLEST_POPULATION, spec.migrants)
    return spec.replace(
        generations=generations,
        population=spec.population or min(founders, POPULATION),
        migration_interval=spec.migration_interval or interval,
    )


def _resolve_sizes(spec: SearchSpec, design: Design, candidates: int) -> SearchSpec:
    mapped = spec.classifier == "cluster_map"
    usual = 20 if mapped else 40
    if spec.classifier == "mlhd":  # a covariance matrix needs more samples than features
        usual = min(usual, (len(design) - design.n_classes) // 3)
    size = spec.size or max(spec.min_size or 1, min(usual, candidates // 2), 2 * mapped)
    smallest = spec.min_size or (min(5, size) if mapped and spec.size is None else size)
    if smallest > size:
        raise InputError(f"search.min_size is {smallest}, which is more than search.size, {size}.")
    if size > candidates:
        raise InputError(
            f"A panel of {size} needs that many features, but only {candidates:,} are left to "
            "search. Lower search.size."
        )
    if mapped and smallest < 2:
        raise InputError(
            "cluster_map compares amplitudes within a sample, so it needs a size of 2."
        )
    return spec.replace(size=size, min_size=smallest)
