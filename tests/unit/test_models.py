"""Locked models and `panelforge predict`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from panelforge.client.cli.main import app
from panelforge.client.model_file import read_model
from panelforge.core.errors import InputError
from panelforge.formats.reader import study_from
from panelforge.formats.spec import DataSpec
from panelforge.methods.classifiers import registry
from panelforge.tasks.locked.model import LockedModel, Scoring
from tests.studies import compute, locked_model, make_study, planted, real_study, shared

CLASSIFIERS = [name for name in registry.BUILT_IN if name not in ("lasso", "cox", "linear")]
SAVED = Path(__file__).parents[1] / "references" / "model-v1"


def raw(seed=0, samples=45, **details):
    study = planted(samples, 400, classes=3, seed=seed, **details)
    return replace(study, values=np.exp2(0.5 * study.values + np.linspace(6, 12, 400)))


def trained(study, preprocess=None, **pipeline):
    table = {"repeats": 1, "signature_permutations": 0, "pipelines": [{"name": "m", **pipeline}]}
    results = compute(study, preprocess=preprocess or {}, validate=table)
    return locked_model(results)


def calls_of(model, study, **scoring):
    return model.score(study, Scoring(**scoring)).table()


def measures_of(model, study):
    estimate = model.score(study, Scoring()).estimate()
    return estimate and estimate.measures


def part(study, rows=slice(None), columns=slice(None)):
    samples, features = np.array(study.samples)[rows], np.array(study.features)[columns]
    values = study.values[rows][:, columns]
    return make_study(values, samples=samples.tolist(), features=features.tolist())


@pytest.fixture(scope="module")
def model():
    return trained(raw(), sizes=[12])


@pytest.mark.parametrize("transform", ["log2", "logcpm", "tmm", "rank"])
@pytest.mark.parametrize(
    "pipeline",
    [
        *({"classifier": name} for name in [*CLASSIFIERS, "LogisticRegression"]),
        {"classifier": "svm_ova", "selector": "rfe", "kernel": "rbf"},
        {"classifier": "weighted_voting", "per_classifier": True, "multiclass": "ap"},
    ],
    ids=str,
)
def test_a_model_makes_the_validated_calls_alone_or_in_any_company(pipeline, transform):
    new = raw(seed=1, samples=9)
    new.values[0, :3] = np.nan, 0, -4
    table = {
        "signature_permutations": 0,
        "repeats": 1,
        "pipelines": [{"name": "m", "sizes": [6], **pipeline}],
    }
    results = compute(
        raw(cohorts={"new": new}), preprocess={"transform": transform}, validate=table
    )
    locked = locked_model(results)
    calls, validated = calls_of(locked, new), results.table("validate/predictions")
    assert list(calls["predicted"]) == list(validated["predicted"])
    assert list(calls["confidence"]) == pytest.approx(list(validated["confidence"]))
    assert not calls["in_training"].any()  # though they share the training samples' ids
    shuffled = np.random.default_rng(0).permutation(400)
    for row in (0, 5):
        alone = calls_of(locked, part(new, [row], shuffled))
        assert alone["confidence"].item() == calls["confidence"][row]


def test_missing_features_are_listed(model):
    lost = model.file.features[:2]
    with pytest.raises(InputError, match=f"lack 2 of the 12.*{lost[0]}, {lost[1]}"):
        calls_of(model, part(raw(1), columns=~np.isin(raw().features, lost)))


@pytest.mark.parametrize("panel_only", [False, True])
@pytest.mark.parametrize("change", [np.log2, lambda x: 1000 * x, lambda x: x / 1000])
def test_another_scale_is_refused(model, change, panel_only):
    new = part(raw(1), columns=np.isin(raw().features, model.file.features) | (not panel_only))
    assert not calls_of(model, new)["off_scale"].any()
    other = replace(new, values=change(new.values))
    with pytest.raises(InputError, match="different scale"):
        calls_of(model, other)
    assert calls_of(model, other, any_scale=True)["off_scale"].all()


def test_training_samples_are_marked_and_left_out(model):
    old, new = raw(), raw(1, samples=9)
    values = np.vstack([old.values[:2], old.values[2:4].round(1), new.values])
    mixed = make_study(values, old.labels[:4] + new.labels, samples=list("abcdefghijklm"))
    assert list(calls_of(model, mixed)["in_training"]) == [True] * 4 + [False] * 9
    assert measures_of(model, mixed) == measures_of(model, new)
    assert measures_of(model, old) is None
    panel = part(old, columns=np.isin(old.features, model.file.features))
    assert calls_of(model, panel)["in_training"].all()


def test_another_patient_at_the_floor_is_no_training_sample():
    old, new = raw(), raw(1)
    floor = np.median(old.values[:, 0])
    locked = trained(old, {"floor": floor}, features=["g0"])
    for columns in (slice(None), [0]):
        assert not calls_of(locked, part(new, columns=columns))["in_training"].any()
    assert calls_of(locked, old)["in_training"].all()


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model.pop("scaling"),
        lambda model: model["features"].pop(),
        lambda model: model["classes"].pop(),
        lambda model: model["classifier"]["weights"]["weights"].pop(),
        lambda model: model["classifier"]["options"].update(classifier="os:system"),
        lambda model: model.update(version=99),
        lambda model: model.clear(),
    ],
)
@pytest.mark.parametrize("per_classifier", [False, True])
def test_a_damaged_model_is_refused(damage, per_classifier):
    document = voting_document(per_classifier)
    damage(document)
    with pytest.raises(InputError):
        LockedModel.parse(document)


def test_a_panel_beyond_the_features_is_refused():
    document = voting_document(per_classifier=True)
    document["classifier"]["weights"]["panels"][0][0] = 10**9
    with pytest.raises(InputError):
        LockedModel.parse(document)


def test_shared_weights_for_too_few_features_are_refused():
    document = voting_document(per_classifier=False)
    for rows in document["classifier"]["weights"].values():
        for row in rows:
            row.pop()
    with pytest.raises(InputError):
        LockedModel.parse(document)


def voting_document(per_classifier):
    pipeline = {"classifier": "weighted_voting", "sizes": [4], "per_classifier": per_classifier}
    return trained(raw(), **pipeline).documents()[0]


def test_a_version_1_model_still_makes_its_calls(tmp_path):
    out, sheet = tmp_path / "calls.csv", SAVED / "calls.csv"
    files = [SAVED / "model.json", SAVED / "matrix.csv", "--samples", sheet, "--out", out]
    result = CliRunner().invoke(app, ["predict", *map(str, files), "--label", "label"])
    assert result.exit_code == 0, result.output
    expected = pd.read_csv(sheet)
    pd.testing.assert_frame_equal(pd.read_csv(out)[expected.columns], expected)
    assert json.loads((tmp_path / "calls.measures.json").read_text())["samples"] == 6


def test_predict_never_overwrites_its_input(tmp_path):
    matrix = tmp_path / "matrix.csv"
    matrix.write_bytes((SAVED / "matrix.csv").read_bytes())
    arguments = ["predict", str(SAVED / "model.json"), str(matrix), "--out", str(matrix)]
    assert CliRunner().invoke(app, arguments).exit_code == 2
    assert matrix.read_bytes() == (SAVED / "matrix.csv").read_bytes()
    with pytest.raises(InputError, match="not JSON"):
        read_model(matrix)


def test_the_poorly_differentiated_tumours_get_calls():
    locked = trained(real_study("gcm190_filtered"), classifier="svm_ova", selector="all")
    data = DataSpec(matrix=shared("data", "native", "gcm", "GCM_PD.res"))
    calls = calls_of(
        locked, study_from(data.matrix, None, data, features=locked.inputs, training=False)
    )
    assert len(calls) == 20
    assert not calls[["in_training", "off_scale"]].any(axis=None)


def test_golubs_training_set_scores_the_test_set():
    def cohort(name, **options):
        stem = shared("data", "native", "golub") / f"all_aml_{name}"
        data = DataSpec(matrix=stem.with_suffix(".res"), samples=stem.with_suffix(".cls"))
        return study_from(data.matrix, None, data, **options)

    preprocess = {"floor": 20, "ceiling": 16_000, "min_fold": 5, "min_range": 500}
    locked = trained(
        cohort("train"), preprocess, selector="s2n", classifier="weighted_voting", sizes=[50]
    )
    scored = locked.score(cohort("test", training=False), Scoring())
    assert list(np.flatnonzero(scored.in_training)) == [0]
    assert len(scored.fresh) == 34
    assert scored.estimate().measures["accuracy"].value > 0.9
