"""The report of each analysis, in a real browser."""

import re
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelforge.core.errors import InputError
from panelforge.report import style, wording
from panelforge.report.figures import draw, figure_names
from panelforge.report.page import render_report, write_report
from tests.studies import compute, make_study, planted

MARKUP = "<img src=x onerror=alert(1)> & $\\frac{$ 癌"
SEARCH = {"generations": 10, "runs": 2, "size": 5, "outer_folds": 2, "subtypes": False}


def marked_up():
    """Two classes and every analysis, with text that a page or a figure could mistake."""
    study = planted(24, 60, markers=8)
    study.values[0, 0] = np.nan
    study = replace(
        study,
        labels=[f"_{label} {MARKUP}" for label in study.labels],
        positive=f"_c01 {MARKUP}",
        samples=[f"$s{row}$\x01" for row in range(24)],
        features=[f"</td>${feature}^$" for feature in study.features],
        batches=[MARKUP if row % 2 or row < 4 else "b" for row in range(24)],
        feature_columns={"description": [MARKUP] * 60},
        gene_sets={MARKUP: list(range(10))},
        notes=["</li><script>alert(1)</script>"],
        flow=[("Read", 25), ("Kept", 24)],
        sources={"<b>matrix.csv": "ab" * 32},
    )
    pipelines = [{"selector": "t", "sizes": [2, 8]}, {"selector": "all", "classifier": "knn"}]
    validate = {"train_sizes": [8, 16], "repeats": 5, "permutations": 3, "pipelines": pipelines}
    search = SEARCH | {"permutations": 2}
    return compute(study, markers={}, validate=validate, search=search, cluster={"resamples": 5})


def many_classes():
    study = planted(66, 100, classes=22, markers=4, effect=3)
    study = replace(
        study,
        labels=[
            f"Poorly differentiated carcinoma {label} of the upper tract" for label in study.labels
        ],
        features=["ENSG" + "0" * 80 + feature for feature in study.features],
    )
    validate = {"folds": 3, "repeats": 1, "pipelines": [{"selector": "s2n", "sizes": [22]}]}
    return compute(study, markers={"permutations": 50}, validate=validate, cluster={"resamples": 3})


def spectra():
    mz, labels = np.linspace(1000, 3000, 400), np.arange(30) % 2
    heights = np.random.default_rng(0).uniform(1, 2, size=(30, 10))
    heights[:, 3] += 2 * labels
    values = heights @ np.exp(-(((mz - np.linspace(1300, 2900, 10)[:, None]) / 15) ** 2))
    values += np.random.default_rng(1).uniform(0, 0.05, size=values.shape)
    study = make_study(values, labels, features=[f"{point:.2f}" for point in mz], spectra=True)
    return compute(study, search=SEARCH | {"preset": "petricoin", "min_size": 4})


JOBS = {job.__name__: cache(job) for job in (marked_up, many_classes, spectra)}


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @cache
    def written(job):
        folder = tmp_path_factory.mktemp(job)
        write_report(JOBS[job](), folder)
        return folder

    return written


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


@pytest.mark.parametrize("width", [375, 1280])
@pytest.mark.parametrize("job", JOBS)
def test_the_page_is_offline_and_fits_the_screen(page, folder_of, job, width):
    report, requests, complaints = folder_of(job) / "report.html", [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report.as_uri())
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * len(figure_names(JOBS[job]()))
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert complaints == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not re.search(r"\b(None|nan|Undefined)\b(?! of)", page.inner_text("main"))
    assert report.stat().st_size < 2_000_000
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1


def test_it_opens_with_the_answer_and_ends_with_how_to_repeat_it(page, folder_of):
    results = JOBS["marked_up"]()
    page.goto((folder_of("marked_up") / "report.html").as_uri())
    answer, search = page.inner_text("#answer"), results.summaries["search"]
    for summary in results.summaries.values():
        assert all(line in answer for line in summary["headline"] + summary["warnings"])
    assert "Class and batch go together" in page.inner_text("#cautions")
    assert page.locator(".panel").first.locator("li").all_inner_texts() == search["panel"]
    track, point = (page.locator(part).first.bounding_box() for part in (".track", ".point"))
    middle = point["x"] + point["width"] / 2
    assert (middle - track["x"]) / track["width"] == pytest.approx(search["accuracy"], abs=0.005)
    assert "for each training size of 8 and 16" in page.inner_text("#methods")
    assert re.search(r"Read\s+25\s+Kept\s+24", page.inner_text("#data"))
    assert "ab" * 32 in page.inner_text("#repeat")


def test_users_text_stays_text(page, folder_of):
    folder = folder_of("marked_up")
    page.goto((folder / "report.html").as_uri())
    assert page.locator("script, [onerror], dt b").count() == 0
    assert MARKUP in page.inner_text("header")
    assert "</li><script>alert(1)</script>" in page.inner_text("#data")
    texts = set(ElementTree.parse(folder / "figures" / "markers-heatmap.svg").getroot().itertext())
    assert "</td>$g0^$" in texts


_STRAY_TEXTS = """() => {
    const frame = document.documentElement.getBoundingClientRect();
    const boxes = [...document.querySelectorAll("text")]
        .map(t => [t.textContent, t.getBoundingClientRect()]);
    const shared = (a, b) => Math.min(
        Math.min(a.right, b.right) - Math.max(a.left, b.left),
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
    return boxes.filter(([, box], at) =>
        box.left < -1 || box.top < -2
        || box.right > frame.right + 1 || box.bottom > frame.bottom + 2
        || boxes.slice(at + 1).some(([, other]) => shared(box, other) > 3)).map(([text]) => text);
}"""


@pytest.mark.parametrize("job", JOBS)
def test_no_label_is_cut_off_or_lies_over_another(page, folder_of, job):
    files, strays = sorted((folder_of(job) / "figures").iterdir()), {}
    for file in files:
        page.goto(file.as_uri())
        strays[file.name] = page.evaluate(_STRAY_TEXTS)
    assert strays == {file.name: [] for file in files}


def test_the_papers_figures_are_all_there():
    names = {name for job in JOBS.values() for name in figure_names(job())}
    expected = {
        "markers": "heatmap volcano null ranks",
        "cluster": "dendrogram som consensus cuts",
        "validate": "confusion confidence roc null sizes learning comparison selection variability",
        "search": "scores null confusion confidence roc sizes convergence frequency overlap "
        "spectra heatmap",
    }
    assert names == {f"{part}/{name}" for part, own in expected.items() for name in own.split()}


def test_a_figure_shows_the_tables_numbers():
    results = JOBS["marked_up"]()
    table, winner = results.table("validate/performance"), results.summaries["validate"]
    rows = table[(table["pipeline"] == winner["pipeline"]) & (table["size"] == winner["size"])]
    line = draw(results, "validate/learning").axes[0].lines[0]
    assert line.get_xydata() == pytest.approx(rows[["train_size", "accuracy"]].to_numpy())
    with pytest.raises(InputError, match="markers/volcano"):
        draw(results, "markers/vulcano")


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
            replace(
                planted(12, 20), holdout=replace(planted(8, 20, seed=1), samples=list("abcdefgh"))
            ),
            {"search": SEARCH, "validate": {"pipelines": [{"features": ["g1", "g2"]}]}},
        ),
    ],
    ids=["constant", "unlabelled", "nothing held out", "second cohort"],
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
