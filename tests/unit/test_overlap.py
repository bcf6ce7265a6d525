"""The guided fitness against its formulas, written out with a refit for every group."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from panelforge.methods.genetic.memberships import held_out_ridge, softened
from panelforge.methods.genetic.overlap import Overlap
from panelforge.methods.resampling.design import Design

seeds = st.integers(0, 1000)


def problem(seed, classes, samples=50, features=60):
    """Every other problem has groups, of uneven size."""
    random, labels = np.random.default_rng(seed), np.arange(samples) % classes
    x = random.normal(size=(samples, features))
    x += random.normal(size=(classes, features))[labels] * random.uniform(0, 0.6)
    groups = random.integers(0, samples // 2, samples) if seed % 2 else None
    return x * random.uniform(0.5, 2, features) + 3, Design.of(labels, groups)


def plain_error(x, design, memberships, units, panel):
    samples, classes = memberships.shape
    soft = softened(x, design, memberships, numeric=design.n_classes == 1)
    deviations = x.std(axis=0, ddof=1)
    z = ((x - x.mean(axis=0)) / deviations)[:, panel]
    fitted = soft @ np.linalg.lstsq(soft, z)[0]
    means = np.linalg.lstsq(memberships, fitted)[0]
    quietness = np.minimum(np.median(deviations * units) / (deviations * units), 2)[panel]
    covariance = (z - fitted).T @ (z - fitted) / (samples - classes)
    covariance += np.diag(30 + 40 * quietness**2) / samples
    gaps = means[:, None] - means
    distances = ((gaps @ np.linalg.inv(covariance)) * gaps).sum(axis=2)
    odds = ((1 + distances / 12) ** -4).sum(axis=1) - 1
    return np.mean(odds / (1 + odds))


@given(seeds, st.integers(2, 20), st.integers(1, 45))
def test_expected_errors_equal_the_formula_and_ignore_padding(seed, classes, size):
    x, design = problem(seed, classes)
    random = np.random.default_rng(seed)
    units, sizes = random.lognormal(size=60), (size, 1, size // 2 + 1, size)
    panels = [random.choice(60, length, replace=False) for length in sizes]
    padded = np.array([np.r_[panel, np.full(size - len(panel), 60)] for panel in panels])
    indicators = np.eye(classes)[design.labels]
    expected = [plain_error(x, design, indicators, units, panel) for panel in panels]
    assert Overlap(x, design, size, units).expected_errors(padded) == pytest.approx(expected)


@given(seeds)
def test_a_target_is_two_classes_a_deviation_either_side_of_its_mean(seed):
    x, design = problem(seed, 1)
    target, panel = 100 + 7 * x[:, :9].sum(axis=1), np.arange(5, 12)
    scores = (target - target.mean()) / target.std()
    expected = plain_error(x, design, np.c_[1 - scores, 1 + scores] / 2, 1, panel)
    errors = Overlap(x, design, 7, target=target).expected_errors(panel[None])
    assert errors == pytest.approx([expected])


@pytest.mark.parametrize(("seed", "features"), [(0, 5), (1, 5), (2, 200), (3, 200)])
def test_memberships_are_softened_by_ridge_without_each_group(seed, features):
    x, design = problem(seed, 3, features=features)
    given, ridge = np.eye(3)[design.labels], Ridge(0.1 * x.var(axis=0).sum())
    expected = cross_val_predict(ridge, x, given, groups=design.groups, cv=LeaveOneGroupOut())
    assert held_out_ridge(x, design, given) == pytest.approx(expected)
    r = np.corrcoef(*((each - each.mean(axis=0)).ravel() for each in (given, expected)))[0, 1]
    for numeric, slope in ((False, 2), (True, 10)):
        share = min(slope * max(r, 0) ** 2, 0.5)
        mixed = (1 - share) * given + share * expected
        assert softened(x, design, given, numeric=numeric) == pytest.approx(mixed)


@pytest.mark.parametrize("classes", [2, 5])
def test_each_forward_step_takes_the_best_addition(classes):
    overlap = Overlap(*problem(0, classes), 8)
    best, runner_up = overlap.paths(2, 8)
    assert best[0] != runner_up[0]
    for path, start in ((best, 0), (runner_up, 1)):
        for step in range(start, 8):
            others = np.setdiff1d(np.arange(60), path[:step])
            errors = overlap.expected_errors(np.array([np.r_[path[:step], new] for new in others]))
            assert path[step] == others[errors.argmin()]


def test_the_pool_holds_a_rare_class_marker_and_a_partner_that_only_cancels_noise():
    random, labels = np.random.default_rng(0), np.r_[np.arange(396) % 2, [2] * 4]
    x = random.normal(size=(400, 3000))
    x[:, 1000:2000] += 0.25 * (labels == 1)[:, None]
    x[:, 5] += 4 * (labels == 2)
    x[:, 7] -= np.array([x[labels == code, 7].mean() for code in range(3)])[labels]
    x[:, 6] = x[:, 7] + 0.2 * x[:, 6] + 1.5 * (labels == 1)
    overlap = Overlap(x, Design.of(labels), 3)
    assert len(overlap.pool) == len(set(overlap.pool)) == 600
    assert set(overlap.paths(1, 3)[0]) == {5, 6, 7}


def test_blocks_change_nothing(monkeypatch):
    x, design = problem(4, 3, features=900)
    whole = Overlap(x, design, 5)
    monkeypatch.setattr("panelforge.methods.matrix._CELLS_IN_CACHE", 1)
    monkeypatch.setattr("panelforge.methods.matrix._WIDTH_FOR_PRODUCTS", 7)
    pieces, panels = Overlap(x, design, 5), whole.pool.reshape(-1, 5)
    assert np.array_equal(pieces.pool, whole.pool)
    assert pieces.expected_errors(panels) == pytest.approx(whole.expected_errors(panels))


@pytest.mark.parametrize("shape", [(40, 200_000), (10_000, 800)])
def test_the_matrix_is_not_copied(shape):
    x = np.random.default_rng(0).random(shape)
    Overlap(x[:20, :700].copy(), Design.of(np.arange(20) % 2), 5)  # compiling takes memory too
    tracemalloc.start()
    Overlap(x, Design.of(np.arange(len(x)) % 2), 40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
