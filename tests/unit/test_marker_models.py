"""Moderated statistics, Cox scores and counts beside R, a plain twin and simulations."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from panelforge.core.errors import InputError
from panelforge.methods.markers import max_t
from panelforge.methods.markers.linear import LinearTests, Shuffling
from panelforge.methods.markers.observations import Observations, Orders
from panelforge.methods.markers.regression import Regression, independent_terms
from panelforge.methods.preprocess import counts
from panelforge.methods.streams import Stream
from panelforge.tasks import analysis
from panelforge.tasks.markers.summary import Heatmap, MarkersSummary, NullCurve, Volcano
from tests.marker_twins import plain_freedman_lane, plain_test
from tests.studies import ROOT, compute, make_study, planted, real_study

R = json.loads((ROOT / "tests" / "references" / "marker_models.json").read_text())
AS_GIVEN = {"transform": "none"}
PROTEINS = {"transform": "none", "impute": "low"}


def matrix(name):
    return np.reshape(R[name], (24, -1)).astype(float)


def text(cells):
    return [str(cell) for cell in cells]


def markers(study, preprocess=AS_GIVEN, **options):
    """The table in the study's order of features."""
    table = compute(study, preprocess=preprocess, markers=options).table("markers/markers")
    return table.iloc[table["feature"].str[1:].astype(int).argsort()].reset_index(drop=True)


