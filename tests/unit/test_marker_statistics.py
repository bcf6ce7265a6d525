"""The kernels beside a slow, obvious twin, which keeps every null statistic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from panelforge.methods.markers import max_t
from panelforge.methods.markers.linear import LinearTests, Shuffling
from panelforge.methods.markers.max_t import PermutationTest
from panelforge.methods.markers.observations import Observations
from panelforge.methods.markers.regression import Regression
from panelforge.methods.markers.statistics import Contrasts, centre_pairs
from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.permutations import Labellings, permuted_labels
from panelforge.methods.streams import Stream
from tests.marker_twins import plain_scores, plain_test


def marker_scores(*study):
    contrasts = Contrasts(*study)
    return contrasts.scores(contrasts.squares())


def awkward(seed, samples, features, missing):
    """Markers, ties, values on a floor, a constant feature and a huge mean."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(samples, features))
    values[::2, ::7] += 3
    values[:, 1::5] = np.round(values[:, 1::5])
    values[:, 2::5] = np.maximum(values[:, 2::5], 0.5)
    values[:, 3::11] = 0.25
    values[:, 4::11] += 1e4
    values[random.random(values.shape) < missing] = np.nan
    return values


@given(
    seed=st.integers(0, 1000),
    statistic=st.sampled_from(["t", "welch", "s2n", "floored", "f", "wilcoxon"]),
    classes=st.sampled_from([2, 2, 3, 5]),
    features=st.sampled_from([1, 7, 33, 150]),
    missing=st.sampled_from([0, 0, 0.1, 0.6]),
    grouped=st.booleans(),
)
def test_every_count_equals_the_twins(seed, statistic, classes, features, missing, grouped):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(17), random.integers(1, 4 if grouped else 2, size=17))
    design = Design.of((groups + seed) % classes, groups)
    values = awkward(seed, len(design), features, missing)
    settings = ("s2n", True) if statistic == "floored" else (statistic, False)
    contrasts = Contrasts(values, design.labels, classes, *settings)
    test = PermutationTest(contrasts, Labellings.of(design), Stream(seed), 60, ranks=4)
    counts = test.count(range(60))

    observed = plain_scores(values, design.labels, classes, *settings)
    shuffles = permuted_labels(design, Stream(seed), range(60))
    null = np.array([plain_scores(values, labels, classes, *settings) for labels in shuffles])
    p, p_maxt, fdr = plain_test(observed, null)
    found = test.significance(counts)
    assert contrasts.scores(test.squares) == pytest.approx(observed, rel=1e-6, abs=1e-8)
    assert found.p == pytest.approx(p)
    assert found.p_maxt == pytest.approx(p_maxt)
    assert (found.fdr >= fdr - 1e-12).all()
    assert np.mean(found.fdr - fdr) < 0.02

    if classes == 2 and statistic != "f":
        observed, null = np.vstack([-observed, observed]), np.hstack([-null, null])
    best, null_best = (-np.sort(-scores)[..., :4] for scores in (observed, null))
    ranked = test.rank_test(counts["best"])
    assert ranked.observed == pytest.approx(best, rel=1e-6, abs=1e-8)
    assert ranked.p == pytest.approx(((null_best >= best - 1e-9).sum(axis=0) + 1) / 61)
    assert ranked.levels[1] == pytest.approx(np.sort(null_best, axis=0)[57], rel=1e-6, abs=1e-8)


def test_statistics_equal_scipys():
    values, labels = np.random.default_rng(0).normal(size=(21, 40)), np.arange(21) % 3
    one, rest = values[labels == 1], values[labels != 1]
    expected = {
        "t": stats.ttest_ind(one, rest),
        "welch": stats.ttest_ind(one, rest, equal_var=False),
        "wilcoxon": stats.ranksums(one, rest),
    }
    for name, result in expected.items():
        assert marker_scores(values, labels, 3, name)[1] == pytest.approx(result.statistic)
    f = stats.f_oneway(*(values[labels == code] for code in range(3))).statistic
    assert marker_scores(values, labels, 3, "f")[0] == pytest.approx(f)


