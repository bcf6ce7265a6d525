"""The measures of held-out calls, their intervals, and the stability of panels."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from benchmarks import coverage
from panelforge.methods import diagnostics
from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.choice import stability
from panelforge.methods.outcomes.classes import Classes
from panelforge.methods.outcomes.estimate import HeldOut
from panelforge.methods.outcomes.predictions import Calls
from panelforge.methods.streams import Stream


def independent_estimate(labels, calls, tested=None, **outcome):
    samples = Samples.of(Classes(sorted(set(map(str, labels))), np.array(labels), **outcome))
    held = HeldOut.of(np.ones((1, len(labels)), dtype=bool) if tested is None else tested)
    sums, _ = samples.outcome.accumulate(held, calls)
    return samples.outcome.estimate(samples.design, sums, "holdout")


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("one_at_a_time", [False, True])
def test_measures_equal_scikit_learns(classes, one_at_a_time):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=90)
    calls = Calls.from_log_odds(rng.normal(size=(90, classes)) + np.eye(classes)[y])
    tested = np.eye(90, dtype=bool) if one_at_a_time else np.ones((1, 90), dtype=bool)
    estimate = independent_estimate(y, calls, tested, positive=1 if classes == 2 else None)
    ours = estimate.measures
    expected = {
        "accuracy": metrics.accuracy_score(y, calls.predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, calls.predicted),
        "brier": metrics.brier_score_loss(y, calls.probabilities),
        "auc": np.mean([metrics.roc_auc_score(y == k, calls.scores[:, k]) for k in range(classes)]),
        "low_confidence_accuracy": (y == calls.predicted)[~calls.high_confidence].mean(),
    }
    if classes == 2:
        expected["sensitivity"] = metrics.recall_score(y, calls.predicted)
        expected["npv"] = metrics.precision_score(y, calls.predicted, pos_label=0)
        assert np.trapezoid(*estimate.roc(1)[::-1]) == pytest.approx(expected["auc"], abs=0.003)
    else:
        expected["top3_accuracy"] = metrics.top_k_accuracy_score(y, calls.scores, k=3)
    assert {name: ours[name].value for name in expected} == pytest.approx(expected)
    assert (estimate.confusion[:, :-1] == metrics.confusion_matrix(y, calls.predicted)).all()


def test_petricoins_table():
    """A new cluster is a negative call for specificity, and a wrong one for accuracy."""
    predicted = np.array([1] * 53 + [0] * 47 + [-1] * 16)
    calls = Calls(np.zeros((116, 2)), predicted, np.zeros(116), np.zeros(116, dtype=bool))
    estimate = independent_estimate([1] * 50 + [0] * 66, calls, positive=1, prevalence=1 / 2500)
    measures = estimate.measures
    percent = {name: [round(100 * end) for end in measure] for name, measure in measures.items()}
    assert percent["sensitivity"] == [100, 93, 100]
    assert percent["specificity"] == [95, 87, 99]
    assert percent["ppv"] == [94, 84, 99]
    assert measures["accuracy"].value == 97 / 116
    assert measures["new_cluster_rate"].value == 16 / 116
    assert measures["ppv_at_prevalence"].value == pytest.approx(1 / (1 + 2499 * 3 / 66))
    assert estimate.beats_majority_p() == pytest.approx(stats.binom.sf(96, 116, 66 / 116))
    assert round(diagnostics.binomial_power(50, 0.8, 0.95), 2) == 0.96


@pytest.mark.parametrize("effect", [0.0, 0.65])
def test_intervals_cover_and_the_winner_is_not_flattered(effect):
    scheme = {"scheme": "kfold", "folds": 5, "repeats": 5}
    found = coverage.simulate(coverage.Scenario("", scheme, effect), studies=80, cohorts=40, seed=7)
    names = (*coverage.MEASURES["classes"], "difference", "headline")
    assert min(found[name] for name in names) >= 0.9
    assert found["bias_corrected"] < 0.02 < found["bias_uncorrected"]


def test_stability_runs_from_random_to_identical():
    drawn = Stream(0).orders(range(400), 100)[:, :10]
    assert stability(np.bincount(drawn.ravel()), 400, 100) == pytest.approx(0, abs=0.01)
    assert stability(np.full(10, 400), 400, 100) == 1
