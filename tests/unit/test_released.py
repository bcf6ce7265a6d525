"""What release 0.1.0 computed and stored, from `tests/released/`, and what this one computes."""

import gzip
import json
import sys

import numpy as np
import pandas as pd
import pytest

import panelforge
from panelforge.core.version import NUMERICS_VERSION
from panelforge.formats.reader import study_from
from panelforge.formats.spec import ReadOptions
from tests.released import make
from tests.studies import compute, make_study, planted

MODELS = json.loads(gzip.decompress((make.HERE / "models.json.gz").read_bytes()))
# The search's guide has changed since, on purpose.
PIPELINES = [pipeline for pipeline in make.PIPELINES if pipeline["name"] != "ga"]
GOLDEN = make.HERE / "golden.json"


@pytest.mark.parametrize("job", make.JOBS)
def test_named_pipelines_make_the_released_calls(job):
    table = dict(make.JOBS[job])
    preprocess = {
        key: table.pop(key) for key in ("top_variance", "impute", "transform") if key in table
    }
    options = ReadOptions.parse({"label": "label", "classes": table.pop("classes", None)})
    results = compute(
        study_from(*make.cohort(1), options),
        preprocess={"impute": "mean"} | preprocess,
        validate={"pipelines": PIPELINES, **table},
    )
    keys = ["pipeline", "size", "split", "sample"]
    ours = results.table("validate/predictions").astype({"pipeline": str, "sample": str})
    theirs = pd.read_csv(make.HERE / "calls.csv.gz").query("job == @job and pipeline != 'ga'")
    ours, theirs = (own.set_index(keys).sort_index() for own in (ours, theirs))
    assert list(ours.index) == list(theirs.index)
    assert list(ours["predicted"]) == list(theirs["predicted"])
    assert list(ours["confidence"]) == pytest.approx(list(theirs["confidence"]), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_opens_whole(name, tmp_path):
    (tmp_path / "old.json").write_text(json.dumps(MODELS[name]["file"]))
    panelforge.load_model(tmp_path / "old.json").save(tmp_path / "new.json")
    assert "sketches" not in (tmp_path / "new.json").read_text()
    trained = make.cohort(1)[0].iloc[:2]
    for file in ("old.json", "new.json"):
        model = panelforge.load_model(tmp_path / file)
        expected = pd.DataFrame(MODELS[name]["calls"])
        pd.testing.assert_frame_equal(model.predict(make.cohort(2, 9)[0]), expected)
        assert model.predict(trained)["in_training"].all()


def golden_results():
    """A few figures of each analysis and outcome, on default settings."""
    study, random = planted(60, 150, effect=0.9), np.random.default_rng(0)
    signal = study.values[:, :5].sum(axis=1) / 2
    times = random.exponential(np.exp(-signal)).tolist()
    studies = {
        "two": study,
        "three": planted(60, 150, classes=3, effect=1.2),
        "time": make_study(study.values, times=times, events=(np.arange(60) % 4 > 0).tolist()),
        "value": make_study(study.values, responses=(signal + random.normal(size=60)).tolist()),
    }
    found = {}
    for name, own in studies.items():
        results = compute(
            own, markers={"permutations": 200}, validate={"repeats": 1}, search={"subsamples": 4}
        )
        found[f"{name}/markers"] = results.table("markers/markers")["statistic"][:3].tolist()
        for analysis in ("validate", "search"):
            summary = results.summaries[analysis]
            ends = [summary[summary["measure"] + end] for end in ("", "_low", "_high")]
            found[f"{name}/{analysis}"] = [summary["size"], *ends]
    return {name: np.round(numbers, 4).tolist() for name, numbers in found.items()}


def test_changed_results_have_a_new_numerics_version():
    """After an intended change, raise NUMERICS_VERSION and run this file as a module."""
    golden = json.loads(GOLDEN.read_text())
    assert str(NUMERICS_VERSION) in golden, "record this version's results"
    for name, numbers in golden_results().items():
        assert numbers == pytest.approx(golden[str(NUMERICS_VERSION)][name], abs=2e-3), name


if __name__ == "__main__":
    recorded = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    if str(NUMERICS_VERSION) in recorded:
        sys.exit("This version's results are recorded already. Raise NUMERICS_VERSION.")
    GOLDEN.write_text(json.dumps({NUMERICS_VERSION: golden_results()}) + "\n")
