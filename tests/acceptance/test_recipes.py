"""Each paper's job file, with fewer repeats, on a small study of the paper's kind."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest

from panelforge.formats.reader import read_study
from panelforge.tasks.spec import read_job_file
from tests.studies import ROOT, compute, planted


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
    assert performance["pipeline"].nunique() == 7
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
