"""The figures and words of the report, with no browser."""

import re
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from panelforge.core.measure import Measure
from panelforge.report import style, wording
from panelforge.report.figures import draw, figure_names
from panelforge.report.page import render_report
from panelforge.report.sections.validate import more_samples
from tests.reported import JOBS, SEARCH
from tests.studies import ROOT, compute, make_study, planted


def test_the_roc_can_be_redrawn_as_its_caption_says():
    results = JOBS["two_classes"]()
    rows, grid, curves = results.table("search/predictions"), np.arange(12) / 12 + 0.04, []
    for _, split in rows.groupby("split"):
        x, y, _ = roc_curve(split["label"] == "c01", split["probability"])
        curves.append(np.interp(grid, x, y))
    line = draw(results, "search/roc").axes[0].lines[1]
    assert np.interp(grid, *line.get_data()) == pytest.approx(np.mean(curves, axis=0), abs=1e-4)
    assert np.ptp(curves) > 0


@pytest.mark.parametrize(("last", "verdict"), [(0.85, "still rising"), (0.802, "has levelled")])
def test_the_learning_curve_is_read_from_its_last_stretch(last, verdict):
    line = {10: Measure(0.6, 0, 1), 20: Measure(0.8, 0, 1), 30: Measure(last, 0, 1)}
    assert verdict in more_samples(line, "auc")


def test_every_figure_is_drawn_by_some_job_and_named_in_the_manual():
    names = {name for job in JOBS.values() for name in figure_names(job())}
    manual = (ROOT / "docs" / "report.md").read_text(encoding="utf-8")
    drawn = {re.sub(r"_\d$", "_1", name.split("/")[1]) for name in names}
    rows = re.findall(r"(?m)^\| (`.*?) \|", manual.split("## Figures")[1])
    assert drawn | {"confidence"} == set(re.findall(r"`(?:\w+/)?(\w+)`", " ".join(rows)))


def test_a_plug_in_shows_its_headline_and_warnings():
    results = JOBS["value"]()
    summary = {"headline": ["It is so."], "warnings": ["Or not."], "its_own": 1}
    page = render_report(
        replace(results, spec=results.spec | {"mine": {}}, documents={"mine/summary": summary})
    )
    assert (page.count("It is so."), page.count("Or not.")) == (2, 2)  # on top, and in its place


@pytest.mark.parametrize("statistic", ["t", "f"])
def test_the_page_is_the_same_whatever_the_users_matplotlib_settings(statistic):
    results = compute(planted(8, 3, markers=1), markers={"statistic": statistic})
    plain = render_report(results)
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "svg.image_inline": False}):
        assert render_report(results) == plain
        assert mpl.rcParams["font.size"] == 30


@pytest.mark.parametrize(
    ("study", "tables"),
    [
        (make_study(np.ones((6, 4)), "aaabbb"), {"markers": {}, "cluster": {}}),
        (make_study(np.eye(4)), {"cluster": {"resamples": 0, "som_rows": 1, "som_columns": 30}}),
        (planted(12, 20), {"search": SEARCH | {"outer_folds": 0, "runs": 1, "islands": 1}}),
        (
            planted(
                12, 20, cohorts={"new": replace(planted(8, 20, seed=1), samples=list("abcdefgh"))}
            ),
            {"search": SEARCH, "validate": {"pipelines": [{"features": ["g1", "g2"]}]}},
        ),
        (planted(12, 20), {"validate": {"scheme": "loo", "pipelines": [{"selector": "all"}]}}),
        (make_study(np.ones((12, 4)), "ab" * 6), {"validate": {"repeats": 1}}),
    ],
    ids=["constant", "unlabelled", "nothing held out", "second cohort", "no panel", "no signal"],
)
def test_sparse_results_still_make_a_page(study, tables):
    results = compute(study, **tables)
    assert render_report(results).count("<img") == len(figure_names(results))


@given(st.lists(st.text(max_size=60), min_size=1, max_size=8, unique=True), st.text(max_size=40))
def test_labels_are_short_and_distinct(names, shared):
    shown = style.labels([f"{shared} {name} {shared}" for name in names], 20)
    assert len(set(shown)) == len(names)
    assert all(len(label.replace("\\$", "$")) <= 20 and label.isprintable() for label in shown)


def test_one_error_in_many_is_not_rounded_away():
    assert [wording.percent(share) for share in (0.996, 0.9999, 1.0)] == ["99.6%", "99.9%", "100%"]
