"""The report of each analysis and outcome, in a real browser and on paper."""

import lzma
import re
import shutil
import subprocess
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest

from panelforge.client import runs
from panelforge.client.export.folder import export
from panelforge.core.errors import InputError
from panelforge.core.measure import written
from panelforge.report import style
from panelforge.report.figures import draw, figure_names
from panelforge.report.page import render_report
from panelforge.scheduler.settings import Settings
from tests.reported import JOBS, MARKUP
from tests.servers import fetch
from tests.studies import ROOT

PHONE, LAPTOP = {"width": 375, "height": 667}, {"width": 1280, "height": 720}


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @cache
    def exported(job):
        folder = tmp_path_factory.mktemp(job)
        export(JOBS[job](), folder)
        return folder

    return exported


@pytest.fixture(scope="module")
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


@pytest.fixture
def visit(page, folder_of):
    def opened(job, screen=LAPTOP):
        page.set_viewport_size(screen)
        page.goto((folder_of(job) / "report.html").as_uri())
        return page

    return opened


def table_of(page, section, title):
    figure = page.locator(f"#{section} figure", has=page.get_by_text(title, exact=True))
    return [row.locator("td").all_inner_texts() for row in figure.locator("tbody tr").all()]


@pytest.mark.parametrize("job", JOBS)
def test_the_page_is_offline_and_fits_the_screen(page, visit, folder_of, job):
    report, heard = folder_of(job) / "report.html", []

    def hear(event):
        heard.append(getattr(event, "url", None) or event.text)

    for event in ("request", "console"):
        page.on(event, hear)
    visit(job)
    for event in ("request", "console"):
        page.remove_listener(event, hear)
    assert [own for own in heard if not own.startswith("data:")] == [report.as_uri()]
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * len(figure_names(JOBS[job]()))
    assert not re.search(r"\b(None|nan|Undefined)\b(?! of)", page.inner_text("main"))
    assert report.stat().st_size < 2_000_000
    links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
    assert all(page.locator(link).count() == 1 for link in links if link[0] == "#")
    files = {link for link in links if link[0] != "#"}
    assert files == {str(own.relative_to(report.parent)) for own in report.parent.rglob("*.csv")}
    for screen in (PHONE, {"width": 800, "height": 600}, LAPTOP):
        page.set_viewport_size(screen)
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
        edges = "[...document.querySelectorAll('td')].map(td => td.getBoundingClientRect().right)"
        assert max(page.evaluate(edges)) <= screen["width"]


@pytest.mark.parametrize("screen", [PHONE, LAPTOP], ids=["phone", "laptop"])
@pytest.mark.parametrize("job", ["two_classes", "survival", "value", "cohorts"])
def test_the_first_screen_has_the_recommended_model_and_the_reason_for_doubt(visit, job, screen):
    results, page = JOBS[job](), visit(job, screen)
    summary = results.summaries["search" if job == "value" else "validate"]
    figures = [written(name, summary[name]) for name in summary["leading"]]
    assert page.locator(".tiles b").all_inner_texts() == figures
    genes = page.locator(".panel li:not(.more)").all_inner_texts()
    assert genes == (summary["symbols"] or summary["panel"])[:20]
    assert summary["title"] in page.inner_text(".lead")
    assert summary["pipeline"] + " " not in page.inner_text("#answer").replace("genetic search", "")
    assert page.inner_text("h1") == (results.name or "Biomarker report")
    for part in (".tiles", ".alert", ".panel"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] <= screen["height"]


def test_every_sentence_of_the_analyses_is_there_and_so_is_how_to_repeat_them(visit):
    results, page = JOBS["marked_up"](), visit("marked_up")
    for name, summary in results.summaries.items():
        assert all(line in page.text_content(f"#{name}") for line in summary["headline"])
        assert all(line in page.text_content("#cautions") for line in summary["warnings"])
        assert summary["methods"] in page.text_content("#methods")
    assert results.summaries["validate"]["warnings"][0] in page.inner_text(".alert")
    assert "a model of its own" in page.inner_text("#search")
    assert "a model of its own" not in page.inner_text("#validate")
    assert "as many clusters as there are classes" in page.inner_text("#cluster")
    assert "validate/model.json holds it whole" in page.inner_text("#tripod")
    assert re.search(r"Read\s+25\s+Kept\s+24", page.inner_text("#data"))
    assert "ab" * 32 in page.inner_text("#repeat")


