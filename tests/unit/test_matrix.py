import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panelforge.methods import matrix
from panelforge.methods.pipelines.evaluate import evaluate_fold
from panelforge.methods.preprocess.profiles import transform_samples
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.preprocess.scaling import Scaled, learn_scaling
from tests.steps import classes_of, fold_of, pipeline_of


@settings(max_examples=30)
@given(st.integers(0, 1000), st.integers(3, 12), st.integers(1, 700), st.integers(0, 2))
def test_a_matrix_read_in_blocks_is_the_scaled_array(seed, samples, features, terms):
    random = np.random.default_rng(seed)
    values = random.normal(5, 2, (samples + 2, features))
    values[random.random(values.shape) < 0.05] = np.nan
    profiles, rows = transform_samples(values, Recipe(top_variance=600)), np.arange(samples) + 1
    scaling, covariates = learn_scaling(profiles, rows), random.normal(size=(samples, terms))
    whole = scaling.apply(values, rows)
    whole -= covariates @ np.linalg.lstsq(covariates, whole)[0]
    centred = whole - whole.mean(axis=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix, "_CELLS_IN_CACHE", 1)
        x = Scaled(values, rows, scaling).without(covariates)
        some = random.integers(x.shape[1], size=4)
        assert x[1::2, some] == pytest.approx(whole[1::2, some], abs=1e-9)
        assert np.allclose(np.vstack([block for _, block in matrix.by_rows(x)]), whole)
        assert np.allclose(matrix.weighted_sums(whole[:, 0], x), whole[:, 0] @ whole)
        assert np.allclose(matrix.centred_gram(x), centred @ centred.T)
        assert np.allclose(matrix.centred_columns(x), centred.T)


@pytest.mark.parametrize(
    ("selector", "classifier", "copies"),
    [
        ("t", "lda", 0.5),
        ("all", "lda", 0.5),
        ("ga", "lda", 0.7),
        ("lasso", "lda", 0.9),
        ("rfe", "lda", 1.3),
    ],
)
def test_a_fold_holds_no_more_of_the_study_than_its_selector_needs(selector, classifier, copies):
    values = np.random.default_rng(0).normal(size=(64, 100_000))

    def fit(features):
        fold = fold_of(values[:, :features], classes_of(np.arange(64) % 2), np.arange(60))
        sizes = {} if selector == "all" else {"sizes": [5]}
        pipeline = pipeline_of(fold, selector=selector, classifier=classifier, **sizes)
        evaluate_fold(fold, pipeline, np.arange(60, 64))

    fit(1000)  # loads the kernels
    tracemalloc.start()
    try:
        fit(100_000)
        assert tracemalloc.get_traced_memory()[1] < copies * values.nbytes
    finally:
        tracemalloc.stop()
