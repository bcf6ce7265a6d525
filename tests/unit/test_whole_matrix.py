"""The one-pass path for all features must call as the model that is fitted on a scaled copy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelforge.methods.preprocess.scaling import Recipe, learn_scaling, transform_samples
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream
from panelforge.tasks.validate.pipelines import Block, Fold, Pipeline
from panelforge.tasks.validate.spec import PipelineSpec

CLASSIFIERS = [
    {"classifier": "dlda"},
    {"classifier": "knn"},
    {"classifier": "knn", "multiclass": "ap"},
    {"classifier": "svm_ova"},
    {"classifier": "svm_ap", "kernel": "rbf"},
    {"classifier": "svm_ap", "kernel": "poly"},
]


@given(
    seed=st.integers(0, 10_000),
    features=st.sampled_from([9, 256, 601]),
    chosen=st.lists(st.sampled_from(CLASSIFIERS), min_size=1, max_size=3),
    impute=st.sampled_from(["mean", "median"]),
    standardize=st.booleans(),
    flat=st.booleans(),
)
def test_calls_equal_those_of_a_fitted_model(seed, features, chosen, impute, standardize, flat):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(23) % random.integers(2, 6))
    raw = random.lognormal(labels[:, None] / 4, size=(23, features)) - 0.2
    raw[random.random(raw.shape) < 0.02] = np.nan
    raw[:, 0] = 5.0
    if flat:
        raw[:, 1] = labels + 1
    recipe = Recipe("log2", impute=impute, standardize=standardize)
    profiles, design, stream = transform_samples(raw, recipe), Design.of(labels), Stream(1, ())
    trains = np.array([np.arange(23) < 16, labels != 1, np.arange(23) != 4, labels == 0])
    specs = [PipelineSpec(selector="all", **options) for options in chosen]
    pipelines = [Pipeline(spec, (features,)) for spec in specs]
    assert all(pipeline.sweeps(recipe, 23) for pipeline in pipelines)

    outcomes, constant = Block(profiles, design, trains, [stream] * 4, lambda: None).run(pipelines)
    splits = np.nonzero(~trains)[0]
    for split, train in enumerate(trains):
        rows = np.flatnonzero(train)
        fold = Fold(profiles, design, rows, learn_scaling(profiles, rows), stream)
        assert constant[split] == fold.scaling.constant
        for pipeline, outcome in zip(pipelines, outcomes, strict=True):
            scaling, fitted = fold.fit(pipeline, features)
            expected = fitted.predict(scaling.apply(profiles.values, np.flatnonzero(~train)))
            own = splits == split
            assert outcome.calls.scores[own] == pytest.approx(expected.scores, rel=1e-6, abs=1e-5)
            assert outcome.calls.confidence[own] == pytest.approx(expected.confidence, abs=1e-5)
            assert list(outcome.calls.predicted[own]) == list(expected.predicted)
