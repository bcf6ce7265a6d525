"""The search's leave-one-out against refitting a reference for every held-out group."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from panelforge.methods.genetic.scorers import (
    ClusterMapScorer,
    GaussianScorer,
    NeighbourScorer,
    SvmScorer,
)
from panelforge.methods.kernels import cluster_map
from panelforge.methods.kernels.svm import Kernel
from panelforge.methods.resampling.design import Design
from tests.studies import real_study

seeds = st.integers(0, 10_000)


def problem(seed, features=None, least=2):
    """Classes from `least` samples up; every other problem has groups, some of mixed class."""
    random = np.random.default_rng(seed)
    classes = random.integers(2, 5)
    labels = random.permutation(np.repeat(np.arange(classes), random.integers(least, 14, classes)))
    features = features or random.choice([1, 3, 8, 40])
    x = (
        random.normal(size=(len(labels), features))
        + random.normal(size=(classes, features))[labels] / 2
    )
    groups = random.permutation(len(labels)) // 2 if seed % 2 else None
    return x, Design.of(labels, groups)


def refits(design):
    for group in range(design.n_groups):
        yield design.groups != group, design.groups == group


def reference_calls(x, design, predict):
    calls = np.empty(len(design), dtype=int)
    for train, held in refits(design):
        calls[held] = predict(x[train], design.labels[train], x[held])
    return calls


def assert_svm_calls(x, design, c, kernel="linear"):
    calls = SvmScorer(x, design, c, Kernel(kernel)).calls(np.arange(x.shape[1]))
    compared = 0
    for train, held in refits(design):
        if len(set(design.labels[train])) == 1:
            assert (calls[held] == design.labels[train][0]).all()
            continue
        reference = SVC(
            kernel=kernel, C=c, gamma="auto", coef0=1, tol=1e-6, decision_function_shape="ovo"
        ).fit(x[train], design.labels[train])
        decisions = reference.decision_function(x[held]).reshape(held.sum(), -1)
        clear = np.abs(decisions).min(axis=1) > 1e-4
        assert (calls[held] == reference.predict(x[held]))[clear].all()
        compared += clear.sum()
    return compared


@given(seeds, st.sampled_from([0.01, 1, 10]), st.sampled_from(["linear", "linear", "poly", "rbf"]))
def test_svm_on_random_problems(seed, c, kernel):
    assert assert_svm_calls(*problem(seed), c, kernel) > 0


@given(seeds)
def test_svm_with_duplicates_ties_and_constant_features(seed):
    x, design = problem(seed, features=4)
    x[:, 0], x[:, 1] = 3.0, np.round(x[:, 1])
    x[1::2] = x[: len(x) // 2 * 2 : 2]
    # A problem of nothing but ties is drawn again; many of them fail the test.
    assume(assert_svm_calls(x, design, 1) > 0)


@pytest.mark.parametrize(("name", "panels"), [("nci60_61", 5), ("gcm190_filtered", 1)])
def test_svm_on_real_studies(name, panels):
    study = real_study(name)
    x = (study.values - study.values.mean(axis=0)) / study.values.std(axis=0, ddof=1)
    for seed in range(panels):
        panel = np.random.default_rng(seed).choice(x.shape[1], 40, replace=False)
        assert assert_svm_calls(x[:, panel], Design.of(study.labels), 1) > 0.95 * len(x)


@given(seeds)
def test_abandoning_keeps_every_count_that_matters(seed):
    x, design = problem(seed, features=30)
    random = np.random.default_rng(seed)
    panels = np.sort([random.choice(30, 6, replace=False) for _ in range(12)])
    scorer = SvmScorer(x, design, 1, Kernel())
    exact = np.array([(scorer.calls(panel) != design.labels).sum() for panel in panels])
    allowed = np.full(12, np.median(exact))
    counted = scorer.errors(panels, allowed)
    assert np.array_equal(counted[exact <= allowed], exact[exact <= allowed])
    assert (counted > allowed)[exact > allowed].all()


def plain_dlda(x, labels, new):
    present = np.unique(labels)
    means = np.array([x[labels == code].mean(axis=0) for code in present])
    variance = ((x - means[np.searchsorted(present, labels)]) ** 2).sum(axis=0)
    return present[((new[:, None] - means) ** 2 / variance).sum(axis=2).argmin(axis=1)]


def plain_mlhd(x, labels, new):
    classes = len(set(labels))
    return (
        LinearDiscriminantAnalysis(priors=np.full(classes, 1 / classes)).fit(x, labels).predict(new)
    )


def plain_knn(metric):
    return lambda x, labels, new: KNeighborsClassifier(3, metric=metric).fit(x, labels).predict(new)


def plain_map(x, labels):
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    patterns, clusters = (x - low) / (high - low), []
    for row in cluster_map.visiting_order(len(x)):
        gaps = [
            np.linalg.norm(patterns[members].mean(axis=0) - patterns[row]) for members in clusters
        ]
        if gaps and min(gaps) <= 0.1 * np.sqrt(x.shape[1]):
            clusters[np.argmin(gaps)].append(row)
        else:
            clusters.append([row])
    return patterns, clusters


def plain_map_calls(x, labels, new):
    patterns, clusters = plain_map(x, labels)
    calls = []
    for pattern in plain_map(new, None)[0]:
        gaps = [np.linalg.norm(patterns[members].mean(axis=0) - pattern) for members in clusters]
        inside = min(gaps) <= 0.1 * np.sqrt(x.shape[1])
        calls.append(np.bincount(labels[clusters[np.argmin(gaps)]]).argmax() if inside else -1)
    return calls


SCORERS = {
    "dlda": (lambda x, design: GaussianScorer(x, design, True), plain_dlda),
    "mlhd": (lambda x, design: GaussianScorer(x, design, False), plain_mlhd),
    "knn": (lambda x, design: NeighbourScorer(x, design, 3, False), plain_knn("euclidean")),
    "knn-correlation": (
        lambda x, design: NeighbourScorer(x, design, 3, True),
        plain_knn("correlation"),
    ),
    "cluster_map": (ClusterMapScorer, plain_map_calls),
}


@pytest.mark.parametrize("name", SCORERS)
@pytest.mark.parametrize("seed", range(6))
def test_other_classifiers_on_a_padded_panel(name, seed):
    scorer, reference = SCORERS[name]
    x, design = problem(seed, features=9, least=6)
    x += 3 * np.arange(9) % 7
    panel = np.array([1, 2, 5, 7])
    calls = scorer(x, design).calls(np.r_[panel, 9, 9])
    assert np.array_equal(calls, reference_calls(x[:, panel], design, reference))


@given(seeds)
def test_cluster_map_fitness_is_purity_without_ones_own_group(seed):
    x, design = problem(seed, features=3)
    wrong = 0
    for members in plain_map(x, design.labels)[1]:
        for row in members:
            peers = [design.labels[m] for m in members if design.groups[m] != design.groups[row]]
            wrong += not peers or np.bincount(peers).argmax() != design.labels[row]
    assert ClusterMapScorer(x, design).errors(np.arange(3)[None], np.array([np.inf])) == wrong
