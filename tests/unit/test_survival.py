import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelforge.methods.survival.cox import baseline_hazard, fit_cox, martingale_residuals
from panelforge.methods.survival.curves import kaplan_meier
from panelforge.methods.survival.measures import (
    Censoring,
    auc_counts,
    brier_terms,
    concordance_counts,
    uno_counts,
)

REFERENCES = Path(__file__).parents[1] / "references"
R = json.loads((REFERENCES / "survival.json").read_text())
X, GROUPS = np.array(R["x"]), np.array(R["group"])
TIMES, EVENTS = np.array(R["time"], dtype=float), np.array(R["event"]) == 1


def concordance(counts):
    return counts.concordant.sum() / (counts.comparable.sum() or np.nan)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("plain", {}),
        ("strata", {"strata": GROUPS, "offset": X[:, 3] / 5}),
        ("ridge", {"ridge": np.array([0, 7.0, 7])}),
    ],
)
def test_cox_models_equal_coxph(name, settings):
    fit = fit_cox(X[:, :3], TIMES, EVENTS, **settings)
    assert fit.coefficients == pytest.approx(R[name]["coefficients"])
    assert fit.covariance == pytest.approx(np.array(R[name]["covariance"]))
    assert fit.log_likelihood == pytest.approx(R[name]["log_likelihood"])
    risks = X[:, :3] @ fit.coefficients + settings.get("offset", 0)
    residuals = martingale_residuals(TIMES, EVENTS, risks, settings.get("strata"))
    assert residuals == pytest.approx(R[name]["residuals"], abs=1e-7)


def test_the_baseline_hazard_equals_survfit():
    risks = X[:, :3] @ R["plain"]["coefficients"]
    found = [baseline_hazard(TIMES, EVENTS, risks, at + 0.5) for at in R["baseline"]["time"]]
    assert found == pytest.approx(R["baseline"]["hazard"])
    assert baseline_hazard(TIMES, EVENTS, risks, 0) == pytest.approx(R["baseline"]["hazard"][0])


def test_collinear_and_constant_columns_leave_the_fit_as_it_was():
    values = np.column_stack([X[:, :3], 2 * X[:, 0], np.full(70, 0.1)])
    fit = fit_cox(values, TIMES, EVENTS)
    assert fit.log_likelihood == pytest.approx(R["plain"]["log_likelihood"])
    assert fit.coefficients[1:3] == pytest.approx(R["plain"]["coefficients"][1:])
    assert fit.coefficients[4] == 0
    assert (np.diag(fit.covariance)[[0, 3, 4]] > 1e6).all()


@pytest.mark.parametrize("column", [np.arange(40) < 15, -np.arange(40.0), -(np.arange(40.0) ** 3)])
def test_a_likelihood_with_no_maximum_ends_finite(column):
    times, events = np.arange(40.0), np.ones(40, dtype=bool)
    fit = fit_cox(column[:, None], times, events)
    assert 0 < fit.coefficients[0] < np.inf
    assert 0 < fit.covariance[0, 0] < np.inf
    assert fit_cox(np.empty((40, 0)), times, events).log_likelihood < fit.log_likelihood <= 0


def test_no_events_give_no_evidence():
    none = np.zeros(70, dtype=bool)
    assert not fit_cox(X, TIMES, none).coefficients.any()
    assert np.isnan(concordance(concordance_counts(TIMES, none, X[:, 0])))


def test_kaplan_meier_equals_survfit():
    curve = kaplan_meier(TIMES, EVENTS)
    for found, expected in zip(vars(curve).values(), list(R["curve"].values())[:5], strict=True):
        assert found == pytest.approx(np.array(expected, dtype=float))
    times = np.array([-1, 0, 2.5, 1e6])
    assert curve.at_risk_at(times).tolist() == [sum(time <= TIMES) for time in times]
    assert curve.survival_at(times) == pytest.approx([1, *curve.survival[[0, 2, -1]]])


def test_concordance_and_its_variance_equal_survivals():
    counts = concordance_counts(TIMES, EVENTS, X[:, 0])
    pairs = counts.comparable.sum() / 2
    influence = (counts.concordant - concordance(counts) * counts.comparable) / pairs
    assert concordance(counts) == pytest.approx(R["harrell"]["c"])
    assert influence == pytest.approx(R["harrell"]["influence"])
    assert (influence**2).sum() == pytest.approx(R["harrell"]["variance"])


def test_measures_equal_scikit_survivals():
    expected = json.loads((REFERENCES / "survival_measures.json").read_text())
    rows = expected.pop("rows")
    outcomes, risks = (TIMES[rows], EVENTS[rows]), X[rows, 0]
    censoring = Censoring.of(TIMES[:35], EVENTS[:35])
    assert expected == pytest.approx(
        {
            "harrell": concordance(concordance_counts(*outcomes, risks)),
            "uno": concordance(uno_counts(*outcomes, risks, censoring, 6)),
            "auc": concordance(auc_counts(*outcomes, risks, censoring, 6)),
            "brier": brier_terms(*outcomes, 1 / (1 + np.exp(risks - 4)), censoring, 6).mean(),
        }
    )


def test_weights_stay_finite_past_the_end_of_follow_up():
    censoring = Censoring.of(np.array([1.0, 2, 3]), np.array([False, True, False]))
    assert censoring.weights(np.array([0.5, 1, 3, 9])) == pytest.approx([1, 1.5, 1.5, 1.5])


@given(st.integers(1, 40), st.integers(0, 1000))
def test_pair_counts_equal_a_count_of_every_pair(samples, seed):
    random = np.random.default_rng(seed)
    times, risks, weights = random.integers(0, 6, (3, samples)).astype(float)
    events = random.random(samples) < 0.6
    outlasts = (times[:, None] < times) | ((times[:, None] == times) & ~events)
    pairs = outlasts * (events * weights)[:, None]
    right = pairs * (1 + np.sign(risks[:, None] - risks)) / 2
    concordant, comparable = concordance_counts(times, events, risks, weights)
    assert concordant == pytest.approx(right.sum(axis=0) + right.sum(axis=1))
    assert comparable == pytest.approx(pairs.sum(axis=0) + pairs.sum(axis=1))


def test_many_columns_get_the_fit_that_the_whole_information_gives(monkeypatch):
    random = np.random.default_rng(0)
    values = random.normal(size=(400, 200)) + random.normal(size=(400, 1))
    times, events = random.integers(30, size=400) * np.exp(values[:, 0] > 0), np.arange(400) % 3 > 0
    settings = {"covariates": values[:, :2] ** 2, "strata": np.arange(400) % 2, "ridge": 5.0}
    fit = fit_cox(values, times, events, **settings)
    monkeypatch.setattr("panelforge.methods.survival.cox._MOST_SOLVED_DIRECTLY", 1000)
    exact = fit_cox(values, times, events, **settings)
    assert fit.coefficients == pytest.approx(exact.coefficients, abs=1e-7)
