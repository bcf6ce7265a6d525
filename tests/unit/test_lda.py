"""The shrunken discriminant against its formula, written out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from panelforge.methods.classifiers import lda
from panelforge.methods.options import StepOptions
from tests.steps import training_of


def fitted(x, labels):
    training, options = training_of(x, labels), StepOptions()
    weights = lda.ShrunkenDiscriminant.learn(options, training)
    classifier = lda.ShrunkenDiscriminant(options, training.design.n_classes, weights)
    classifier.check(x.shape[1])
    return classifier


def plain_probabilities(x, labels, new):
    means = np.array([x[labels == code].mean(axis=0) for code in np.unique(labels)])
    within = (x - means[labels]).T @ (x - means[labels])
    total, freedom = len(x) * x.var(axis=0), len(x) - len(means)
    diagonal = (np.diag(within) + np.median(np.diag(within) / total) * total) / 2 / freedom
    prior = 60 + 0.1 * x.shape[1]
    precision = np.linalg.inv((within + prior * np.diag(diagonal)) / (freedom + prior))
    gaps = new[:, None] - means
    return softmax(-0.5 * ((gaps @ precision) * gaps).sum(axis=2), axis=1)


def problem(seed, samples, features, classes):
    random = np.random.default_rng(seed)
    labels = np.r_[np.arange(classes), random.integers(0, classes, samples - classes)]
    x = random.normal(size=(samples, features)) + random.normal(size=(samples, 1))
    x += random.normal(size=(classes, features))[labels] / np.sqrt(features)
    return (x + 5) * random.uniform(0.1, 10, features), labels


@given(st.integers(0, 1000), st.integers(8, 60), st.integers(1, 90), st.integers(2, 5))
def test_probabilities_equal_the_formula(seed, samples, features, classes):
    x, labels = problem(seed, samples + 5, features, classes)
    expected = plain_probabilities(x[:-5], labels[:-5], x[-5:])
    assert fitted(x[:-5], labels[:-5]).call(x[-5:]).probabilities == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(700, 20), (20, 700)])
def test_a_matrix_of_several_blocks(shape, monkeypatch):
    monkeypatch.setattr("panelforge.methods.matrix._CELLS_IN_CACHE", 1)
    x, labels = problem(1, *shape, 3)
    expected = plain_probabilities(x, labels, x)
    assert fitted(x, labels).call(x).probabilities == pytest.approx(expected)


def test_many_samples_give_plain_lda_with_equal_priors():
    x, labels = problem(2, 50_000, 4, 3)
    plain = LinearDiscriminantAnalysis(priors=np.full(3, 1 / 3)).fit(x, labels).predict_proba(x)
    assert np.abs(fitted(x, labels).call(x).probabilities - plain).max() < 0.01


@pytest.mark.parametrize("features", [2, 30])
@pytest.mark.parametrize("samples", [2, 12])
def test_a_constant_gets_no_weight_and_a_perfect_marker_decides(samples, features):
    labels = np.arange(samples) % 2
    x = np.full((samples, features), 0.1)
    x[:, 0] = labels
    classifier = fitted(x, labels)
    assert not classifier.weights["weights"][:, 1:].any()
    assert np.array_equal(classifier.call(x).predicted, labels)
