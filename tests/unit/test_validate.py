"""`[validate]` as a whole: its schemes, its tables and its leak traps."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

from panelforge.methods.classifiers import registry
from panelforge.tasks import analysis
from panelforge.tasks.job import Job
from panelforge.tasks.locked.model import Scoring
from panelforge.tasks.spec import JobSpec
from tests import twins
from tests.studies import compute, locked_model, make_study, planted, validate

CLASSIFIERS = [name for name in registry.BUILT_IN if name not in ("lasso", "cox", "linear")]
EVERY_PIPELINE = [
    *({"selector": "t", "sizes": [5], "classifier": name} for name in CLASSIFIERS),
    *({"selector": name, "sizes": [5]} for name in ("f", "s2n", "rfe", "ga", "lasso", "shift")),
    {"selector": "lasso", "inner_folds": 3},
    {"selector": "rfe", "sizes": [5], "classifier": "svm_ova"},
    {"selector": "s2n", "sizes": [5], "classifier": "knn", "per_classifier": True},
    {"selector": "t", "sizes": [5], "classifier": "svm_ap", "kernel": "rbf"},
    {"selector": "t", "sizes": [5], "classifier": "GaussianNB"},
    {"selector": "all", "classifier": "nsc"},
    {"selector": "all", "classifier": "knn"},
    {"features": ["g1", "g3", "g2"]},
]
T5 = [{"sizes": [5]}]


@pytest.mark.parametrize(
    "preprocess", [{}, {"top_variance": 60}, {"top_variance": 60, "min_range": 0}]
)
def test_monte_carlo_equals_scikit_learn_split_for_split(preprocess):
    study = planted(features=201, effect=0.8)
    study.values[:, -1] = 0.0
    x, y = study.values, np.array(study.labels)
    results = validate(study, preprocess, train_sizes=[10, 20], repeats=6, pipelines=T5)
    predictions, chosen = results.table("validate/predictions"), []
    assert list(predictions["split"].unique()) == list(range(12))
    for (size, _), calls in predictions.groupby(["train_size", "split"]):
        test = np.isin(study.samples, calls["sample"])
        assert (~test).sum() == size
        varied = twins.TopVariance(preprocess.get("top_variance", 200))
        peer = make_pipeline(varied, SelectKBest(k=5), twins.Dlda()).fit(x[~test, :-1], y[~test])
        assert list(peer.predict(x[test, :-1])) == list(calls["predicted"])
        chosen += [(size, f"g{column}") for column in varied.columns_[peer[1].get_support()]]
    selection = results.table("validate/selection")
    counts = zip(selection["train_size"], selection["feature"], selection["count"], strict=True)
    assert {(size, name): n for size, name, n in counts} == dict(pd.Series(chosen).value_counts())
    right = predictions["label"].astype(str) == predictions["predicted"].astype(str)
    pooled = right.groupby(predictions["train_size"]).mean()
    assert list(results.table("validate/performance")["accuracy"]) == pytest.approx(list(pooled))
    assert results.summaries["validate"]["constant_features"] == 1


@pytest.mark.parametrize("copies", [1, 3])
def test_every_pipeline_scores_at_chance_on_noise(copies):
    """Selecting first, or parting a patient's samples, would score above 0.8 here."""
    accuracies = []
    for seed in range(3):
        rng, patients = np.random.default_rng(seed), np.repeat(np.arange(40), copies)
        values = rng.normal(size=(40, 600))[patients] + 0.1 * rng.normal(size=(40 * copies, 600))
        study = make_study(values, patients % 2, groups=[str(number) for number in patients])
        results = validate(study, folds=3, repeats=1, pipelines=EVERY_PIPELINE)
        accuracies.append(results.table("validate/performance")["accuracy"])
    assert np.mean(accuracies, axis=0).max() < 0.65


@pytest.mark.parametrize(
    "preprocess", [{}, {"top_variance": 30, "impute": "median", "min_fold": 9}]
)
def test_held_out_samples_never_change_a_model(preprocess):
    base = planted(45, 60, classes=3, sample_columns={"set": ["train"] * 33 + ["test"] * 12})
    values = np.exp2(base.values + 8) - 50
    values[np.random.default_rng(0).random(values.shape) < 0.03] = np.nan
    other = values.copy()
    other[34:] = np.random.default_rng(1).random((11, 60)) ** 8 * 1e5
    first, second = (
        validate(
            replace(base, values=cells, labels=labels),
            {"transform": "log2", **preprocess},
            holdout="set",
            adjust="none",
            repeats=1,
            pipelines=EVERY_PIPELINE,
        )
        for cells, labels in ((values, base.labels), (other, base.labels[:34] + base.labels[:11]))
    )
    models = [name for name in first.documents if "/model" in name]
    assert len(models) == 2 * (len(EVERY_PIPELINE) + 1)
    for name in models:
        assert json.dumps(first.documents[name]) == json.dumps(second.documents[name])
    one, two = (r.table("validate/predictions").query("sample == 's33'") for r in (first, second))
    assert list(one["confidence"]) == list(two["confidence"])


