"""`[validate]` as a whole: its splits, its tables, its leak traps and its refusals."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

from benchmarks import coverage
from panelforge.core.errors import InputError
from panelforge.methods import diagnostics
from panelforge.methods.classifiers import registry
from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.choice import stability
from panelforge.methods.outcomes.classes import Classes
from panelforge.methods.outcomes.estimate import HeldOut
from panelforge.methods.outcomes.predictions import Calls
from panelforge.methods.resampling import splits
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream
from panelforge.tasks import analysis
from panelforge.tasks.job import Job
from panelforge.tasks.locked.model import Scoring
from panelforge.tasks.spec import JobSpec
from tests import twins
from tests.studies import compute, locked_model, make_study, planted, real_study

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


def validate(study, preprocess=None, **table):
    table.setdefault("signature_permutations", 0)
    return compute(study, preprocess=preprocess or {}, validate=table)


def independent_estimate(labels, calls, tested=None, **outcome):
    samples = Samples.of(Classes(sorted(set(map(str, labels))), np.array(labels), **outcome))
    held = HeldOut.of(np.ones((1, len(labels)), dtype=bool) if tested is None else tested)
    sums, _ = samples.outcome.accumulate(held, calls)
    return samples.outcome.estimate(samples.design, sums, "holdout")


@given(seed=st.integers(0, 10_000), classes=st.integers(2, 4), folds=st.integers(2, 6))
def test_splits_keep_groups_whole_and_no_side_empty(seed, classes, folds):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(12), rng.integers(1, 6, size=12))
    design = Design.of(groups % classes, groups)
    assigned = splits.kfold(design, folds, Stream(seed), range(3))
    trains = splits.monte_carlo(design, max(len(design) // 2, classes), Stream(seed), range(3))
    for fold, train in zip(assigned, trains, strict=True):
        assert set(fold) == set(range(folds))
        assert len(set(zip(groups, fold, train, strict=True))) == 12
        assert set(design.labels[train]) == set(design.labels[~train]) == set(range(classes))
    assert (splits.kfold(design, folds, Stream(seed), range(2, 3)) == assigned[2]).all()


def test_splits_are_stratified():
    design = Design.of([0] * 30 + [1] * 10)
    for fold in splits.kfold(design, 5, Stream(0), range(4)):
        assert (design.classes_by(fold) == [6, 2]).all()
    for balanced, counts in ((False, [12, 4]), (True, [8, 8])):
        for train in splits.monte_carlo(design, 16, Stream(0), range(4), balanced=balanced):
            assert list(np.bincount(design.labels[train])) == counts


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


def test_stability_runs_from_random_to_identical():
    drawn = Stream(0).orders(range(400), 100)[:, :10]
    assert stability(np.bincount(drawn.ravel()), 400, 100) == pytest.approx(0, abs=0.01)
    assert stability(np.full(10, 400), 400, 100) == 1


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


def test_trend_and_power():
    study = planted()
    stages = ["10" if label == "c01" else str(row % 4) for row, label in enumerate(study.labels)]
    study = replace(study, sample_columns={"stage": stages})
    summary = validate(study, trend="stage", power=[0.6, 0.9], pipelines=T5).summaries["validate"]
    assert summary["trend"]["levels"] == ["0", "2", "10"]
    assert max(summary["trend"]["cochran_armitage_p"], summary["trend"]["jonckheere_p"]) < 1e-3
    assert summary["power"]["c01"] == pytest.approx(stats.binom.sf(16, 20, 0.9))


@pytest.mark.parametrize("effect", [0.0, 0.65])
def test_intervals_cover_and_the_winner_is_not_flattered(effect):
    scheme = {"scheme": "kfold", "folds": 5, "repeats": 5}
    found = coverage.simulate(coverage.Scenario("", scheme, effect), studies=80, cohorts=40, seed=7)
    names = (*coverage.MEASURES["classes"], "difference", "headline")
    assert min(found[name] for name in names) >= 0.9
    assert found["bias_corrected"] < 0.02 < found["bias_uncorrected"]


def test_published_figures():
    table = {"train_sizes": [10, 40, 60], "repeats": 200, "pipelines": [{"sizes": [30]}]}
    breast = validate(real_study("vantveer_breast"), **table).table("validate/performance")
    assert list(breast["accuracy"]) == pytest.approx([0.59, 0.62, 0.63], abs=0.025)
    table = {"train_sizes": [144], "repeats": 30}
    pipelines = [{"selector": "all", "classifier": "svm_ova"}]
    for transform, expected in (("log2", 0.81), ("none", 0.71)):
        study, preprocess = real_study("gcm190_filtered"), {"transform": transform}
        summary = validate(study, preprocess, pipelines=pipelines, **table).summaries["validate"]
        assert summary["accuracy"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("nci60_61", [0.63, 0.68, 0.75, 0.77]), ("gcm190_filtered", [0.52, 0.78, 0.81, 0.78])],
)
def test_published_panels(name, expected):
    forty = {"classifier": "svm_ap", "sizes": [40], "per_classifier": False}
    pipelines = [forty | {"selector": selector} for selector in ("f", "s2n", "rfe")]
    pipelines.append({"classifier": "svm_ap", "selector": "all"})
    results = validate(real_study(name), {"top_variance": 1000}, repeats=4, pipelines=pipelines)
    accuracies = results.table("validate/performance")["accuracy"]
    assert list(accuracies) == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"train_sizes": [40]}, "from 2 to 38"),
        ({"folds": 41}, "at least 41 samples"),
        ({"scheme": "loo", "folds": 3}, "folds is for kfold"),
        ({"scheme": "batch"}, "two batches"),
        ({"scheme": "holdout"}, "needs one test set"),
        ({"holdout": "sets"}, "Did you mean 'set'"),
        ({"holdout": "set"}, "holdout_values"),
        ({"holdout": "set", "holdout_values": ["a"]}, "train on two classes"),
        ({"repeats": 10**6, "pipelines": [{"sizes": list(range(1, 99))}]}, "the limit is"),
        ({"pipelines": [{"sizes": [201]}]}, "from 200 features"),
        ({"pipelines": [{"selector": "all", "sizes": [3]}]}, "takes no sizes"),
        ({"pipelines": [{"features": ["g1", "TP53"]}]}, "lacks.*TP53"),
        ({"pipelines": [{"name": "../x"}]}, "cannot name a file"),
        ({"pipelines": [{"name": "A"}, {"name": "a"}]}, "more than one pipeline"),
        ({"pipelines": [{"classifier": "cox"}]}, "cannot predict classes"),
        ({"pipelines": [{"classifier": "lasso"}]}, "goes with selector"),
        ({"pipelines": [{"selector": "laso"}]}, "Did you mean 'lasso'"),
        (
            {"pipelines": [{"sizes": ["few"]}]},
            r"^validate.pipelines\[1\].sizes\[1\]: give a whole number, not 'few'$",
        ),
        ({"horizon": 5}, "for a time to an event"),
        ({"specificity": 0.9, "sensitivity": 0.9}, "give one"),
        ({"pipelines": [{"k": 5}]}, "k would have no effect"),
        ({"pipelines": [{"classifier": "os:system"}]}, "unknown classifier"),
        ({"pipelines": [{"classifier": "svm_ava"}]}, "Did you mean 'svm_"),
        ({"pipelines": [{"classifier": "SVC", "parameters": {"C": -1}}]}, "'C' parameter"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(InputError, match=message):
        validate(planted(sample_columns={"set": ["a", "b"] * 20}), **table)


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
