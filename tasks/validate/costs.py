"""Rough seconds on one core, which size the shards and feed the time remaining."""

from collections.abc import Sequence

from panelforge.methods.classifiers import registry
from panelforge.methods.classifiers.binary import contrasts_of
from panelforge.methods.preprocess.scaling import Recipe
from panelforge.methods.resampling.design import Design
from panelforge.tasks.validate.pipelines import Pipeline

ROW_SECONDS = 4e-6
_SUM = 3e-10
_PRODUCT = 6e-11
_CALL = 1.5e-4


def split_seconds(
    pipelines: Sequence[Pipeline], design: Design, recipe: Recipe, features: int, trained: int
) -> float:
    """For every pipeline and size on one split of `trained` training samples."""
    kept = min(features, recipe.top_variance or features)
    seconds = _SUM * features * (trained + (trained + 40) * recipe.filters)
    swept = [pipeline for pipeline in pipelines if pipeline.sweeps(recipe, len(design))]
    seconds += sum(_sweeping(pipeline, design, features, trained) for pipeline in swept)
    others = [pipeline for pipeline in pipelines if pipeline not in swept]
    if not all(pipeline.stacks(recipe) for pipeline in others):
        seconds += _CALL + 4 * _SUM * len(design) * kept
    for pipeline in others:
        seconds += _selecting(pipeline, design, kept, trained)
        seconds += sum(_fitting(pipeline, design, size, trained) for size in pipeline.sizes)
    return seconds


def _machines(pipeline: Pipeline, design: Design) -> tuple[int, float]:
    """How many there are, and the share of the samples that each sees."""
    scheme = pipeline.spec.scheme
    share = 2 / design.n_classes if scheme == "ap" else 1
    return len(contrasts_of(scheme, design.n_classes)), share


def _solving(samples: float) -> float:
    return 2e-5 + 1e-8 * samples**2 + 5e-11 * samples**3


def _sweeping(pipeline: Pipeline, design: Design, features: int, trained: int) -> float:
    cells, (machines, share) = len(design) * features, _machines(pipeline, design)
    if pipeline.spec.classifier == "dlda":
        return _SUM * cells / 2
    if pipeline.spec.classifier == "knn":
        return cells * (_SUM + _PRODUCT * (len(design) - trained) / 2)
    return cells * (_SUM + _PRODUCT * trained / 3) + machines * _solving(trained * share)


def _selecting(pipeline: Pipeline, design: Design, kept: int, trained: int) -> float:
    spec, (machines, share) = pipeline.spec, _machines(pipeline, design)
    if spec.selector == "ga":
        from panelforge.methods.genetic.select import select_seconds

        return sum(select_seconds(design, kept, size, spec) for size in pipeline.sizes)
    if spec.selector == "rfe":
        paths = machines if spec.per_classifier else 1
        products = 2 * _PRODUCT * kept * trained**2 * (1 + paths * share**2)
        rounds = 60 * (paths * _CALL + machines * _solving(trained * share))
        return products + rounds + 10 * _SUM * kept * trained * machines * share
    if spec.selector in ("all", "fixed"):
        return 0.0
    return 10 * _SUM * kept * (machines if spec.per_classifier else design.n_classes - 1)


def _fitting(pipeline: Pipeline, design: Design, size: int, trained: int) -> float:
    spec, (machines, share) = pipeline.spec, _machines(pipeline, design)
    cells, fits = len(design) * size, machines if spec.per_classifier else 1
    if spec.classifier == "dlda":
        return 1e-5 + 20 * _SUM * cells
    if spec.classifier not in registry.BUILT_IN:
        return 0.02 + 2e-7 * cells
    if spec.classifier == "nsc":
        folds = 1 if spec.threshold is not None else spec.inner_folds * spec.inner_repeats
        return folds * (2 * _CALL + _SUM * size * (2 * trained + design.n_classes * (40 + trained)))
    seconds = _CALL + fits * (2e-5 + cells * (4 * _SUM + _PRODUCT * trained * share))
    if spec.classifier.startswith("svm"):
        return seconds + machines * _solving(trained * share)
    return seconds + (1e-9 * min(size, trained) ** 3 if spec.classifier == "mlhd" else 0)