@pytest.mark.parametrize("samples", [31, 32, 33, 64, 150])
def test_every_sample_of_a_tall_study_is_added_once(samples):
    values, labels = awkward(samples, samples, 40, 0.05), (np.arange(samples) % 3 > 0) * 1
    expected = plain_scores(values, labels, 2, "welch")
    assert marker_scores(values, labels, 2, "welch") == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("statistic", ["t", "welch", "s2n", "f"])
def test_a_step_with_no_noise_is_the_strongest_marker_and_ties_with_its_mirror(statistic):
    design = Design.of([0] * 4 + [1] * 4)
    values = np.column_stack([design.labels * 0.7 + 0.1, np.arange(8.0) % 3])
    test = PermutationTest(
        Contrasts(values, design.labels, 2, statistic), Labellings.of(design), Stream(1), 70, 0
    )
    assert test.squares[0, 0] ** 2 == pytest.approx(1e24)
    assert test.significance(test.count(range(70))).p_maxt[0, 0] == 2 / 70


def test_counts_do_not_depend_on_shards_or_on_room_for_events(monkeypatch):
    design = Design.of(np.arange(24) % 3)
    contrasts = Contrasts(awkward(1, 24, 300, 0), design.labels, 3, "s2n")
    test = PermutationTest(contrasts, Labellings.of(design), Stream(1), 2500, ranks=3)
    whole = test.count(range(2500))
    monkeypatch.setattr(max_t, "_SPARE_EVENTS", 0)
    parts = [test.count(run) for run in (range(333), range(333, 1500), range(1500, 2500))]
    for name in ("raw", "step_down", "pooled"):
        assert np.array_equal(sum(part[name] for part in parts), whole[name])
    assert np.array_equal(np.concatenate([part["best"] for part in parts]), whole["best"])


@pytest.mark.parametrize("statistic", ["t", "wilcoxon", "paired", "moderated", "score"])
def test_counting_straight_from_sums_changes_nothing(statistic):
    groups = np.arange(40) // 2 if statistic == "paired" else np.arange(40) * 7 // 10
    labels = np.arange(40) % 2 if statistic == "paired" else groups % 2
    design, values = Design.of(labels, groups), awkward(1, 40, 300, 0)
    values[:, 0] = labels
    if statistic in ("moderated", "score"):
        rows = Observations.of(labels, groups, design.batches)
        regression = Regression.of_classes(rows, np.empty((len(rows), 0)), labels[rows.firsts], 2)
        shuffling = Shuffling(regression, joint=False)
        tests = LinearTests(
            shuffling, lambda at: values[:, at], 300, score_test=statistic == "score"
        )
        shuffles = shuffling.shuffles
    else:
        values = centre_pairs(values) if statistic == "paired" else values
        tests, shuffles = Contrasts(values, labels, 2, statistic), Labellings.of(design)
    test = PermutationTest(tests, shuffles, Stream(1), 700, ranks=0)
    pooling = test.count(range(700))
    test.n_pooled = 0
    straight = test.count(range(700))
    for name in ("raw", "step_down"):
        assert np.array_equal(straight[name], pooling[name])


@pytest.mark.parametrize(("statistic", "classes"), [("t", 2), ("welch", 2), ("t", 3), ("f", 3)])
def test_a_tall_study_is_summed_in_slabs_to_the_same_counts(statistic, classes):
    design = Design.of(np.random.default_rng(0).integers(classes, size=2100))
    values = np.random.default_rng(1).normal(size=(2100, 40))
    contrasts = Contrasts(values, design.labels, classes, statistic)
    test = PermutationTest(contrasts, Labellings.of(design), Stream(1), 30, ranks=0)
    test.n_pooled = 10
    found = test.significance(test.count(range(30)))
    shuffles = permuted_labels(design, Stream(1), range(30))
    observed, *null = (
        plain_scores(values, labels, classes, statistic) for labels in (design.labels, *shuffles)
    )
    p, p_maxt, _ = plain_test(observed, np.array(null))
    assert np.allclose(found.p.ravel(), np.ravel(p))
    assert np.allclose(found.p_maxt.ravel(), np.ravel(p_maxt))