def test_find_reaches_every_panel_gene_and_the_leading_thousand_markers(visit):
    results, page = JOBS["two_classes"](), visit("two_classes")
    markers = list(results.table("markers/markers")["symbol"])
    assert set(re.findall(r"SYM\d+X", page.inner_text("#markers"))) == set(markers[:1000])
    assert page.evaluate("gene => window.find(gene)", markers[999])
    assert len(results.summaries["validate"]["panel"]) == 30
    for name in ("validate", "search"):
        assert all(own in page.inner_text(f"#{name}") for own in results.summaries[name]["symbols"])


def test_figures_name_genes_by_their_symbols(folder_of):
    for name in ("markers-volcano", "markers-heatmap", "search-stability", "search-network_1"):
        file = folder_of("two_classes") / "figures" / f"{name}.svg"
        texts = " ".join(ElementTree.parse(file).getroot().itertext())
        assert "SYM" in texts
        assert not re.search(r"\bg\d+\b", texts)


def test_pipelines_are_ranked_and_compared_by_the_same_measure(visit):
    results = JOBS["two_classes"]()
    own = {row["pipeline"]: row["auc"] for row in results.summaries["validate"]["pipelines"]}
    ranked = sorted(own, key=own.get, reverse=True)
    assert [row[1] for row in table_of(visit("two_classes"), "validate", "The pipelines")] == ranked
    gaps = [line.get_xdata()[1] for line in draw(results, "validate/comparison").axes[0].lines[:-1]]
    recommended = own[results.summaries["validate"]["pipeline"]]
    assert gaps == pytest.approx([own[name] - recommended for name in ranked])
    assert min(gaps) < -0.05


def test_the_curves_and_bars_show_the_tables_numbers(visit):
    results = JOBS["marked_up"]()
    table, chosen = results.table("validate/performance"), results.summaries["validate"]
    rows = table[(table["pipeline"] == chosen["pipeline"]) & (table["size"] == chosen["size"])]
    line = draw(results, "validate/learning").axes[0].lines[0]
    assert line.get_xydata() == pytest.approx(rows[["train_size", "auc"]].to_numpy())
    ring = draw(results, "validate/sizes").axes[0].lines[1]
    assert ring.get_xydata()[0] == pytest.approx([chosen["size"], rows["auc"].iloc[-1]])
    listed = [row[0] for row in table_of(visit("marked_up"), "validate", "The panel")]
    bars = [text.get_text() for text in draw(results, "validate/selection").axes[0].texts]
    assert bars[: chosen["size"]] == list(map(style.plain, listed))
    with pytest.raises(InputError, match="markers/volcano"):
        draw(results, "markers/vulcano")


def test_risk_groups_have_their_numbers_at_risk_and_the_shuffles_p(visit):
    results, text = JOBS["survival"](), visit("survival").inner_text("#validate")
    low, high = results.documents["validate/figures/held_out"]["risk_groups"]
    shown = [own.get_text() for own in draw(results, "validate/risk_groups").axes[0].texts]
    assert shown == [
        "At risk",
        "Low",
        *map(str, low["at_risk"]),
        "High",
        *map(str, high["at_risk"]),
    ]
    assert low["at_risk"][0] + high["at_risk"][0] == 90
    assert "against chance, P = 0.2." in text


def test_cohorts_are_shown_before_and_after_alignment_and_pooled(visit):
    summary = JOBS["cohorts"]().summaries["validate"]
    rows = {row[0]: row[1] for row in table_of(visit("cohorts"), "validate", "The test sets")}
    names = ["Leeds (40)", "Lyon (40), aligned", "Lyon (40), as given", "Pooled"]
    assert list(rows) == ["Discovery, cross-validated", *names]
    near, far = summary["cohorts"]
    for name, own in zip(names, (near, far, far["as_given"], summary), strict=True):
        assert rows[name].startswith(f"{written('accuracy', own['accuracy'])} (")


