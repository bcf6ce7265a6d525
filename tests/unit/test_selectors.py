"""Radius-margin scaling and gene shaving against their plain twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelforge.methods.classifiers.binary import signs_of
from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.survival import Survival
from panelforge.methods.outcomes.values import Values
from panelforge.methods.pipelines.evaluate import evaluate_fold
from panelforge.methods.selectors import radius_margin
from panelforge.methods.steps import Training
from panelforge.methods.streams import Stream
from tests import twins
from tests.steps import classes_of, fold_of, pipeline_of, ranked, selector_of, training_of
from tests.studies import planted

BOTH = ["radius_margin", "gene_shaving"]


def problem(classes, samples=31, features=120, effect=1.5, seed=0):
    study = planted(samples, features, classes, markers=4, effect=effect, seed=seed)
    return study.values + 5, np.arange(samples) % classes


@pytest.mark.parametrize("c", [0.05, 1, 10])
@pytest.mark.parametrize(("classes", "scheme"), [(2, "ova"), (4, "ova"), (4, "ap")])
def test_radius_margin_equals_a_loop_around_libsvm(classes, scheme, c):
    x, y = problem(classes)
    for size in (6, 50):
        ours = ranked("radius_margin", x, y, size, classifier=f"svm_{scheme}", c=c)
        plain = twins.radius_margin(x - 5, signs_of(scheme, y, classes), size, c, tol=1e-8)
        assert list(ours) == list(plain)


@given(st.integers(0, 1000), st.integers(2, 60), st.sampled_from([1, 2, 5, 100]))
def test_the_ball_holds_every_sample_and_rests_on_its_rim(seed, samples, features):
    x = np.random.default_rng(seed).normal(size=(samples, features)).round(seed % 3)
    shares = np.eye(samples)[0]
    radius_margin._enclose(x @ x.T, shares)
    distances = ((x - shares @ x) ** 2).sum(axis=1)
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1)
    assert distances.max() == pytest.approx(shares @ distances)


def test_a_step_lowers_the_radius_margin_bound():
    x, y = problem(2)

    def parts(x):
        weights = twins.SVC(kernel="linear", C=1e10, tol=1e-8).fit(x, y).coef_[0]
        shares = twins.smallest_ball(x, 1e-8)
        return weights**2, shares @ (x - shares @ x) ** 2

    bounds = []
    for _ in range(5):
        weights, radius = parts(x)
        bounds.append(weights.sum() * radius.sum())
        x = x * np.sqrt(radius_margin._steps(weights, radius))
    assert (np.diff(bounds) < 0).all()


@given(st.integers(0, 1000), st.integers(2, 4), st.integers(9, 40), st.integers(16, 150))
def test_gene_shaving_equals_a_loop_around_the_svd(seed, classes, samples, features):
    x, y = problem(classes, samples, features, seed=seed)
    plain = twins.gene_shaving(x, np.eye(classes)[y], classes - 1, features)
    assert list(ranked("gene_shaving", x, y, features)) == plain


@pytest.mark.parametrize("kind", ["survival", "value"])
def test_gene_shaving_follows_a_time_or_a_value(kind):
    random = np.random.default_rng(0)
    x, cause = random.normal(size=(80, 200)), random.normal(size=80)
    x[:, :5] += 1.5 * cause[:, None]
    times = random.exponential(np.exp(-2 * cause))
    outcome = Values(cause) if kind == "value" else Survival(times.clip(max=3), times < 3, 1.0)
    training = Training(x, Samples.of(outcome), Stream(0))
    residuals = outcome.residuals(training.covariates)
    [panel] = selector_of("gene_shaving").path(training, [30])
    assert list(panel.columns) == twins.gene_shaving(
        x, (residuals - residuals.mean())[:, None], 1, 30
    )
    assert set(panel.columns[:5]) == set(range(5))


@pytest.mark.parametrize("name", BOTH)
def test_a_panel_does_not_depend_on_the_other_sizes(name):
    x, y = problem(3)
    sizes = [1, 7, 50, 96, 120]
    for size, panel in zip(sizes, selector_of(name).path(training_of(x, y), sizes), strict=True):
        assert set(panel.columns) == set(ranked(name, x, y, size))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", BOTH)
def test_markers_are_found_and_shuffled_labels_score_at_chance(name, classes):
    def accuracy(seed, shuffle):
        x, y = problem(classes, samples=90, features=200, effect=2.5, seed=seed)
        y = np.random.default_rng(seed).permutation(y) if shuffle else y
        fold = fold_of(x, classes_of(y), np.arange(45))
        pipeline = pipeline_of(fold, selector=name, sizes=[8], classifier="svm_ova")
        [trial] = evaluate_fold(fold, pipeline, np.arange(45, 90))
        return np.mean(trial.predictions.predicted == y[45:])

    assert accuracy(0, shuffle=False) > 0.9
    # 900 calls have a standard error under 0.017.
    chance = np.mean([accuracy(seed, shuffle=True) for seed in range(20)])
    assert chance == pytest.approx(1 / classes, abs=0.05)


def test_rounding_does_not_steer_a_feature_that_takes_no_part():
    """Clipped intensities have features that vary only in samples on no margin and no rim."""
    steps = radius_margin._steps(np.array([1, 1e-33, 0]), np.array([1, 0, 1e-17]))
    assert steps == pytest.approx(np.exp([0, -0.5, -0.5]))
