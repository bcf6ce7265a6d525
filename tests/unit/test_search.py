from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.svm import SVC

from panelforge.core.errors import InputError
from panelforge.methods.enrichment import enrichment_p
from panelforge.methods.selectors.genetic import Genetic
from panelforge.tasks.job import Job
from panelforge.tasks.locked.model import Scoring
from panelforge.tasks.search import planning
from panelforge.tasks.spec import JobSpec
from tests.studies import compute, locked_model, make_study, planted, real_study

SMALL = {
    "size": 6,
    "population": 12,
    "generations": 60,
    "islands": 2,
    "runs": 2,
    "subtypes": False,
    "subsamples": 0,
}


def search(study, seed=1, preprocess=None, **settings):
    return compute(study, seed=seed, preprocess=preprocess or {}, search=SMALL | settings)


def summary(results):
    return results.summaries["search"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"preset": "liu"},
        {"classifier": "dlda"},
        {"classifier": "mlhd", "fitness": "accuracy"},
        {"classifier": "knn", "k": 5},
        {"kernel": "rbf"},
        {"kernel": "poly", "degree": 2, "final": "consensus"},
    ],
    ids=str,
)
def test_planted_markers_are_found_and_generalise(settings):
    study = planted(samples=60, classes=3, markers=2, effect=3)
    found = summary(search(study, generations=400, **settings))
    assert found["accuracy"] > 0.8
    assert len({int(name[1:]) // 2 for name in found["panel"]} & {0, 1, 2}) >= 2
    assert found["headline"][0].startswith("Held-out accuracy")


def test_the_search_score_is_plain_leave_one_out_whatever_the_fitness():
    study = planted(classes=3, effect=0.8)
    frame = pd.DataFrame(study.values, columns=study.features)
    frame = (frame - frame.mean()) / frame.std()
    results = search(study, outer_folds=0, classifier="svm_ap")
    assert summary(results)["accuracy"] is None
    for _, run in results.table("search/panels").groupby("run"):
        svm, x = SVC(kernel="linear", tol=1e-6), frame[run["feature"]]
        expected = cross_val_score(svm, x, study.labels, cv=LeaveOneOut()).mean()
        assert list(run["search_score"]) == pytest.approx([expected] * 6)


@pytest.mark.parametrize("preset", [None, "liu"])
def test_noise_earns_a_high_search_score_and_a_chance_accuracy(preset):
    found = [
        summary(search(planted(effect=0, seed=seed), preset=preset, generations=200))
        for seed in range(10)
    ]
    assert np.mean([each["search_score"] for each in found]) > 0.8
    assert np.mean([each["accuracy"] for each in found]) == pytest.approx(0.5, abs=0.08)
    assert sum("not clearly above chance" in str(each["warnings"]) for each in found) >= 9


def test_shuffled_nci60_is_at_chance():
    study = real_study("nci60_61")
    shuffled = replace(study, labels=list(np.random.default_rng(0).permutation(study.labels)))
    results = search(shuffled, preprocess={"top_variance": 1000}, size=40, outer_repeats=2)
    assert summary(results)["accuracy"] < 0.25 < summary(results)["search_score"]


def test_repeated_samples_of_a_patient_do_not_leak():
    accuracies = []
    for seed in range(6):
        patients = planted(samples=20, effect=0, seed=seed)
        noise = np.random.default_rng(seed).normal(scale=0.1, size=(60, 200))
        values, labels = (
            np.repeat(patients.values, 3, axis=0) + noise,
            np.repeat(patients.labels, 3),
        )
        groups = [f"p{row // 3}" for row in range(60)]
        accuracies.append(summary(search(make_study(values, labels, groups=groups)))["accuracy"])
    assert np.mean(accuracies) < 0.65
    assert summary(search(make_study(values, labels)))["accuracy"] > 0.85


def test_a_held_out_sample_never_changes_the_calls_of_its_fold():
    study = planted(effect=0.7)
    values = study.values.copy()
    values[0] = 30 * values[0]
    before, after = (
        search(version, preprocess={"top_variance": 50}).table("search/predictions")
        for version in (study, replace(study, values=values))
    )
    same_fold = before["split"] == before.loc[before["sample"] == "s0", "split"].item()
    others = same_fold & (before["sample"] != "s0")
    pd.testing.assert_frame_equal(before[others], after[others])
    assert not before[~same_fold].equals(after[~same_fold])


def test_sizing_shards_never_changes_a_result(monkeypatch):
    settings = {"min_size": 4, "islands": 3, "runs": 18, "generations": 24, "permutations": 1}
    settings |= {"outer_folds": 2, "migration_interval": 8}
    study, outputs, plans = planted(effect=0.7), [], set()
    settings |= {"calibrate": False, "subsamples": 2}
    for candidate, shortest in ((1e-6, 2), (0.001, 2), (0.25, 1e9), (0.25, 2)):
        monkeypatch.setattr(Genetic, "candidate_seconds", lambda *given, each=candidate: each)
        monkeypatch.setattr(planning, "SHORTEST_SHARD", shortest)
        job = Job.resolve(JobSpec.parse({"search": SMALL | settings}), study)
        plans.add(tuple(shard.key for shard in job.plan()))
        results = search(study, **settings)
        tables = {name: results.table(name).to_csv() for name in results.table_names}
        outputs.append((tables, results.documents))
    assert len(plans) == 4
    assert all(output == outputs[0] for output in outputs)


def test_a_range_of_sizes_gives_accuracy_by_size_and_prefers_small_panels():
    study = planted(samples=80, classes=4, markers=1, effect=6)
    results = search(study, min_size=1, size=8, generations=300)
    accuracy = results.table("search/sizes").set_index("size")["accuracy"]
    assert list(accuracy.index) == list(range(1, 9))
    assert accuracy[1] < 0.65 and accuracy[4] > 0.95  # noqa: PT018
    assert {"g0", "g1", "g2", "g3"} >= set(summary(results)["panel"][:4])
    assert len(summary(results)["panel"]) < 8


def test_permutations_give_a_p_value_and_the_score_of_noise():
    results = search(planted(), permutations=19, runs=1)
    null = results.table("search/permutations")
    assert summary(results)["p"] == 1 / 20
    assert null["accuracy"].mean() == pytest.approx(0.5, abs=0.08)
    assert summary(results)["shuffled_search_score"] == null["search_score"].mean() > 0.75


def test_runs_are_described_but_are_no_evidence():
    results = search(
        planted(markers=1, effect=4), runs=30, outer_folds=0, preset="liu", generations=300
    )
    panels = [set(run["feature"]) for _, run in results.table("search/panels").groupby("run")]
    shared = [len(a & b) for at, a in enumerate(panels) for b in panels[:at]]
    overlap, features = results.table("search/overlap"), results.table("search/features")
    assert list(overlap["count"]) == list(np.bincount(shared, minlength=7))
    assert set(features["feature"]) == set().union(*panels)
    assert set(features.nlargest(2, "count")["feature"]) == {"g0", "g1"}
    assert not {"p", "fdr", "expected"} & {*features, *overlap}
    assert results.table("search/frequency")["count"].sum() == 200
    assert "search/overlap" not in search(planted(), outer_folds=0).table_names


def test_reliable_features_have_a_valid_fdr_and_the_panel_has_stand_ins():
    study = planted(150, 2000, markers=5, effect=0.75, seed=11)
    study.values[:, 1999] = study.values[:, 0] + 0.3 * study.values[:, 1999]
    features = search(study, size=10, subsamples=50, outer_folds=0).table("search/features")
    found = set(features["feature"][features["fdr"] <= 0.1])
    true = {f"g{column}" for column in [*range(10), 1999]}
    assert len(found & true) > 5
    assert len(found - true) <= 2
    spare = features.set_index("feature").query("in_panel")["stand_ins"]
    assert dict(spare[spare != ""]) in ({"g0": "g1999"}, {"g1999": "g0"})
    noise = (
        search(planted(effect=0, seed=seed), subsamples=20, outer_folds=0) for seed in range(12)
    )
    assert sum((own.table("search/features")["fdr"] <= 0.05).any() for own in noise) <= 2


def test_two_true_features_give_a_panel_of_about_two():
    sizes = []
    for seed in range(4):
        study = planted(120, 500, markers=1, effect=2.0, seed=seed)
        results = compute(
            study, search={"min_size": 1, "size": 20, "subsamples": 0, "subtypes": False}
        )
        assert {"g0", "g1"} <= set(summary(results)["panel"])
        assert summary(results)["size"] == len(results.documents["search/model"]["features"])
        sizes.append(summary(results)["size"])
    assert np.median(sizes) <= 3


def test_a_model_with_no_scorer_is_never_judged_by_another():
    with pytest.raises(InputError, match="leave-one-out scorer, which nsc lacks"):
        search(planted(), classifier="nsc", fitness="accuracy")


def test_only_svms_have_a_limit_on_samples_and_rfe_may_be_given_a_cost():
    tall = planted(10_001, 12)
    job = Job.resolve(JobSpec.parse({"search": {"classifier": "dlda", "c": 0.1}}), tall)
    assert sum(shard.seconds for shard in job.plan()) < 60
    with pytest.raises(InputError, match="SVMs take at most"):
        Job.resolve(JobSpec.parse({"search": {"classifier": "svm_ap"}}), tall)


ANNOTATED = {
    "feature_columns": {"site": ["secreted; nucleus", "non-secreted", "Membrane", ""] * 50},
    "gene_sets": {"markers": list(range(10)), "rest": list(range(10, 200))},
    "citations": [100] * 10 + [1] * 190,
}


def test_annotation_describes_the_panel():
    results = search(planted(**ANNOTATED), outer_folds=0)
    top = results.table("search/enrichment").iloc[0]
    assert (top["chosen"], top["set"], top["count"]) == ("panel", "markers", 6)
    assert top["p"] == pytest.approx(
        stats.fisher_exact([[6, 0], [4, 190]], alternative="greater")[1]
    )
    assert summary(results)["median_citations"] == {"panel": 100, "candidates": 1}
    assert {"site", "citations"} <= set(results.table("search/features"))


@pytest.mark.parametrize(
    ("restriction", "allowed"),
    [
        ({"include": [f"g{n}" for n in range(20, 40)]}, range(20, 40)),
        ({"include_sets": ["rest"]}, range(10, 200)),
        ({"include_where": {"site": ["secreted", "membrane"]}}, range(0, 200, 2)),
    ],
)
def test_a_search_can_be_restricted(restriction, allowed):
    results = search(planted(**ANNOTATED), **restriction)
    assert summary(results)["candidates"] == len(allowed)
    assert {int(name[1:]) for name in results.table("search/features")["feature"]} <= set(allowed)


def test_enrichment_equals_scipy():
    random = np.random.default_rng(0)
    sizes = random.integers(1, 900, 200)
    hits = random.hypergeometric(sizes, 1000 - sizes, 40)
    p = enrichment_p(1000, sizes, 40, hits)
    assert p == pytest.approx(stats.hypergeom.sf(hits - 1, 1000, sizes, 40))


def test_planted_subtypes_are_recovered():
    study = planted(samples=80, markers=0)
    labels, values = np.arange(80) % 2, study.values.copy()
    subtype = np.arange(80) // 2 % 2
    values[(labels == 1) & (subtype == 0), :10] += 4
    values[(labels == 1) & (subtype == 1), 10:20] += 4
    results = search(replace(study, values=values), size=20, subtypes=True, outer_folds=0)
    assert list(summary(results)["subtypes"]) == ["c01"]
    assert "batches" not in str(summary(results)["warnings"])
    batched = replace(study, values=values, batches=[str(code) for code in subtype])
    warned = search(batched, size=20, subtypes=True, outer_folds=0)
    assert "subtypes of c01 follow the batches" in str(summary(warned)["warnings"])
    table = results.table("search/subtypes").query("`class` == 'c01'")
    truth = subtype[table["sample"].str[1:].astype(int)]
    assert sorted(pd.crosstab(truth, table["subtype"].to_numpy()).to_numpy().ravel()) == [
        0,
        0,
        20,
        20,
    ]


def test_the_locked_model_scores_a_second_cohort():
    second = planted(seed=1, samples=30)
    second = replace(second, samples=[f"new{row}" for row in range(30)])
    results = search(planted(cohorts={"new": second}))
    calls = locked_model(results, "search/model").score(second, Scoring()).table()
    assert list(results.table("search/holdout")["predicted"]) == list(calls["predicted"])
    assert (
        summary(results)["holdout"]["accuracy"]
        == (calls["predicted"] == calls["label"]).mean()
        > 0.9
    )


def test_the_methods_say_that_the_search_is_shuffled_even_beside_a_test_cohort():
    results = search(planted(cohorts={"new": planted(20, seed=5)}), permutations=1)
    assert "All of it was repeated on outcomes shuffled" in summary(results)["methods"]


@pytest.mark.parametrize("classifier", ["svm_ap", "dlda", "mlhd", "knn", "cluster_map"])
def test_gaps_constants_and_a_class_of_two_are_handled(classifier):
    study = planted(samples=30, features=12, effect=3)
    values, labels = study.values.copy(), ["rare", "rare", *study.labels[2:]]
    values[:, 10], values[:, 11], values[::4, 3] = 7, np.nan, np.nan
    results = search(make_study(values, labels), classifier=classifier, size=12, min_size=3)
    assert len(results.table("search/predictions")) == 30
    # The two large classes are far apart, and the map sees only a sample's shape.
    calls = results.table("search/predictions").query("label != 'rare'")
    right = calls["label"].astype(str) == calls["predicted"].astype(str)
    assert right.mean() > (0.4 if classifier == "cluster_map" else 0.7)
    assert np.isfinite(calls.filter(like="probability")).all(axis=None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 201}, "only 200"),
        ({"min_size": 7}, "more than search.size"),
        ({"outer_folds": 1}, "2 or more"),
        ({"outer_folds": 41}, "fewer folds"),
        ({"k": 5}, "no effect"),
        ({"generation": 5}, "Did you mean 'generations'"),
        ({"include": ["TP53"]}, "No feature meets"),
        ({"include": "absent.txt"}, "absent.txt"),
        ({"include_where": {"site": "secretd"}}, "Did you mean 'secreted'"),
        ({"subgroup": "stage"}, "no column 'stage'"),
    ],
)
def test_what_could_not_run_is_refused_before_any_work(settings, message):
    with pytest.raises(InputError, match=message):
        Job.resolve(JobSpec.parse({"search": SMALL | settings}), planted(**ANNOTATED))


@pytest.mark.parametrize(
    ("samples", "table", "population"),
    [
        (60, {}, 40),
        (1000, {}, 8),
        (1000, {"generations": 500}, 40),
        (1000, {"population": 30}, 30),
        (1000, {"migrants": 12}, 12),
    ],
)
def test_a_short_search_of_many_samples_has_few_founders(samples, table, population):
    job = Job.resolve(
        JobSpec.parse({"search": table | {"fitness": "accuracy"}}), planted(samples, 100)
    )
    assert job.spec.analyses["search"].population == population
