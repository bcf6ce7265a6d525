import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelforge.methods.genetic.overlap import Overlap


def plain_expected_errors(x, labels, ranking, panel):
    z = np.clip((x - x.mean(axis=0)) / x.std(axis=0), -2.5, 2.5)
    counts = np.bincount(labels)
    means = np.array([z[labels == code].mean(axis=0) for code in range(len(counts))])
    within = (z - means[labels]).T @ (z - means[labels]) / (len(x) - len(counts))
    variance = (np.diag(within) + np.median(np.diag(within))) / 2
    variance += 0.15 * (np.median(x.std(axis=0)) / x.std(axis=0)) ** 2
    covariance = (0.55 * within + 0.45 * np.diag(variance))[np.ix_(panel, panel)]
    trust, total = 0.4 + 0.6 / (1 + np.argsort(ranking) / 150), 0
    for a, b in zip(*np.triu_indices(len(counts), 1), strict=True):
        gap, error = means[a] - means[b], np.sqrt(variance * (1 / counts[a] + 1 / counts[b]))
        gap = (np.sign(gap) * np.maximum(abs(gap) - 1.6 * error, 0.1 * abs(gap)) * trust)[panel]
        total += np.sqrt(counts[a] * counts[b]) * np.exp(
            -gap @ np.linalg.solve(covariance, gap) / 5
        )
    return total


def problem(seed, classes):
    random, labels = np.random.default_rng(seed), np.arange(50) % classes
    x = random.normal(size=(50, 60)) + random.normal(size=(classes, 60))[labels] / 2
    return x * random.uniform(0.5, 2, 60), labels, random.permutation(60)


@given(st.integers(0, 1000), st.integers(2, 9), st.integers(1, 45))
def test_expected_errors_equal_the_formula_and_ignore_padding(seed, classes, size):
    x, labels, ranking = problem(seed, classes)
    panels = np.array([np.r_[ranking[start : start + size], 60, 60] for start in (0, 7)])
    expected = [plain_expected_errors(x, labels, ranking, panel[:-2]) for panel in panels]
    assert Overlap(x, labels, ranking).expected_errors(panels) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 5])
def test_each_forward_step_takes_the_best_addition(classes):
    overlap = Overlap(*problem(0, classes))
    chosen = overlap.forward(8)
    for step in range(8):
        others = np.setdiff1d(np.arange(60), chosen[:step])
        errors = overlap.expected_errors(np.array([np.r_[chosen[:step], new] for new in others]))
        assert chosen[step] == others[errors.argmin()]
