"""With no settings: the right model, and figures that hold."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from panelforge.methods.outcomes.calibration import CallRule, OutOfFold
from panelforge.methods.outcomes.classes import Classes
from panelforge.tasks.locked.model import Scoring
from tests.studies import compute, locked_model, make_study, planted, read_shared

QUICK = {"signature_permutations": 0, "repeats": 2}


def screening(seed, cases=32, controls=265, effect=0.8, features=400):
    random = np.random.default_rng(seed)
    ill = np.arange(cases + controls) < cases
    values = random.normal(size=(len(ill), features))
    values[ill, :8] += effect
    return make_study(values, np.where(ill, "case", "control"), positive="case")


def validate(study, **table):
    return compute(study, validate=QUICK | table)


def test_a_rare_class_is_found_and_the_headline_cannot_be_gamed():
    summary = validate(screening(0)).summaries["validate"]
    assert summary["headline"][0].startswith("Held-out AUC")
    assert "balanced accuracy" in summary["headline"][0]
    assert summary["auc"] > 0.75
    assert summary["sensitivity"] > 0.5


def test_named_pipelines_are_chosen_by_auc_and_not_by_accuracy():
    pipelines = [{"classifier": "nsc", "threshold": 99}, {"sizes": [10]}]
    results = validate(screening(0), pipelines=pipelines)
    rows = results.table("validate/performance").set_index("pipeline")
    assert rows["accuracy"].idxmax() == "all-nsc"
    assert results.summaries["validate"]["pipeline"] == "t-dlda"
    assert results.documents["validate/model"] == results.documents["validate/models/t-dlda"]


def test_the_smallest_panel_that_is_about_as_good_is_recommended():
    results = validate(planted(200, 300, markers=1, effect=3.0))
    assert results.summaries["validate"]["size"] == 2
    assert sorted(results.documents["validate/model"]["features"]) == ["g0", "g1"]


def test_risks_are_calibrated_and_a_threshold_is_met_on_a_new_cohort():
    """Over several studies, since each learns its calibration from 32 cases."""
    new, slopes, excesses, specificities = screening(99, 320, 2650), [], [], []
    ill = np.array(new.labels) == "case"
    for seed in range(8):
        results = validate(screening(seed), specificity=0.95)
        calls = locked_model(results).score(new, Scoring()).table()
        odds = np.log(calls["probability"] / (1 - calls["probability"])).to_numpy()
        slopes.append(LogisticRegression(C=1e6).fit(odds[:, None], ill).coef_.item())
        excesses.append(calls["probability"].mean() - ill.mean())
        specificities.append((calls["predicted"][~ill] == "control").mean())
        assert results.summaries["validate"]["specificity"] == pytest.approx(0.95, abs=0.035)
    assert np.mean(slopes) == pytest.approx(1, abs=0.2)
    assert np.mean(excesses) == pytest.approx(0, abs=0.015)
    assert np.mean(specificities) == pytest.approx(0.95, abs=0.015)


def test_a_sensitivity_is_met_too():
    new = screening(99, 600, 600)
    calls = [
        locked_model(validate(screening(seed, 80, 80), sensitivity=0.9))
        .score(new, Scoring())
        .table()
        for seed in range(4)
    ]
    assert np.mean([own["predicted"][:600] == "case" for own in calls]) == pytest.approx(
        0.9, abs=0.04
    )


def test_risks_are_restated_for_another_prevalence_and_the_calls_stay():
    model, new = locked_model(validate(screening(1, 100, 100))), screening(2, 40, 1960)
    usual, rare = (model.score(new, Scoring(prevalence=p)).table() for p in (None, 0.02))
    assert rare["probability"].mean() == pytest.approx(0.02, abs=0.008)
    assert usual["probability"].mean() > 0.1
    assert list(rare["predicted"]) == list(usual["predicted"])


@pytest.mark.parametrize("classes", [2, 4])
def test_calibration_recovers_a_known_multinomial_model(classes):
    random, rows = np.random.default_rng(0), np.arange(20_000)
    scores, age = random.normal(size=(len(rows), classes)), random.normal(size=(len(rows), 1))
    logits = 0.7 * scores + np.linspace(0, 1, classes) * (1 + age)
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    held = OutOfFold(rows, 9 * scores[None], np.ones((1, len(rows))), 60 + 10 * age)
    fit = Classes(list("abcd")[:classes], labels).calibrate(held, CallRule())
    ours = fit.linear(0 * rows, held.scores[0], held.covariates)
    assert ours - ours[:, :1] == pytest.approx(logits - logits[:, :1], abs=0.25)


def test_a_held_out_sample_never_changes_the_probabilities_of_its_fold():
    study = planted(effect=0.7)
    values = study.values.copy()
    values[0] *= 30
    before, after = (
        validate(own, repeats=1).table("validate/predictions")
        for own in (study, replace(study, values=values))
    )
    fold = before["split"][before["sample"] == "s0"].iloc[0]
    others = (before["split"] == fold) & (before["sample"] != "s0")
    assert list(before["probability"][others]) == list(after["probability"][others])
    assert list(before["probability"][~others]) != list(after["probability"][~others])


@pytest.mark.parametrize("by_column", [False, True])
def test_a_test_cohort_chooses_nothing(by_column):
    first, second, models = planted(60, effect=0.8), planted(30, effect=0.8, seed=4), []
    for labels in (second.labels, second.labels[::-1]):
        if by_column:
            sheet = {"set": ["train"] * 60 + ["test"] * 30}
            study = make_study(
                np.vstack([first.values, second.values]),
                first.labels + labels,
                sample_columns=sheet,
            )
        else:
            study = replace(first, cohorts={"second": replace(second, labels=labels)})
        results = validate(study, **{"holdout": "set"} if by_column else {})
        models.append(results.documents["validate/model"])
        measures = (
            locked_model(results)
            .score(replace(second, labels=labels), Scoring())
            .estimate()
            .measures
        )
        assert results.summaries["validate"]["auc"] == measures["auc"].value
    assert models[0] == models[1]


def test_the_tested_model_is_the_locked_one_when_a_class_is_only_in_the_test_set():
    study = planted(60, classes=3, effect=1.0)
    marks = [
        "test" if label == "c02" or row > 44 else "train" for row, label in enumerate(study.labels)
    ]
    study, pipelines = (
        replace(study, sample_columns={"set": marks}),
        [{"selector": "t", "sizes": [10]}],
    )
    plain, filtered = (
        compute(study, preprocess=own, validate=QUICK | {"holdout": "set", "pipelines": pipelines})
        for own in ({}, {"min_range": 0})
    )
    assert plain.summaries["validate"]["accuracy"] == filtered.summaries["validate"]["accuracy"]
    assert (
        plain.documents["validate/model"]["features"]
        == filtered.documents["validate/model"]["features"]
    )
    tested = plain.table("validate/predictions").set_index("sample")["predicted"]
    calls = locked_model(plain).score(study, Scoring()).table().set_index("sample")["predicted"]
    assert list(calls[list(tested.index)]) == list(tested)


def test_no_default_model_holds_anything_for_each_patient():
    results = compute(planted(137, 300), validate=QUICK, search={"subsamples": 0})

    def lengths(part):
        children = (
            part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        )
        return {len(children)}.union(*map(lengths, children))

    models = [name for name in results.documents if "/model" in name and "training" not in name]
    assert len(models) == 4
    for name in models:
        assert 137 not in lengths(results.documents[name])
        assert "s136" not in json.dumps(results.documents[name])
        assert 137 in lengths(results.documents[f"{name}.training"])


def test_a_given_signature_says_when_it_holds():
    summary = validate(planted(), pipelines=[{"features": ["g0", "g5"]}]).summaries["validate"]
    assert "chosen on other samples" in summary["warnings"][0]


def test_leaving_out_batches_gives_a_headline_among_the_candidates():
    results = compute(read_shared("bladder_u133a", label="label"), validate={"scheme": "batch"})
    summary, rows = results.summaries["validate"], results.table("validate/performance")
    assert rows["auc"].min() <= summary["auc"] <= rows["auc"].max()
    assert rows["accuracy"].min() - 0.02 <= summary["accuracy"] <= rows["accuracy"].max()


def test_a_protein_that_one_class_lacks_is_selected():
    random = np.random.default_rng(0)
    values, labels = np.exp2(random.normal(20, 1, size=(40, 100))), np.arange(40) % 2
    values[labels == 0, 7] = np.nan
    results = validate(make_study(values, labels, kind="intensities"))
    assert results.documents["validate/model"]["features"] == ["g7"]
    assert results.summaries["validate"]["accuracy"] > 0.9


def test_counts_are_corrected_for_depth_and_composition_inside_the_folds():
    """Cases are sequenced deeper and have one runaway gene, which the rest must not echo."""
    random, labels = np.random.default_rng(0), np.arange(60) % 2
    means = np.tile(random.lognormal(5, 1, 300), (60, 1)) * np.where(labels, 3, 1)[:, None]
    means[labels == 1, 0] = means[0].sum() * 3
    study = make_study(random.poisson(means * random.gamma(20, 1 / 20, means.shape)), labels)
    others = [{"features": study.features[1:]}]
    assert validate(study, pipelines=others).summaries["validate"]["auc"] < 0.7
    by_depth = compute(
        study, preprocess={"transform": "logcpm"}, validate=QUICK | {"pipelines": others}
    )
    assert by_depth.summaries["validate"]["auc"] > 0.95


def test_a_large_study_whose_classes_alternate_is_locked():
    labels = np.tile(["case", "control"], 500)
    values = np.random.default_rng(0).normal(size=(1000, 6)) + np.outer(
        labels == "case", [1, 1, 0, 0, 0, 0]
    )
    settings = {"pipelines": [{"sizes": [2]}], "repeats": 1, "signature_permutations": 0}
    model = locked_model(compute(make_study(values, labels), validate=settings))
    assert all(absence.cost > 0 for absence in model.file.absences.values())
