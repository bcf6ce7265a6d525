"""The API as a notebook uses it."""

import re
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import panelforge
from panelforge.client.cli.main import app
from tests.studies import ROOT, planted


@pytest.fixture(autouse=True)
def _own_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PANELFORGE_STORE", "PANELFORGE_BROKER"):
        monkeypatch.delenv(name, raising=False)


def cohort(seed=0):
    study = planted(samples=30, features=60, effect=3.0, seed=seed)
    frame = pd.DataFrame(study.values, [f"{seed}-{row}" for row in range(30)], study.features)
    return frame.rename(columns={"g0": "=g0"}), pd.Series(study.labels, frame.index, name="kind")


def test_frames_arrays_and_the_command_line_agree(tmp_path):
    frame, labels = cohort()
    before = frame.copy()
    table = panelforge.markers(frame, labels[::-1], permutations=np.int64(200))["markers"]
    assert set(table.nsmallest(10, "p_maxt")["feature"]) == set(frame.columns[:10])
    pd.testing.assert_frame_equal(frame, before)

    unnamed = panelforge.markers(frame.to_numpy(), labels.to_numpy(), permutations=200)["markers"]
    pd.testing.assert_frame_equal(unnamed.drop(columns="feature"), table.drop(columns="feature"))

    frame.assign(kind=labels).to_csv("study.csv")
    assert CliRunner().invoke(app, "markers study.csv --permutations 200").exit_code == 0
    exported = pd.read_csv("results/markers/markers.csv")
    assert list(exported["feature"]) == list(table["feature"].astype(str).replace("=g0", "'=g0"))
    np.testing.assert_allclose(exported["statistic"], table["statistic"])
    assert exported["statistic"].min() < 0


def test_a_model_predicts_a_new_cohort(tmp_path):
    options = {"selector": "t", "sizes": range(5, 11, 5), "repeats": 2, "out": "out"}
    results = panelforge.validate(*cohort(), **options)
    assert list(results["performance"]["size"]) == [5, 10]
    assert "<iframe" in results._repr_html_()
    assert results.plot(results.figures[0])._repr_png_().startswith(b"\x89PNG")

    new, truth = cohort(seed=1)
    results.model().save("model.json")
    for path in ("model.json", "out/validate/models/t-dlda.json"):
        model = panelforge.load_model(path)
        for data in (new, new.T, new[new.columns[::-1]]):
            assert list(model.predict(data)["predicted"]) == list(truth)
    assert list(model.predict(new.iloc[1])["predicted"]) == [truth.iloc[1]]
    assert model.evaluate(new, truth)["accuracy"] == 1
    with pytest.raises(panelforge.InputError, match="new to the model"):
        model.evaluate(*cohort())
    with pytest.raises(FileExistsError):
        model.save("model.json")


def test_search_and_cluster():
    frame, labels = cohort()
    study = panelforge.read(frame, labels)
    found = panelforge.search(study, size=4, generations=50, runs=1, outer_folds=2, subtypes=False)
    assert len(found.model().features) == 4
    assert found.summary["search"]["accuracy"] > 0.8
    assert panelforge.cluster(frame, resamples=5, som_epochs=0).study["classes"] == {}


def test_a_job_is_reopened_by_another_process():
    job = panelforge.submit(*cohort(), markers={"permutations": 100}, seed=3)
    with pytest.raises(panelforge.PanelforgeError, match="not done"):
        job.result()
    assert job.cancel().state == "cancelled"
    assert not job.resume().ended
    code = f"import panelforge; panelforge.Job({job.id!r}).wait()"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert job.status().state == "done"
    assert job.result().spec["seed"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeets": 2}, "Did you mean 'repeats'"),
        ({"repeats": 0}, "validate.repeats"),
        ({"pipelines": [{}], "selector": "t"}, "not both"),
        ({"group": "patient"}, "no column 'patient'"),
    ],
)
def test_bad_keywords_are_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(panelforge.InputError, match=message):
        panelforge.validate(*cohort(), **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", [int, bool])
def test_labels_come_back_with_their_type(kind):
    frame, labels = cohort()
    coded = (labels == labels.iloc[0]).astype(kind)
    results = panelforge.validate(frame, coded, sizes=5, positive=kind(1), repeats=2)
    assert f"With kind = {kind(1)} as positive" in " ".join(results.headline)
    assert set(results["predictions"]["predicted"]) == {0, 1}
    model, (new, _) = results.model(), cohort(seed=1)
    assert model.predict(new)["predicted"].tolist() == coded.tolist()
    assert model.predict(new)["predicted"].dtype == coded.dtype
    chances = model.predict_proba(new)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert (chances[kind(1)] > 0.5).tolist() == coded.astype(bool).tolist()


def test_an_estimator_a_second_cohort_and_an_annotation_need_no_files():
    (frame, labels), (new, truth) = cohort(), cohort(seed=1)
    symbols = pd.DataFrame({"symbol": [f"GENE{at}" for at in range(60)]}, frame.columns)
    results = panelforge.validate(
        frame,
        labels,
        classifier=LogisticRegression(C=0.5),
        sizes=5,
        repeats=1,
        annotation=symbols,
        holdout_matrix=new,
        holdout_samples=truth,
    )
    summary = results.summary["validate"]
    assert (summary["scheme"], summary["accuracy"]) == ("holdout", 1)
    assert set(summary["symbols"]) < set(symbols["symbol"][:10])
    assert "0.5" in str(results.spec["validate"]["pipelines"])


def test_a_renamed_file_is_the_same_job(tmp_path):
    frame, labels = cohort()
    frame.assign(kind=labels).to_csv("study.csv")
    first = panelforge.markers("study.csv", "kind", permutations=100).job
    (tmp_path / "study.csv").rename("final.csv")
    assert panelforge.markers("final.csv", "kind", permutations=100).job == first
    assert panelforge.markers("final.csv", "kind", permutations=101).job != first


def test_the_tutorial_runs_in_a_real_kernel():
    notebook = nbformat.read(ROOT / "examples" / "tutorial.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.data for output in outputs if "data" in output]
    assert any("image/png" in data for data in shown)
    assert "<iframe" in shown[-1]["text/html"]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "The recommended model has" in printed
    assert int(re.search(r"(\d+) of 16 are right", printed)[1]) >= 10


@pytest.mark.parametrize("compression", ["", ".gz", ".bz2", ".xz"])
def test_a_job_is_named_alike_whether_or_not_its_matrix_is_compressed(compression):
    frame, labels = cohort()
    frame.to_csv(file := f"expression.csv{compression}")
    assert panelforge.submit(file, labels, markers={}).status().name == "expression"