def test_users_text_stays_text(visit, folder_of):
    folder, page = folder_of("marked_up"), visit("marked_up")
    assert page.locator("script, [onerror], dt b").count() == 0
    assert page.inner_text("h1") == MARKUP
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
    page.set_viewport_size(LAPTOP)
    files, strays = sorted((folder_of(job) / "figures").iterdir()), {}
    for file in files:
        page.goto(file.as_uri())
        strays[file.name] = page.evaluate(_STRAY_TEXTS)
    assert strays == {file.name: [] for file in files}


# Marks both ends of whatever must stay on one page, in type too small to matter.
_MARK_ENDS = """() => {
    const mark = (element, where, text) => element.insertAdjacentHTML(
        where, `<div style="font: 1px/3px serif">${text}</div>`);
    const figures = [...document.querySelectorAll("figure")].filter(own => own.offsetHeight);
    const headings = [...document.querySelectorAll("h2")];
    const pairs = figures.map(own => [own, own])
        .concat(headings.map(own => [own, own.nextElementSibling]));
    pairs.forEach(([first, last], at) => {
        mark(first, "afterbegin", `FROM${at}Z`);
        mark(last, first == last ? "beforeend" : "afterbegin", `UPTO${at}Z`);
    });
    return pairs.length;
}"""


def printed_pages(page, file):
    """Each page's words, with their boxes in points."""
    page.pdf(path=file, format="A4")
    program = shutil.which("pdftotext") or fetch("poppler") / "bin" / "pdftotext"
    text = subprocess.check_output([program, "-bbox", file, "-"], text=True)
    word = r'xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)">(.*?)</word>'
    return [
        [(own[4], np.array(own[:4], dtype=float)) for own in re.findall(word, sheet)]
        for sheet in text.split("<page ")[1:]
    ]


@pytest.mark.parametrize("job", ["two_classes", "many_classes", "survival"])
def test_it_prints_whole(visit, tmp_path, job):
    page = visit(job, {"width": 688, "height": 1000})
    page.emulate_media(media="print")
    pairs = page.evaluate(_MARK_ENDS)
    pages = printed_pages(page, tmp_path / "report.pdf")
    page.emulate_media(media="null")
    texts = [" ".join(word for word, _ in words) for words in pages]
    assert "The recommended model" in texts[0]
    assert "The main reason for doubt" in texts[0]
    for at in range(pairs):
        ends = [[f"{end}{at}Z" in text for text in texts].index(True) for end in ("FROM", "UPTO")]
        assert ends[0] == ends[1], texts[ends[0]].split(f"FROM{at}Z")[1][:60]
    for words in pages:
        boxes = np.array([box for _, box in words])
        assert boxes[:, 2].max() < 595 - 35
        starts, stops = np.maximum(boxes[:, None], boxes), np.minimum(boxes[:, None], boxes)
        shared = np.triu((stops[..., 2:] - starts[..., :2]).min(axis=2), 1)
        assert [(words[a][0], words[b][0]) for a, b in np.argwhere(shared > 3)] == []
    if job == "many_classes":
        by_batch = " ".join(texts).split("Classes by batch")[1]
        assert set(re.findall(r"\bc\d\d\b", by_batch)) == {f"c{code:02}" for code in range(22)}


def test_the_releases_jobs_keep_their_words_and_figures(page, tmp_path):
    packed = (ROOT / "tests/released/stores/store.sqlite.xz").read_bytes()
    (tmp_path / "store.sqlite").write_bytes(lzma.decompress(packed))
    settings = Settings(f"sqlite:///{tmp_path / 'store.sqlite'}", cache=tmp_path / "cache")
    expected = {
        "markers": "volcano null heatmap ranks",
        "validate": "roc confusion confidence sizes selection comparison",
        "search": "roc confusion confidence baselines convergence heatmap",
        "cluster": "dendrogram som consensus cuts",
    }
    for job, (name, figures) in zip(runs.statuses(settings), expected.items(), strict=False):
        results = runs.result(job.id, settings)
        assert figure_names(results) == [f"{name}/{own}" for own in figures.split()]
        page.set_content(render_report(results))
        summary, text = results.summaries[name], page.inner_text("main")
        assert all(line in text for line in summary["headline"] + summary["warnings"])
        assert not re.search(r"\b(None|nan)\b(?! of)", text)
        if "accuracy" in summary:
            assert page.inner_text(".tiles b") == written("accuracy", summary["accuracy"])
            assert "FDR" not in text  # its search took runs for evidence
