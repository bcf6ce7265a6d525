"""Each paper's job file, with fewer repeats, on a small study of the paper's kind."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from panelforge.formats.reader import read_study
from panelforge.tasks.spec import read_job_file
from tests import arrays
from tests.studies import ROOT, compute, make_study, planted


def recipe(name, **smaller):
    path = ROOT / "examples" / f"{name}.toml"
    data, _ = read_job_file(path)
    tables = tomllib.loads(path.read_text())
    del tables["data"]
    return data, tables | {table: tables[table] | keys for table, keys in smaller.items()}


@pytest.fixture
def intensities():
    study = planted(samples=160, features=320, classes=4, markers=15, effect=2.5)
    return replace(study, values=300 * 1.5**study.values)


def test_ramaswamy(intensities):
    _, tables = recipe("ramaswamy", markers={"permutations": 100}, validate={"repeats": 2})
    performance = compute(intensities, **tables).table("validate/performance")
    assert performance["pipeline"].nunique() == 10
    assert set(performance["train_size"]) == {144}
    assert performance.groupby("pipeline")["accuracy"].max().min() > 0.9


def test_ramaswamys_clustering(intensities):
    _, tables = recipe("ramaswamy-clustering", cluster={"resamples": 2, "som_epochs": 2})
    samples = compute(intensities, **tables).table("cluster/samples")
    assert samples.groupby("label")["cluster"].nunique().tolist() == [1] * 4


def test_barrier():
    _, tables = recipe("barrier", markers={"permutations": 100}, validate={"repeats": 5})
    study = planted(samples=50, features=500, markers=15, effect=1.0)
    performance = compute(study, **tables).table("validate/performance")
    curve = performance[performance["pipeline"] == "t30-dlda"].set_index("train_size")["accuracy"]
    assert list(curve.index) == list(range(10, 41, 2))
    assert curve[10] < curve[40] > 0.85


def test_liu():
    data, tables = recipe("liu", search={"generations": 200, "runs": 2, "subtypes": False})
    results = compute(read_study(data), **tables)
    assert results.table("search/panels").groupby("run").size().tolist() == [40, 40]
    assert results.summaries["search"]["accuracy"] is None


def test_petricoin():
    _, tables = recipe("petricoin", search={"generations": 300, "runs": 1, "outer_folds": 2})
    study = planted(samples=80, features=120, markers=20, effect=8.0, spectra=True)
    study = replace(study, features=[str(mz) for mz in np.linspace(1000, 3000, 120).round(2)])
    results = compute(study, **tables)
    assert 5 <= len(results.table("search/panels")) <= 20
    assert results.summaries["search"]["accuracy"] > 0.7


@pytest.mark.parametrize("covariates", [False, True])
def test_barrier_on_a_time_to_an_event(covariates):
    _, tables = recipe(
        "barrier-survival",
        markers={"permutations": 100},
        validate={"repeats": 1},
        search={"generations": 100, "outer_folds": 3, "subsamples": 4},
    )
    random = np.random.default_rng(0)
    x, age = random.normal(size=(150, 100)), random.normal(size=150)
    times = random.exponential(np.exp(-1.2 * x[:, :3].sum(axis=1) - age / 2))
    known = {"age": [f"{60 + 8 * years:.0f}" for years in age]} if covariates else {}
    study = make_study(
        x, times=times.clip(max=2).tolist(), events=(times < 2).tolist(), covariates=known
    )
    results = compute(study, **tables)
    markers = results.table("markers/markers")
    assert set(markers["feature"][markers["p_maxt"] < 0.05]) == {"g0", "g1", "g2"}
    performance = results.table("validate/performance").set_index("pipeline")
    # Only three of the thirty genes matter, and the lasso can leave the others out.
    assert 0.5 < performance["c_index_low"]["top30-cox"] < performance["c_index_low"]["lasso"]
    assert performance["c_index"]["lasso"] > 0.75
    assert set(results.table("search/panels")["feature"]) >= {"g0", "g1", "g2"}


def uncommented(name, folder):
    """A copy of the recipe with its commented settings in force."""
    text = (ROOT / "examples" / f"{name}.toml").read_text()
    if "# matrix = " in text:
        text = re.sub(r"(?m)^matrix = .*$", "", text)
    path = folder / "job.toml"
    path.write_text(re.sub(r'(?m)^# (\w+ = [\["\d]|\[\[)', r"\1", text))
    (folder / "signature.txt").write_text("\n".join(arrays.PROBE_SETS[:3]))
    return read_job_file(path)


def test_the_commented_settings_exist(tmp_path):
    assert uncommented("liu", tmp_path)[0].interactions.name == "interactions.sif"
    assert uncommented("barrier-survival", tmp_path)[0].covariates == ("age", "grade")


def test_barrier_from_cel_files_with_a_published_signature(tmp_path):
    data, spec = uncommented("barrier", tmp_path)
    data.matrix.mkdir(parents=True)
    data.cdf.write_bytes(arrays.text_cdf())
    for number, scan in enumerate(arrays.scans(6)):
        (data.matrix / f"s{number}.CEL").write_bytes(arrays.binary_cel(scan, "HG-U133A"))
    labels = pd.Series(["metastasis", "none"] * 3, [f"s{n}" for n in range(6)], name="label")
    labels.to_csv(data.samples, index_label="sample")
    assert read_study(data).values.shape == (6, len(arrays.PROBE_SETS))
    assert spec.to_document()["validate"]["pipelines"][-1]["features"] == arrays.PROBE_SETS[:3]


def test_petricoins_cancers_are_the_positive_class(tmp_path):
    data, _ = uncommented("petricoin", tmp_path)
    data.matrix.parent.mkdir(parents=True)
    study = planted(samples=6, features=20)
    pd.DataFrame(study.values.T, study.features, study.samples).to_csv(data.matrix)
    labels = pd.Series(["Cancer", "Normal"] * 3, study.samples, name="label")
    labels.to_csv(data.samples, index_label="sample")
    assert read_study(data).positive == "Cancer"
