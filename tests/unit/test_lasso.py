import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelforge.core.errors import InputError
from panelforge.methods.lasso.path import Response, cross_validate, fit_path

R = json.loads((Path(__file__).parents[1] / "references" / "lasso.json").read_text())
FAMILIES = ["linear", "logistic", "multinomial", "cox"]


def dense(path, features):
    found = np.zeros((len(path.penalties), features, path.intercepts.shape[1]))
    found[:, path.features] = path.coefficients
    return found


def simulated(family, samples, features, seed=0, effect=1.0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(samples, features)) + random.normal(size=(samples, 1))
    signal = effect * (values[:, 0] - values[:, 1]) + random.normal(size=samples)
    ranks = signal.argsort().argsort()
    y = {
        "linear": signal,
        "logistic": ranks * 2 // samples,
        "multinomial": ranks * 4 // samples,
        "cox": (samples - ranks) // 3,
    }[family]
    return values, Response(family, y, random.random(samples) < 0.7 if family == "cox" else None)


def residuals_of(response, predictors):
    """The log likelihood's gradient in samples × outputs predictors, written plainly."""
    y, odds = response.y, np.exp(predictors)
    if response.family == "linear":
        return y[:, None] - predictors
    if response.family == "logistic":
        return y[:, None] - odds / (1 + odds)
    if response.family == "multinomial":
        return np.eye(odds.shape[1])[y] - odds / odds.sum(axis=1, keepdims=True)
    found = response.events.astype(float)
    for time in np.unique(y[response.events]):
        tied = (y == time) & response.events
        for k in range(tied.sum()):
            shares = odds[:, 0] * ((y >= time) - tied * k / tied.sum())
            found -= shares / shares.sum()
    return found[:, None]


def assert_optimal(values, response, path, slack):
    varies = np.ptp(values, axis=0) > 0
    assert varies[path.features].all()
    values, fits = values[:, varies], dense(path, len(varies))[:, varies]
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    for penalty, fit, intercept in zip(path.penalties, fits, path.intercepts, strict=True):
        residuals = residuals_of(response, values @ fit + intercept)
        gradients = standard.T @ residuals / len(values) / penalty
        sizes = np.linalg.norm(fit, axis=1)
        assert np.linalg.norm(gradients, axis=1).max() < 1 + slack
        assert gradients[sizes > 0] == pytest.approx(
            fit[sizes > 0] / sizes[sizes > 0, None], abs=slack
        )


@pytest.mark.parametrize("name", R["cases"])
def test_paths_and_deviances_equal_glmnet(name):
    family, kind = name.split()
    case, adjusted = R["cases"][name], kind == "adjusted"
    weights = np.array(R["weights"]) if adjusted else None
    response = Response(family, np.array(R["y"][family]), np.array(R["events"]) == 1, weights)
    settings = {"covariates": np.array(R["z"]), "l1_ratio": 0.5} if adjusted else {}
    tests = [np.flatnonzero(np.array(R["folds"]) == fold) for fold in range(4)]
    settings |= {"penalties": 6, "min_ratio": 0.2, "tolerance": 1e-8, "stop_early": False}
    path, deviance = cross_validate(np.array(R["x"]), response, tests, **settings)
    assert path.penalties == pytest.approx(case["penalties"], rel=2e-5)
    found = np.concatenate([path.unpenalised, dense(path, 60)], axis=1)
    assert found == pytest.approx(np.array(case["coefficients"]).T, abs=5e-5)
    intercepts = np.array(case["intercepts"])
    intercepts = intercepts.T if family == "multinomial" else intercepts.reshape(-1, 1)
    assert path.intercepts == pytest.approx(intercepts + 0 * path.intercepts, abs=5e-4)
    assert deviance == pytest.approx(case["deviance"], rel=1e-4)


@given(
    st.sampled_from(FAMILIES),
    st.integers(12, 70),
    st.sampled_from([2, 30, 1500]),
    st.sampled_from([0, 1, 50]),
    st.sampled_from([3, 30]),
    st.integers(0, 1000),
)
def test_every_fit_is_optimal_over_all_features(family, samples, features, effect, steps, seed):
    values, response = simulated(family, samples, features, seed, effect)
    values = np.column_stack([values, np.full(samples, 0.1), values[:, 0]])
    assert_optimal(values, response, fit_path(values, response, penalties=steps), 0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tall_float32_study_is_optimal_and_repeats_exactly(family):
    values, response = simulated(family, 900, 300)
    single = values.astype(np.float32)
    path = fit_path(single, response, penalties=12)
    assert_optimal(single.astype(float), response, path, 0.02)
    assert set(path.features[:2]) == {0, 1}
    again = fit_path(single, response, penalties=12)
    assert again.coefficients.tobytes() == path.coefficients.tobytes()


def test_a_path_ends_at_the_first_fit_with_enough_features():
    values, response = simulated("logistic", 60, 400)
    sizes = fit_path(values, response, most_features=7).coefficients.any(axis=2).sum(axis=1)
    assert sizes[0] == 0
    assert sizes[:-1].max() < 7 <= sizes[-1]


def test_separable_classes_end_the_path_when_it_saturates():
    values, response = simulated("logistic", 40, 50)
    values[:, 7] += 20 * response.y
    path = fit_path(values, response, min_ratio=1e-6)
    assert 20 < len(path.penalties) < 70
    assert path.features[0] == 7
    assert_optimal(values, response, path, 0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fold_with_a_class_or_every_event_held_out(family):
    values, response = simulated(family, 40, 80)
    test = np.flatnonzero(response.events if family == "cox" else response.y >= response.y.max())
    values[:, 5] = np.isin(np.arange(40), test)
    path, deviance = cross_validate(values, response, [test, np.arange(8)], stop_early=False)
    assert len(deviance) == len(path.penalties) > 10
    assert np.isfinite(deviance).all()


def test_a_held_out_outlier_changes_no_other_samples_prediction():
    values, response = simulated("linear", 40, 30)
    values[0, 0] = 3000
    test, train = np.arange(5), np.arange(5, 40)
    path, deviance = cross_validate(values, response, [test], tolerance=1e-7, stop_early=False)
    alone = fit_path(values[train], response.take(train), penalties=path.penalties, tolerance=1e-7)
    predicted = alone.coefficients[..., 0] @ values[test][:, alone.features].T + alone.intercepts
    assert deviance == pytest.approx(((predicted - response.y[test]) ** 2).mean(axis=1), rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_stopping_early_keeps_the_best_penalty(family):
    values, response = simulated(family, 150, 500, effect=0.6)
    tests = [np.arange(fold, 150, 5) for fold in range(5)]
    calls = []
    _, whole = cross_validate(values, response, tests, stop_early=False)
    _, short = cross_validate(values, response, tests, progress=lambda: calls.append(1))
    assert calls
    assert whole.argmin() < len(short) < len(whole) - 20
    assert short == pytest.approx(whole[: len(short)], rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_nothing_to_learn_gives_no_features(family):
    values, response = simulated(family, 20, 10)
    assert not len(fit_path(np.ones((20, 3)), response).features)
    flat = Response(family, np.ones(20, dtype=int), np.zeros(20, dtype=bool))
    assert not len(fit_path(values, flat).features)


def test_a_ridge_is_refused():
    with pytest.raises(InputError, match="l1_ratio"):
        fit_path(*simulated("linear", 20, 10), l1_ratio=0)
