"""Each classifier, selector and scaling step against an independent reference."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from panelforge.methods import diagnostics
from panelforge.methods.classifiers import registry
from panelforge.methods.classifiers.fitting import Fitted
from panelforge.methods.kernels import shrinkage
from panelforge.methods.options import StepOptions
from panelforge.methods.preprocess.profiles import transform_samples
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.preprocess.scaling import learn_scaling, scale_panels
from panelforge.methods.resampling.design import Design
from tests import twins
from tests.steps import classes_of, fold_of, pipeline_of, ranked, selector_of, training_of
from tests.studies import planted

LINES = (Path(__file__).parents[1] / "references" / "classifiers.txt").read_text().splitlines()
R = {name: np.array(values, dtype=float) for name, *values in map(str.split, LINES)}
R_X, R_Y, R_TRAIN = R["x"].reshape(36, 40), R["y"].astype(int), R["train"] > 0
CLASSIFIERS = [n for n in registry.BUILT_IN if "classes" in registry.model_class(n).outcomes]


def problem(classes, features=12):
    study = planted(48 + 200, features, classes, markers=2, effect=1.2)
    labels = Design.of(study.labels).labels
    return study.values[:48], labels[:48], study.values[48:]


def fit(x, y, panels=None, **options):
    training, classes = replace(training_of(x, y), panels=panels), len(set(y))
    return Fitted.of(StepOptions(**options), training, np.arange(classes), classes)


def svc(**options):
    return SVC(**{"kernel": "linear", "tol": 1e-9, "gamma": "auto", "coef0": 1} | options)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({"classifier": "dlda"}, twins.Dlda()),
        ({"classifier": "svm_ap"}, svc()),
        ({"classifier": "svm_ap", "c": 0.05}, svc(C=0.05)),
        ({"classifier": "svm_ap", "kernel": "rbf"}, svc(kernel="rbf")),
        ({"classifier": "svm_ap", "kernel": "poly", "degree": 2}, svc(kernel="poly", degree=2)),
        ({"classifier": "svm_ova"}, OneVsRestClassifier(svc())),
        ({"classifier": "knn", "k": 4}, KNeighborsClassifier(4)),
        (
            {"classifier": "knn", "distance": "correlation"},
            KNeighborsClassifier(3, metric="correlation"),
        ),
        ({"classifier": "weighted_voting"}, twins.WeightedVoting()),
        ({"classifier": "LogisticRegression", "parameters": {"C": 0.1}}, LogisticRegression(C=0.1)),
    ],
    ids=str,
)
def test_calls_equal_the_reference(classes, options, peer):
    x, y, new = problem(classes)
    assert (fit(x, y, **options).predict(new).predicted == peer.fit(x, y).predict(new)).all()


@pytest.mark.parametrize("features", [12, 46, 90])
def test_mlhd_equals_lda_with_equal_priors_even_when_singular(features):
    x, y, new = problem(4, features)
    x, y = x[:-3], y[:-3]
    peer = LinearDiscriminantAnalysis(priors=np.full(4, 0.25)).fit(x, y)
    assert (fit(x, y, classifier="mlhd").predict(new).predicted == peer.predict(new)).all()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("features", [1, 12, 90])
@pytest.mark.parametrize("c", [0.01, 1, 100])
@pytest.mark.parametrize("equal", [False, True])
def test_logistic_equals_scikit_learn(classes, features, c, equal):
    x, y, new = problem(classes, features)
    rows = (y > 0) | (np.arange(48) < 20)
    x, y, new = x[rows] + 3, y[rows], new + 3
    weights = "balanced" if equal else None
    peer = LogisticRegression(C=c, class_weight=weights, solver="newton-cholesky", tol=1e-12).fit(
        x, y
    )
    calls = fit(x, y, classifier="logistic", c=c, equal_classes=equal).predict(new)
    assert calls.probabilities == pytest.approx(peer.predict_proba(new), abs=1e-6)
    assert (calls.predicted == peer.predict(new)).all()


def test_cluster_map_equals_its_twin():
    x, y, new = problem(2, features=4)
    calls = fit(x, y, classifier="cluster_map").predict(new).predicted
    expected = twins.ClusterMap().fit(x, y.astype(str)).predict(new)
    assert list(np.array(["0", "1", "new cluster"])[calls]) == list(expected)
    assert set(calls) == {-1, 0, 1}


def _svm(kernel):
    def decide(first, second, new):
        signs = np.r_[np.ones(len(first)), -np.ones(len(second))]
        return svc(kernel=kernel).fit(np.r_[first, second], signs).decision_function(new)

    return decide


@pytest.mark.parametrize("scheme", ["ova", "ap"])
@pytest.mark.parametrize("kind", ["weighted_voting", "knn", "linear", "rbf"])
def test_each_binary_classifier_can_have_its_own_genes(scheme, kind):
    x, y, new = problem(4, features=30)
    options, decide = {"classifier": f"svm_{scheme}", "kernel": kind}, _svm(kind)
    if kind in ("weighted_voting", "knn"):
        options = {"classifier": kind, "multiclass": scheme}
        decide = twins.neighbours_lead if kind == "knn" else twins.strength
    [panel] = selector_of("s2n", per_classifier=True, **options).path(training_of(x, y), [5])
    fitted = fit(x[:, panel.columns], y, panel.by_classifier, **options)
    calls = fitted.predict(new[:, panel.columns]).predicted
    assert (calls == twins.by_binary_classifiers(decide, x, y, new, scheme, size=5)).all()


def test_weighted_voting_strength():
    x, y, new = problem(2)
    confidence = fit(x, y, classifier="weighted_voting").predict(new).confidence
    assert confidence == pytest.approx(np.abs(twins.strength(x[y == 0], x[y == 1], new)))


def test_dlda_equals_sfsmisc():
    fitted = fit(R_X[R_TRAIN], R_Y[R_TRAIN], classifier="dlda")
    assert (fitted.predict(R_X[~R_TRAIN]).predicted == R["dlda"]).all()


def test_shrunken_centroids_equal_pamr():
    x, design = R_X[R_TRAIN], Design.of(R_Y[R_TRAIN])
    centroids = shrinkage.Centroids.of(x, design)
    assert centroids.thresholds == pytest.approx(R["thresholds"])
    errors = shrinkage.count_errors(x, design, centroids, R["folds"].astype(int)[None])
    assert list(errors) == list(R["cv_errors"])
    used, fitted = fit(x, design.labels, classifier="nsc", threshold=0.6).pruned()
    assert len(used) < 40
    posterior = fitted.predict(R_X[~R_TRAIN][:, used]).probabilities
    assert posterior.ravel() == pytest.approx(R["posterior"])


def test_trend_tests_equal_r():
    assert diagnostics.cochran_armitage([3, 9, 14, 20], [25, 24, 26, 25]) == pytest.approx(
        R["trend"]
    )
    amounts = np.r_[R["amounts"], np.arange(1, 101) * 0.071]
    levels = np.r_[np.repeat([1, 2, 3], 4), np.tile([1, 2, 3, 3], 25)]
    groups = [amounts[levels == level] for level in (1, 2, 3)]
    assert diagnostics.jonckheere(groups) == pytest.approx(R["jonckheere"])


def test_jonckheere_with_ties_equals_kendalls_test():
    levels, calls = np.repeat([0, 1, 2], 9), np.random.default_rng(0).integers(3, size=27)
    p = diagnostics.jonckheere([calls[levels == level] for level in range(3)])[1]
    assert p == pytest.approx(stats.kendalltau(levels, calls, method="asymptotic").pvalue)


@pytest.mark.parametrize("name", [*CLASSIFIERS, "RandomForestClassifier"])
def test_awkward_training_sets_survive_json(name):
    """Class 1 is absent, class 3 has one sample, and features are constant or repeated."""
    x, y, new = problem(4)
    rows = np.r_[np.flatnonzero(y % 2 == 0), 3]
    x = np.column_stack([x, np.full(48, 0.1), x[:, 0]])
    new = np.column_stack([new, new[:, :2]])
    fold = fold_of(x, classes_of(y), rows, standardize=False)
    selector = {"selector": "lasso", "sizes": [14]} if name == "lasso" else {"selector": "all"}
    pipeline = pipeline_of(fold, classifier=name, **selector)
    model = fold.fit(pipeline, *fold.panels(pipeline))
    fitted, new = model.fitted, model.scaling.apply(new)
    stored = {key: array.tolist() for key, array in fitted.model.stored().items()}
    read = json.loads(json.dumps(stored, allow_nan=False))
    weights = {key: np.array(array) for key, array in read.items()}
    again = Fitted.restored(pipeline.options, weights, fitted.present, 4)
    again.model.check(new.shape[1])
    calls = fitted.predict(new)
    assert 1 not in calls.predicted
    assert np.isfinite(calls.confidence).all()
    assert again.predict(new).confidence == pytest.approx(calls.confidence, rel=1e-9)


def test_univariate_rankings_equal_their_statistics():
    x, y, _ = problem(4, features=700)
    x = x + 1e6
    two = y % 2
    t = stats.ttest_ind(x[two == 1], x[two == 0]).statistic
    assert list(ranked("t", x, two, 40)) == list(twins.best(np.abs(t), 40))
    assert list(ranked("f", x, y, 40)) == list(twins.best(f_classif(x - 1e6, y)[0], 40))
    assert list(ranked("s2n", x, y, 40)) == twins.InTurn(40).fit(x, y).columns_
    by_t = twins.InTurn(40).fit(x, y, lambda a, b: stats.ttest_ind(a, b).statistic)
    assert list(ranked("t", x, y, 40)) == by_t.columns_


@pytest.mark.parametrize("selector", ["t", "f", "s2n"])
def test_ties_go_to_the_first_feature_and_constants_come_last(selector):
    x, y, _ = problem(2, features=4)
    x = np.column_stack([np.full(48, 0.1), *[x[:, 0]] * 40])
    assert list(ranked(selector, x, y, 5)) == [1, 2, 3, 4, 5]
    assert ranked(selector, x, y, 41)[-1] == 0


def test_joint_rfe_equals_a_loop_around_svc():
    x, y, _ = problem(4, features=80)
    ours = ranked("rfe", x, y, 12, classifier="svm_ap")
    assert list(ours) == list(twins.rfe(x, y, 12, tol=1e-9))


@given(
    seed=st.integers(0, 1000),
    features=st.integers(6, 600),
    impute=st.sampled_from(["mean", "median"]),
    gaps=st.sampled_from([0.0, 0.1]),
)
def test_scaling_equals_pandas_on_either_path(seed, features, impute, gaps):
    rng = np.random.default_rng(seed)
    raw = rng.normal(200, 150, size=(21, features))
    raw[rng.random(raw.shape) < gaps] = np.nan
    raw[:, 0] = 7.0
    design, trains = Design.of(np.arange(21) % 3), (rng.permutation(21) < 17)[None]
    train, frame = np.flatnonzero(trains[0]), pd.DataFrame(raw)
    logs = np.log2(frame.clip(lower=frame.iloc[train][frame.iloc[train] > 0].min(axis=None)))
    filled = logs.fillna(logs.iloc[train].agg(impute)).to_numpy()
    expected = twins.Standardise().fit(filled[train]).transform(filled)

    profiles = transform_samples(raw, Recipe("log2", impute=impute))
    assert np.allclose(learn_scaling(profiles, train).apply(profiles.values), expected)
    panels, constant = selector_of("s2n").rank_splits(profiles, design, trains, None, 4)
    assert list(panels[0]) == list(ranked("s2n", expected[train], design.labels[train], 4))
    assert list(constant) == [1]
    stack = scale_panels(profiles, trains, panels, standardize=True)
    assert np.allclose(stack[0], expected[:, panels[0]])


def test_variation_filter_and_top_variance_see_training_samples_only():
    raw = np.array([[-5, 100, 100, 20, 150], [520, 500, 700, 30, 17_000], [9, 9e3, 9, 9e3, 9]])
    recipe = Recipe("log2", floor=20, ceiling=16_000, min_fold=5, min_range=500)
    assert list(learn_scaling(transform_samples(raw, recipe), np.arange(2)).features) == [0, 2, 4]
    top = transform_samples(raw, Recipe("log2", floor=20, top_variance=2))
    assert list(learn_scaling(top, np.arange(2)).features) == [0, 4]
    among = np.array([False, True, True, True, False])
    assert list(learn_scaling(top, np.arange(2), among).features) == [1, 2]
