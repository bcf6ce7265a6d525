import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from panelforge.methods.classifiers.binary import signs_of
from panelforge.methods.kernels.rfe import rank_jointly, rank_per_classifier
from panelforge.methods.kernels.svm import Kernel, fit_svms


def awkward_problem(seed):
    """Few features, ties and duplicates: a singular Gram matrix and a degenerate optimum."""
    random = np.random.default_rng(seed)
    samples, features = random.integers(2, 90), random.choice([1, 2, 5, 40, 200])
    signs = np.where(random.random(samples) < random.uniform(0.2, 0.8), 1.0, -1.0)
    signs[:2] = 1, -1
    x = random.normal(size=(samples, features)) + random.uniform(0, 0.7) * signs[:, None]
    if seed % 3 == 0:
        x = np.round(x)
    if seed % 5 == 0:
        x[samples // 2 :] = x[: samples - samples // 2]
    return x, signs


@pytest.mark.parametrize("c", [1e-3, 0.1, 1, 100])
def test_the_duality_gap_is_closed(c):
    for seed in range(300):
        x, signs = awkward_problem(seed)
        gram = x @ x.T
        (coefficients,), (intercept,) = fit_svms(gram, signs[None], c)
        slack = np.maximum(0, 1 - signs * (gram @ coefficients + intercept))
        gap = coefficients @ gram @ coefficients + c * slack.sum() - signs @ coefficients
        assert abs(gap) < 1e-6 * c * len(x), seed
        assert abs(coefficients.sum()) < 1e-8 * c * len(x), seed
        assert (np.abs(signs * coefficients - c / 2) <= c / 2 * (1 + 1e-9)).all(), seed


@given(
    st.integers(0, 10_000),
    st.sampled_from([1e-3, 0.1, 1]),
    st.sampled_from(["linear", "poly", "rbf"]),
)
def test_decisions_equal_libsvm(seed, c, name):
    random = np.random.default_rng(seed)
    signs = np.resize([1.0, -1.0], random.integers(4, 60))
    x = random.normal(size=(len(signs), random.choice([2, 10, 80]))) + 0.3 * signs[:, None]
    gram = Kernel(name).matrix(x, x)
    coefficients, intercepts = fit_svms(gram, signs[None], c)
    reference = SVC(kernel=name, C=c, gamma="auto", coef0=1, tol=1e-7).fit(x, signs)
    assert gram @ coefficients[0] + intercepts == pytest.approx(
        reference.decision_function(x), abs=1e-3
    )


def test_a_hard_margin_on_raw_intensities_separates_exactly():
    x = np.random.default_rng(0).lognormal(7, 1, size=(40, 300))
    signs = np.resize([1.0, -1.0], 40)
    coefficients, intercepts = fit_svms(x @ x.T, signs[None], 1e6)
    assert (signs * (x @ x.T @ coefficients[0] + intercepts)).min() == pytest.approx(1, abs=1e-6)


def test_an_svm_with_one_class_decides_for_it():
    labels = np.array([0, 0, 2, 2])
    _, intercepts = fit_svms(np.eye(4), signs_of("ap", labels, 3), 1)
    assert intercepts == pytest.approx([1, 0, -1])


def plain_rfe(x, signs):
    remaining, dropped = np.arange(x.shape[1]), []
    while len(remaining) > 1:
        svms = [
            SVC(kernel="linear", tol=1e-9).fit(x[row != 0][:, remaining], row[row != 0])
            for row in signs
        ]
        order = np.argsort(sum(svm.coef_[0] ** 2 for svm in svms))
        count = max(1, len(remaining) // 10)
        dropped += list(remaining[order[:count]])
        remaining = np.delete(remaining, order[:count])
    return [*remaining, *dropped[::-1]]


@pytest.mark.parametrize("multiclass", ["ap", "ova"])
def test_rfe_equals_a_loop_around_svc(multiclass):
    labels = np.arange(30) % 3
    x = np.random.default_rng(3).normal(size=(30, 120)) + 5
    x[np.arange(30), labels] += 3
    signs = signs_of(multiclass, labels, 3)
    assert list(rank_jointly(x, signs, 1)) == plain_rfe(x, signs)
    for ranking, row in zip(rank_per_classifier(x, signs, 1), signs, strict=True):
        assert list(ranking) == plain_rfe(x, row[None])
    assert set(rank_jointly(x, signs, 1, smallest=25)[:25]) == set(plain_rfe(x, signs)[:25])