AGE, STAGE = {"age": text(R["age"])}, {"stage": R["stage"]}
BATCHES, TIME = {"batches": text(R["batch"])}, {"times": R["time"], "events": R["event"]}
MODELS = {
    "plain": {"labels": R["two"]},
    "covariates": {"labels": R["two"], "covariates": AGE | STAGE, **BATCHES},
    "pairs": {"labels": R["two"], "groups": text(R["pair"])},
    "three": {"labels": R["three"]},
    "three_batches": {"labels": R["three"], **BATCHES},
    "three_covariates": {"labels": R["three"], "covariates": AGE, **BATCHES},
    "value": {"responses": R["value"], "covariates": AGE, **BATCHES},
    "time": TIME,
    "time_covariates": {"covariates": AGE | STAGE, **TIME, **BATCHES},
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("data", ["full", "gaps"])
def test_statistics_and_effects_equal_limmas_and_survivals(data, model):
    table = markers(make_study(matrix(data), **MODELS[model]), permutations=10)
    prefix = f"{data}.{model}."
    expected = {key.removeprefix(prefix): R[key] for key in R if key.startswith(prefix)}
    assert "statistic" in expected
    for column, values in expected.items():
        assert table[column].to_numpy() == pytest.approx(values, rel=1e-5, abs=1e-8), column


def test_counts_are_filtered_normalised_and_tested_as_by_edger_and_limma():
    reads, kept = matrix("reads"), np.array(R["expressed"], dtype=bool)
    assert np.array_equal(counts.expressed(reads, 12), kept)
    assert counts.normalization_factors(reads[:, kept]) == pytest.approx(R["factors"])
    table = markers(make_study(reads, R["two"]), {"transform": "tmm"}, permutations=10)
    assert list(table["feature"]) == [f"g{column}" for column in np.flatnonzero(kept)]
    for column in ("statistic", "effect"):
        assert table[column].to_numpy() == pytest.approx(R[f"counts.{column}"])


@given(seed=st.integers(0, 1000), features=st.integers(1, 60), depth=st.sampled_from([1, 5, 500]))
def test_tmm_equals_its_definition_with_ties_and_gaps(seed, features, depth):
    reference, sample = np.random.default_rng(seed).poisson(depth, (2, features)) * 1.0
    sample[::7] = np.nan
    shared, totals = (sample > 0) & (reference > 0), (np.nansum(sample), reference.sum())
    own, other = sample[shared] / totals[0], reference[shared] / totals[1]
    ratios, kept = np.log2(own / other), np.ones(len(own), dtype=bool)
    for values, share in ((ratios, 0.3), (np.log2(own) + np.log2(other), 0.05)):
        cut, ranks = int(len(own) * share), stats.rankdata(values)
        kept &= (ranks >= cut + 1) & (ranks <= len(own) - cut)
    variances = (1 - own) / sample[shared] + (1 - other) / reference[shared]
    kept &= variances > 1e-12
    expected = 2 ** np.average(ratios[kept], weights=1 / variances[kept]) if kept.any() else 1
    assert counts.tmm_factors(sample[None], reference) == pytest.approx([expected])


def test_a_small_study_takes_its_fdr_from_limmas_distribution_and_leads_with_it():
    table = markers(make_study(matrix("full")[:8], R["two"][:8]))
    assert table["fdr"].to_numpy() == pytest.approx(R["small.fdr"])
    summary = compute(planted(6, 500, effect=8), markers={}).summaries["markers"]
    assert summary["significant_maxt"] == 0
    assert 10 <= summary["significant_fdr"] <= 12
    assert "false discovery rate of 5%. There are too few labellings" in summary["headline"][0]


def test_pasilla_gives_what_limma_trend_gives():
    summary = compute(real_study("pasilla_counts"), markers={}).summaries["markers"]
    assert (summary["features"], summary["significant_fdr"]) == (7919, 675)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([18, 33, 100]),
    classes=st.sampled_from([0, 2, 3]),
    batches=st.integers(1, 3),
    covariates=st.integers(0, 2),
)
def test_every_count_equals_freedman_and_lanes(seed, rows, classes, batches, covariates):
    random = np.random.default_rng(seed)
    codes = np.arange(rows) % (classes or rows)
    observations = Observations.of(codes, np.arange(rows), np.arange(rows) * batches // rows)
    codes, given_terms = codes[observations.firsts], random.normal(size=(rows, covariates))
    terms = independent_terms(observations, given_terms)
    if classes:
        regression = Regression.of_classes(observations, terms, codes, classes)
    else:
        regression = Regression.of(observations, terms, random.normal(size=rows))
    values = random.normal(size=(rows, 70)) * random.uniform(0.3, 3, 70) + 1e3
    shuffling = Shuffling(regression, joint=classes == 3)
    tests = LinearTests(shuffling, lambda features: values[:, features], 70)
    test = max_t.PermutationTest(tests, shuffling.shuffles, Stream(seed), 30, ranks=0)
    orders = shuffling.shuffles.sampled(Stream(seed), range(30))
    if shuffling.by_labels:
        orders = np.argsort(observations.strata * classes + orders, axis=1).argsort(axis=1)
    nuisance = np.hstack([np.eye(batches)[observations.strata], given_terms])
    scores = plain_freedman_lane(
        values[observations.firsts] - 1e3,
        nuisance,
        regression.outcome,
        [np.arange(rows), *orders],
        tests.prior.freedom,
        tests.prior.variances,
    )
    p, p_maxt, _ = plain_test(scores[:1], scores[1:, None])
    found = test.significance(test.count(range(30)))
    assert np.abs(test.squares[0]) == pytest.approx(scores[0], rel=1e-6, abs=1e-9)
    assert found.p == pytest.approx(p)
    assert found.p_maxt == pytest.approx(p_maxt)


def test_orders_are_each_listed_once_and_stay_in_their_strata():
    observations = Observations.of(np.arange(7), np.arange(7), np.array([0, 1, 0, 1, 1, 2, 0]))
    orders = Orders(observations)
    listed, drawn = orders.enumerated(range(36)), orders.sampled(Stream(1), range(500))
    assert orders.total == len(np.unique(listed, axis=0)) == 36
    assert np.array_equal(np.unique(drawn, axis=0), np.unique(listed, axis=0))
    assert (observations.strata[listed] == observations.strata).all()


def test_replicates_count_once():
    study = planted(10, 30)
    twice = np.repeat(study.values, 2, axis=0) + np.tile([[0.1], [-0.1]], (10, 30))
    doubled = make_study(twice, np.repeat(study.labels, 2), groups=text(np.arange(20) // 2))
    pd.testing.assert_frame_equal(markers(doubled), markers(study))


def null_study(seed, outcome, design, samples=40):
    """Skewed, correlated features that know the age, the batch or the patient, as the outcome
    does, but have nothing else to do with it.
    """
    random = np.random.default_rng(seed)
    rows = np.arange(samples)
    values = random.exponential(size=(samples, 40)) + 0.5 * random.normal(size=(samples, 1))
    drive, details = random.normal(size=samples), {}
    if design == "groups":
        values += 2 * random.normal(size=(samples, 40))[rows // 2]
        drive, details = drive[rows // 2], {"groups": text(rows // 2)}
    elif design == "gaps":
        values[random.random(values.shape) < random.random(40)] = np.nan
    else:
        cause = random.normal(size=samples) if design == "covariate" else rows % 2 * 1.5
        values += cause[:, None] * random.normal(size=40)
        drive += cause
        given_by = {"covariates": {"age": text(cause)}}
        details = given_by if design == "covariate" else {"batches": text(cause)}
    if outcome == "value":
        return make_study(values, responses=list(drive), **details)
    if outcome == "time":
        times = np.exp(-drive)
        return make_study(
            values, times=list(np.minimum(times, 2)), events=(times < 2).tolist(), **details
        )
    cuts = [0.75] if outcome == "two" else [0.2, 0.5]
    return make_study(values, np.digitize(drive, np.quantile(drive, cuts)), **details)


@pytest.mark.parametrize("design", ["covariate", "batches", "groups", "gaps"])
@pytest.mark.parametrize("outcome", ["two", "three", "value", "time"])
def test_p_max_t_and_fdr_hold_their_level(outcome, design):
    options, studies = {"permutations": 99, "ranks": 0}, 100 if design == "covariate" else 40
    tables = [
        compute(null_study(seed, outcome, design), seed=seed, preprocess=PROTEINS, markers=options)
        for seed in range(studies)
    ]
    tables = [results.table("markers/markers") for results in tables]
    for column in ("p_maxt", "fdr"):
        errors = sum(table[column].min() <= 0.2 for table in tables)
        assert errors <= stats.binom.ppf(0.999, studies, 0.2)
    assert 0.05 < np.mean([(table["p"] <= 0.1).mean() for table in tables]) < 0.14


def proteins(labels, seed=0):
    """Three markers among proteins whose noise differs."""
    random = np.random.default_rng(seed)
    values = 20 + random.normal(size=(len(labels), 30)) * random.uniform(0.15, 0.4, 30)
    values[:, :3] += np.outer(labels, [3.0, -2.4, 1.8])
    return values, random


@pytest.mark.parametrize(("impute", "direction"), [("low", "up"), ("high", "down")])
def test_seven_of_seven_against_none_of_five_is_a_marker(impute, direction):
    labels = np.arange(12) < 7
    values, _ = proteins(labels)
    values[~labels, 0] = np.nan
    table = markers(make_study(values, labels), {"transform": "none", "impute": impute})
    assert list(table.index[table["p_maxt"] <= 0.05]) == [0, 1, 2]
    found = table.loc[0, ["note", "direction", "detected_class", "detected_rest"]]
    assert list(found) == ["detection", direction, 1, 0]


@pytest.mark.parametrize(("cases", "samples"), [(7, 12), (6, 60)])
def test_seldom_seen_features_do_not_set_the_bar(cases, samples):
    labels = np.arange(samples) < cases
    values, random = proteins(labels)
    rare = 20 + random.normal(size=(samples, 400)) * random.lognormal(-2, 1.5, 400)
    rare[random.random(rare.shape).argsort(axis=0) >= random.integers(2, 6, 400)] = np.nan
    table = markers(make_study(np.hstack([values, rare]), labels), PROTEINS)
    assert list(table.index[table["p_maxt"] <= 0.05]) == [0, 1, 2]


def test_a_small_class_does_not_set_the_bar_and_f_names_the_class_that_stands_apart():
    labels = np.repeat([0, 1, 2], [20, 20, 2])
    values = np.random.default_rng(0).normal(size=(42, 1000))
    values[labels == 1, :10] -= 2.5
    table = markers(make_study(values, labels), permutations=500)
    assert list(table.index[table["p_maxt"] <= 0.05]) == list(range(10))
    assert set(zip(table["class"][:10], table["direction"], strict=False)) == {("1", "down")}
    assert table["effect"].to_numpy() == pytest.approx(table["mean_class"] - table["mean_rest"])


@pytest.mark.parametrize("outcome", ["two", "three", "value", "time"])
def test_neither_shards_nor_parts_of_the_features_change_anything(outcome, monkeypatch):
    gaps = null_study(1, outcome, "gaps").values
    study = null_study(1, outcome, "covariate")
    study = replace(study, values=np.where(np.isnan(gaps), np.nan, study.values))
    job = {"preprocess": PROTEINS, "markers": {"permutations": 1100}}
    whole = compute(study, **job)
    monkeypatch.setattr(analysis, "SHORTEST_SHARD", 0.0)
    monkeypatch.setattr(max_t, "_ROOM", 0)
    cut = compute(study, **job)
    assert cut.documents == whole.documents
    for name in whole.table_names:
        pd.testing.assert_frame_equal(cut.table(name), whole.table(name), check_exact=True)
    models = {"summary": MarkersSummary, "heatmap": Heatmap, "null": NullCurve, "volcano": Volcano}
    for name, document in whole.documents.items():
        models[name.split("/")[-1]].model_validate_json(json.dumps(document, allow_nan=False))


@pytest.mark.parametrize("model", MODELS)
def test_constant_and_empty_features_are_marked(model):
    values = matrix("full")
    values[:, 0], values[:, 1], values[1:, 2] = 3.3, np.nan, np.nan
    table = markers(make_study(values, **MODELS[model]), permutations=50)[:3]
    assert list(table["note"]) == ["constant", "too few values", "too few values"]
    assert (table[["p", "p_maxt", "fdr"]] == 1).all(axis=None)


def test_a_feature_that_orders_the_events_has_a_score_and_no_finite_hazard_ratio():
    values = np.column_stack([-np.arange(20.0), np.arange(20) % 3])
    table = markers(make_study(values, times=list(range(20)), events=[True] * 20))
    assert table["statistic"][0] > 4
    assert table["p_maxt"][0] < 0.001
    assert list(table["hazard_ratio"].isna()) == [True, False]


def test_symbols_and_annotation_follow_the_results_and_label_the_figures():
    symbols = ["ESR1", *[""] * 19]
    annotation = {"p": text(range(20)), "Description": [f"gene {n}" for n in range(20)]}
    study = planted(20, 20, markers=1, symbols=symbols, feature_columns=annotation)
    study.values[::2, 0] += 5
    results = compute(study, markers={"permutations": 200})
    table = results.table("markers/markers")
    assert list(table.columns[-4:]) == ["note", "symbol", "p_annotation", "Description"]
    assert list(table.iloc[0, -3:]) == ["ESR1", "0", "gene 0"]
    assert results.table("markers/ranks")["symbol"][0] == "ESR1"
    assert results.documents["markers/figures/volcano"]["labels"][:2] == ["ESR1", "g1"]
    assert "ESR1" in results.documents["markers/figures/heatmap"]["labels"]
    assert "ESR1 (g0), lower in c01" in results.summaries["markers"]["headline"][1]


def test_the_methods_name_what_was_done_and_nothing_else():
    study = make_study(matrix("reads"), **MODELS["covariates"])
    results = compute(study, preprocess={"transform": "tmm"}, markers={"permutations": 10})
    methods = results.summaries["markers"]["methods"]
    for phrase in ("Robinson and Oshlack", "Smyth", "age, stage and batch", "Freedman and Lane"):
        assert phrase in methods
    assert "Cox" not in methods


@pytest.mark.parametrize(
    ("details", "options", "message"),
    [
        (TIME, {"statistic": "t"}, "is for classes"),
        ({"labels": R["two"]}, {"statistic": "cox"}, "is for a time"),
        ({"times": R["time"], "events": [True] + [False] * 23}, {}, "at least 3 events"),
        ({"labels": R["two"], "covariates": {"arm": text(R["two"])}}, {}, "fixed by 'arm'"),
        ({"responses": R["pair"], "batches": text(R["pair"])}, {}, "fixed by the batches"),
    ],
)
def test_what_cannot_be_modelled_is_refused(details, options, message):
    with pytest.raises(InputError, match=message):
        compute(make_study(matrix("full"), **details), markers=options)
