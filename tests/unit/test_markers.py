import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from panelforge.core.errors import InputError
from panelforge.tasks import analysis
from tests.marker_twins import plain_scores
from tests.studies import ROOT, compute, make_study, planted, real_study

MULTTEST = pd.read_csv(ROOT / "tests" / "references" / "multtest.csv", dtype={"labels": str})


def markers(study, preprocess=None, seed=1, **options):
    """The table in the study's order of features."""
    preprocess = {"transform": "none"} | (preprocess or {})
    table = compute(study, seed=seed, preprocess=preprocess, markers=options).table(
        "markers/markers"
    )
    return table.sort_values(["feature", "class"], ignore_index=True)


@pytest.mark.parametrize("case", MULTTEST["case"].unique())
def test_enumeration_equals_multtest(case):
    expected = MULTTEST[MULTTEST["case"] == case]
    values = np.array([row.replace("NA", "nan").split() for row in expected["values"]], float).T
    pairs = [str(row // 2) for row in range(len(values))] if case == "paired" else None
    study = make_study(values, list(expected["labels"].iloc[0]), groups=pairs)
    found = markers(study, statistic=case.removesuffix("_missing"))
    for column, tolerance in (("statistic", 1e-7), ("p", 1e-9), ("p_maxt", 1e-9)):
        assert found[column].to_numpy() == pytest.approx(expected[column], abs=tolerance)


def null_study(seed, design):
    """Correlated, skewed features that know the patient and the batch but not the class."""
    random = np.random.default_rng(seed)
    values = random.exponential(size=(24, 40)) + random.normal(size=(24, 1))
    rows = np.arange(24)
    if design == "classes":
        return make_study(values, rows % 5)
    if design == "batches":
        batches = rows // 12
        labels = (rows % 4 == 0) ^ batches
        return make_study(
            values + 5 * batches[:, None], labels, batches=batches.astype(str).tolist()
        )
    groups = np.repeat(np.arange(12), [1, 3, 2] * 4) if design == "replicates" else rows // 2
    values += 3 * random.normal(size=(12, 40))[groups]
    labels = random.permutation(12)[groups] % 2 if design == "replicates" else rows % 2
    return make_study(values, labels, groups=groups.astype(str).tolist())


@pytest.mark.parametrize("design", ["classes", "batches", "replicates", "pairs"])
@pytest.mark.parametrize("statistic", ["t", None])
def test_family_wise_error_holds_on_null_data(statistic, design):
    options = {"statistic": statistic, "permutations": 99, "ranks": 0, "alpha": 0.2}
    summaries = [
        compute(null_study(seed, design), seed=seed, markers=options).summaries["markers"]
        for seed in range(100)
    ]
    low, high = stats.binom.interval(0.998, 100, 0.2)
    assert low <= sum(summary["significant_maxt"] > 0 for summary in summaries) <= high
    assert sum(summary["significant_fdr"] > 0 for summary in summaries) <= high


def test_ten_perfect_markers_among_many_have_a_small_fdr():
    table = markers(planted(30, 22_283, markers=5, effect=8), permutations=1000)
    assert table["fdr"][:10].max() < 0.001
    assert table["p"].min() == 1 / 1001
    assert (table["fdr"][10:] < 0.05).sum() <= 2


def test_the_fdr_is_near_benjamini_hochberg_where_that_is_valid():
    study = planted(40, 3000, markers=150, effect=1.0)
    p = stats.ttest_ind(study.values[::2], study.values[1::2]).pvalue
    expected = stats.false_discovery_control(p)
    table = markers(study, statistic="t", permutations=2000)
    assert table["fdr"].to_numpy() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("statistic", ["t", "moderated_t"])
def test_signs_and_effects_refer_to_the_positive_class(statistic):
    study = planted(21, 12, positive="c00")
    table = markers(study, statistic=statistic, permutations=50)
    own, rest = study.values[::2], study.values[1::2]
    t = stats.ttest_ind(own, rest).statistic
    assert set(table["class"]) == {"c00"}
    assert statistic != "t" or table["statistic"].to_numpy() == pytest.approx(t)
    assert table["effect"].to_numpy() == pytest.approx(own.mean(axis=0) - rest.mean(axis=0))
    assert table["effect_size"].to_numpy() == pytest.approx(t * np.sqrt(1 / 11 + 1 / 10))
    assert list(table["direction"]) == ["up" if value > 0 else "down" for value in t]


def test_f_has_no_class_and_gives_the_share_of_variance():
    table = markers(planted(30, 20, classes=3, effect=4), statistic="f", permutations=50)
    f = table["statistic"].to_numpy()
    assert set(table["class"]) == {""}
    assert table["effect_size"].to_numpy() == pytest.approx(2 * f / (2 * f + 27))
    assert list(table["highest_class"][:15:5]) == ["c00", "c01", "c02"]


def test_the_floor_is_on_the_transformed_scale_whether_or_not_features_are_standardised():
    values = np.random.default_rng(0).lognormal(5, 1, size=(18, 30))
    study = make_study(values, np.arange(18) % 3)
    first, second = (
        markers(study, {"transform": "log2", "standardize": on}, sd_floor=True, permutations=50)
        for on in (True, False)
    )
    expected = plain_scores(np.log2(values), np.arange(18) % 3, 3, "s2n", sd_floor=True)
    pd.testing.assert_frame_equal(first, second)
    assert first["statistic"].to_numpy() == pytest.approx(expected.T.ravel())


def test_the_paired_test_averages_replicates_and_drops_broken_pairs():
    values = np.random.default_rng(0).normal(size=(14, 2))
    values[0, 1] = np.nan
    study = make_study(values, "abababababab" + "ba", groups=list("001122334455" + "56"))
    results = compute(study, markers={"statistic": "paired"})
    table = results.table("markers/markers").sort_values("feature")
    after = values[1:12:2].copy()
    after[5] = (after[5] + values[12]) / 2
    t = stats.ttest_rel(after, values[:12:2], nan_policy="omit").statistic
    assert table["statistic"].to_numpy() == pytest.approx(t)
    assert table["effect_size"].to_numpy() == pytest.approx(t / np.sqrt([6, 5]))
    assert results.summaries["markers"]["permutations"] == 64
    assert "leaves out 1 of 14" in results.summaries["markers"]["warnings"][0]


def test_what_cannot_be_tested_is_marked_and_counted():
    values = np.random.default_rng(0).normal(size=(10, 5))
    values[:, 0], values[:, 1] = 3.3, np.nan
    values[-1, 2] = np.nan
    results = compute(make_study(values, "aaaabbbbcc"), markers={"statistic": "s2n"})
    table, summary = results.table("markers/markers"), results.summaries["markers"]
    marked = table[table["note"] != ""]
    assert len(marked) == 3 + 3 + 1
    assert (marked[["p", "p_maxt", "fdr"]] == 1).all(axis=None)
    assert (summary["constant_features"], summary["untested"]) == (1, 4)
    assert summary["warnings"] == ["4 of 15 tests had too few values to be made."]
    json.dumps(results.documents, allow_nan=False)


def test_a_study_too_small_for_any_significance_says_so():
    summary = compute(planted(6, 20), markers={"statistic": "t"}).summaries["markers"]
    assert "no p can be below 0.1 " in summary["warnings"][0]


@pytest.mark.parametrize(
    ("labels", "details", "options", "message"),
    [
        ("aabb", {}, {"statistic": "paired"}, "data.group"),
        ("aabbcc", {}, {"statistic": "paired"}, "two classes"),
        ("aaab", {}, {}, "only one of 'b'"),
        ("aabb", {}, {"statistic": "t", "sd_floor": True}, "s2n"),
        ("aabb", {}, {"permutations": 10**9}, "markers.permutations"),
        ("abab", {"groups": list("0011"), "batches": list("xyyx")}, {}, "no label can be"),
    ],
)
def test_what_cannot_run_is_refused(labels, details, options, message):
    study = make_study(np.eye(len(labels)), labels, **details)
    with pytest.raises(InputError, match=message):
        compute(study, markers=options)


def test_shard_sizes_change_nothing(monkeypatch):
    study = planted(30, 100, classes=3)
    whole = compute(study, markers={"permutations": 1500})
    monkeypatch.setattr(analysis, "SHORTEST_SHARD", 0.0)
    cut = compute(study, markers={"permutations": 1500})
    assert cut.documents == whole.documents
    for name in whole.table_names:
        pd.testing.assert_frame_equal(cut.table(name), whole.table(name), check_exact=True)


def test_golubs_best_known_marker_is_found():
    preprocess = {"floor": 100, "ceiling": 16_000, "min_fold": 5, "min_range": 500}
    results = compute(real_study("golub"), preprocess=preprocess, markers={"statistic": "s2n"})
    top = {marker["feature"]: marker for marker in results.summaries["markers"]["top"]}
    assert top["X95735_at"]["direction"] == "up"  # zyxin, high in AML
    assert top["X95735_at"]["p_maxt"] == pytest.approx(1 / 10_001)
    ranks = results.table("markers/ranks")
    assert (ranks["statistic"] > ranks["level_1"]).all()