@pytest.mark.parametrize("calibrate", [False, True])
def test_results_do_not_depend_on_the_shards(monkeypatch, calibrate):
    pipelines = [{"sizes": [2, 5]}, {"classifier": "nsc"}]
    pipelines += [{"selector": "all", "classifier": name} for name in ("dlda", "svm_ova")]
    table = {
        "train_sizes": [10, 20],
        "repeats": 9,
        "permutations": 3,
        "pipelines": pipelines,
        "calibrate": calibrate,
    }
    whole = validate(planted(effect=0.7), **table)
    monkeypatch.setattr(analysis, "SHORTEST_SHARD", 0.001)
    monkeypatch.setattr(analysis, "LONGEST_SHARD", 0.001)
    cut = validate(planted(effect=0.7), **table)
    job = Job.resolve(JobSpec.parse({"validate": table}), planted(effect=0.7))
    assert sum(shard.step == "validate.fit" for shard in job.plan()) > 50
    assert cut.documents == whole.documents
    for name in whole.table_names:
        pd.testing.assert_frame_equal(cut.table(name), whole.table(name))


def test_leaving_out_groups_and_batches():
    groups, batches = [str(row // 2) for row in range(24)], [str(row // 8) for row in range(24)]
    study = planted(24, groups=groups, batches=batches)
    for scheme, units in (("loo", groups), ("batch", batches)):
        predictions = validate(study, scheme=scheme, pipelines=T5).table("validate/predictions")
        unit_of = dict(zip(study.samples, units, strict=True))
        assert sorted(predictions["sample"]) == sorted(study.samples)
        pairs = set(zip(predictions["split"], predictions["sample"].map(unit_of), strict=True))
        assert len(pairs) == len(set(units))


def test_a_class_absent_from_a_fold_is_counted_and_never_called():
    study = planted(30, classes=3)
    groups = ["one" if label == "c02" else str(row) for row, label in enumerate(study.labels)]
    results = validate(replace(study, groups=groups), repeats=2, pipelines=EVERY_PIPELINE)
    assert results.summaries["validate"]["absent_classes"] == {"c02": 2}
    assert "c02" not in set(results.table("validate/predictions").query("label == 'c02'").predicted)


def test_a_second_cohort_is_tested_but_never_learnt():
    second = planted(31, seed=5)
    second = replace(second, labels=[*second.labels[:30], "other"])
    results = validate(planted(cohorts={"cohort 1": second}), pipelines=T5, permutations=19)
    summary = results.summaries["validate"]
    assert len(results.table("validate/predictions")) == 30
    assert sum(results.documents["validate/models/t-dlda"]["training"]["samples"].values()) == 40
    exact = stats.binomtest(round(30 * summary["accuracy"]), 30).proportion_ci()
    assert (summary["accuracy_low"], summary["accuracy_high"]) == pytest.approx(exact)
    assert summary["chance"]["p"] == 1 / 20
    assert any("no training class" in warning for warning in summary["warnings"])


def test_the_permutation_test_counts_the_best_of_each_shuffling():
    results = validate(planted(effect=0), repeats=1, permutations=30, pipelines=[{"sizes": [2, 9]}])
    null = results.table("validate/permutations")["auc"]
    best = results.table("validate/performance")["auc"].max() - 1e-12
    assert results.summaries["validate"]["chance"]["p"] == ((null >= best).sum() + 1) / 31
    assert 0.45 < null.mean() < 0.62


def test_comparison_and_signature():
    study = planted(effect=1.0)
    pipelines = [{"name": "ours", "sizes": [5]}, {"name": "theirs", "features": ["g0", "g50"]}]
    results = compute(
        study,
        markers={"permutations": 1000, "statistic": "t"},
        validate={"train_sizes": [20], "repeats": 30, "pipelines": pipelines},
    )
    by_split = results.table("validate/splits").pivot_table("accuracy", "split", "pipeline")
    gaps, row = by_split["ours"] - by_split["theirs"], results.table("validate/comparison").iloc[0]
    assert (row.wins, row.ties, row.losses) == (
        (gaps > 0).sum(),
        (gaps == 0).sum(),
        (gaps < 0).sum(),
    )
    assert row.difference_low < row.difference == pytest.approx(gaps.mean())
    signature = results.table("validate/signature")
    markers = results.table("markers/markers").set_index("feature").loc[signature["feature"]]
    for column in ("statistic", "p_maxt"):
        assert list(signature[column]) == pytest.approx(list(markers[column]))
    assert results.table("validate/stability").set_index("pipeline")["in_100"]["theirs"] == 2


def test_a_lasso_that_chooses_its_own_size_is_listed_at_its_mean_size():
    pipelines = [{"selector": "lasso", "inner_folds": 3}, *T5]
    results = validate(planted(), train_sizes=[20, 30], repeats=4, pipelines=pipelines)
    mean = results.table("validate/stability").query("train_size == 30")["mean_size"].iloc[0]
    assert round(mean) < 30
    assert list(results.table("validate/performance")["size"]) == [round(mean)] * 2 + [5] * 2
    assert [own["size"] for own in results.summaries["validate"]["pipelines"]] == [round(mean), 5]


def test_trend_and_power():
    study = planted()
    stages = ["10" if label == "c01" else str(row % 4) for row, label in enumerate(study.labels)]
    study = replace(study, sample_columns={"stage": stages})
    summary = validate(study, trend="stage", power=[0.6, 0.9], pipelines=T5).summaries["validate"]
    assert summary["trend"]["levels"] == ["0", "2", "10"]
    assert max(summary["trend"]["cochran_armitage_p"], summary["trend"]["jonckheere_p"]) < 1e-3
    assert summary["power"]["c01"] == pytest.approx(stats.binom.sf(16, 20, 0.9))


def test_a_plug_in_classifier_is_found_by_its_entry_point(tmp_path, monkeypatch):
    metadata = tmp_path / "extra-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[panelforge.classifiers]\ntwin = tests.twins:Dlda\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry._plug_ins.cache_clear()
    pipelines = [{"sizes": [5], "classifier": name} for name in ("twin", "dlda")]
    results = validate(planted(effect=0.7), repeats=2, pipelines=pipelines)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 2\n")
    upgraded = validate(planted(effect=0.7), repeats=2, pipelines=pipelines)
    registry._plug_ins.cache_clear()
    assert upgraded.job != results.job
    assert results.table("validate/comparison")["ties"].item() == 10


@pytest.mark.parametrize(
    "table", [{"repeats": 1}, {"scheme": "loo"}, {"train_sizes": [2], "repeats": 2}]
)
@pytest.mark.parametrize("kind", ["constant", "gappy", "separated"])
def test_degenerate_studies_give_finite_results(kind, table):
    values = np.full((5, 6), 3.0)
    if kind == "gappy":
        values += np.random.default_rng(0).normal(size=values.shape)
        values[:, 1] = values[1:, 2] = values[0, 5:] = np.nan
    elif kind == "separated":
        values[::2, :3] = 4.0
    study = make_study(values, [0, 1, 0, 1, 0])
    ours = [item for item in EVERY_PIPELINE if item.get("classifier", "dlda") in registry.BUILT_IN]
    results = compute(study, validate={"pipelines": ours, "permutations": 1, **table})
    json.dumps(results.documents, allow_nan=False)
    assert np.isfinite(results.table("validate/predictions")["confidence"]).all()
    for row in results.summaries["validate"]["pipelines"]:
        model = locked_model(results, row["model"].removesuffix(".json"))
        assert len(model.score(study, Scoring()).table()) == 5


def test_the_signatures_test_is_the_same_in_many_shards(monkeypatch):
    study = planted(60, classes=3, effect=1.2)
    table = {"repeats": 1, "pipelines": [{"sizes": [30]}], "signature_permutations": 10_000}
    whole = validate(study, **table).table("validate/signature")
    monkeypatch.setattr("panelforge.tasks.validate.signatures.LONGEST_SHARD", 0.0)
    job = Job.resolve(JobSpec.parse({"validate": table}), study)
    assert sum(shard.step == "validate.significance" for shard in job.plan()) > 16
    assert 0 < whole["p_maxt"].min() < 0.05 < whole["p_maxt"].max()
    pd.testing.assert_frame_equal(validate(study, **table).table("validate/signature"), whole)
