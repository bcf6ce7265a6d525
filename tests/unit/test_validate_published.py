"""`[validate]` on public studies."""

import pytest

from tests.studies import real_study, validate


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
