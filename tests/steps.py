"""Run a selector or a model on plain arrays, without a job."""

import numpy as np

from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.classes import Classes
from panelforge.methods.pipelines.fold import Fold
from panelforge.methods.pipelines.options import PipelineOptions
from panelforge.methods.pipelines.pipeline import Pipeline, settle
from panelforge.methods.preprocess.profiles import transform_samples
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.selectors.registry import selector_class
from panelforge.methods.steps import Shape, Training
from panelforge.methods.streams import Stream


def classes_of(labels):
    names, codes = np.unique(labels, return_inverse=True)
    return Classes(list(map(str, names)), codes)


def training_of(x, labels):
    return Training(np.ascontiguousarray(x), Samples.of(classes_of(labels)), Stream(0))


def selector_of(name, **keys):
    return selector_class(name)(PipelineOptions(**{"selector": name, "classifier": "dlda"} | keys))


def ranked(name, x, labels, size, **keys):
    return selector_of(name, **keys).path(training_of(x, labels), [size])[0].columns


def fold_of(raw, outcome, train, covariates=None, **recipe):
    profiles = transform_samples(np.ascontiguousarray(raw), Recipe(**recipe))
    return Fold(profiles, Samples.of(outcome, covariates=covariates), np.sort(train), Stream(0))


def pipeline_of(fold, **keys):
    """Settled as a job would, for features named g0, g1 and so on."""
    (samples, features), outcome = fold.raw.values.shape, fold.everyone.outcome
    kept = fold.raw.recipe.top_variance or features
    options = settle(PipelineOptions(**keys), outcome, Shape(samples, kept, outcome.outputs, kept))
    return Pipeline.of(options, [f"g{column}" for column in range(features)], kept)
