"""The section on `markers`."""

from panelforge.core.results import JobResults
from panelforge.core.shards import Document
from panelforge.report.blocks import Listing, Section, figure_documents
from panelforge.report.plots import heatmap
from panelforge.report.plots import markers as plots
from panelforge.report.wording import number, p_value

_STATISTICS = {
    "moderated_t": ("Moderated t", ""),
    "moderated_f": ("Moderated F", ""),
    "linear": ("Moderated t", ""),
    "cox": ("Score z", ""),
    "t": ("t", "the equal-variance t statistic"),
    "welch": ("Welch’s t", "Welch’s t statistic"),
    "s2n": ("Signal to noise", "the signal-to-noise ratio, (mean₁ − mean₀) / (SD₁ + SD₀)"),
    "f": ("F", "the one-way F statistic"),
    "wilcoxon": ("Rank-sum z", "the standardised Wilcoxon rank sum"),
    "paired": ("Paired t", "the paired t statistic"),
}
_MOST_CLASSES = 60


def section(results: JobResults) -> Section:
    summary, spec = results.summaries["markers"], results.spec["markers"]
    statistic, positive = _STATISTICS[spec["statistic"]][0], results.study["positive"]
    size = statistic if spec["statistic"] == "f" else f"{statistic}, without its sign"
    methods = summary.get("methods") or _methods(spec, summary, positive)
    found = Section("Markers", methods, [_top(summary, statistic)])
    figures = figure_documents(results, "markers")
    if "heatmap" in figures:
        caption = heatmap.caption(figures["heatmap"])
        found.chart("heatmap", "Markers by class", caption, heatmap.heatmap, figures["heatmap"])
    if "volcano" in figures:
        volcano = figures["volcano"]
        thinned = len(volcano["effect"]) < volcano["tests"]
        found.chart(
            "volcano",
            "Size of effect against evidence",
            "Each point is a test. Those to the right are higher in "
            f"{positive or 'the class than in the rest'}."
            + (" Only a sample of the weaker tests is drawn." if thinned else ""),
            plots.volcano,
            volcano,
            size,
            "Difference of means"
            + ("" if results.spec["preprocess"]["transform"] == "none" else " (log2)"),
            f"{spec['alpha']:g}",
        )
    if "null" in figures:
        caption = "The gap between the curves is what the labels explain. With no signal they meet."
        found.chart("null", "Against shuffled labels", caption, plots.null, figures["null"], size)
    classes = len(summary["by_class"])
    if "markers/ranks" in results.table_names and classes <= _MOST_CLASSES:
        found.chart(
            "ranks",
            "Rank by rank",
            "The k-th best marker against the k-th best under shuffled labels. "
            + (
                "A darker cell beats more of the shuffles."
                if classes > 1
                else "The band runs from the shuffles’ median to their top 1%; dashes mark 5%."
            ),
            lambda: plots.ranks(results.table("markers/ranks"), statistic),
        )
    if 1 < classes <= _MOST_CLASSES:
        found.blocks.append(_by_class(summary))
    return found


def _top(summary: Document, statistic: str) -> Listing:
    described = any(marker.get("description") for marker in summary["top"])
    overall = summary["statistic"] == "f"
    rows = [
        [
            marker["feature"],
            *([marker["description"]] if described else []),
            marker["highest_class"] if overall else _direction(marker),
            *(number(marker[key]) for key in ("effect", "effect_size", "statistic")),
            *(p_value(marker[key]) for key in ("p", "p_maxt", "fdr")),
        ]
        for marker in summary["top"]
    ]
    headings = [
        "Feature",
        *(["Description"] if described else []),
        *(
            ["Highest in", ">Range of means", ">η²"]
            if overall
            else ["Direction", ">Difference", ">In SDs"]
        ),
        *(f">{name}" for name in (statistic, "p", "maxT p", "FDR")),
    ]
    caption = (
        f"The strongest {len(rows)} of {summary['tests']:,} tests. The maxT p allows for every "
        "test made; the FDR is the share of false findings expected down to that row."
    )
    return Listing("Strongest markers", caption, headings, rows)


def _direction(marker: Document) -> str:
    word = {"up": "Higher", "down": "Lower"}.get(marker["direction"])
    return f"{word} in {marker['class']}" if word else marker["note"]


def _by_class(summary: Document) -> Listing:
    rows = [
        [name, f"{counts['p_maxt']:,}", f"{counts['fdr']:,}"]
        for name, counts in summary["by_class"].items()
    ]
    headings = ["Class", f">maxT p ≤ {summary['alpha']:g}", f">FDR ≤ {summary['alpha']:g}"]
    return Listing("Markers of each class", "Features that differ from the rest.", headings, rows)


def _methods(spec: Document, summary: Document, positive: str | None) -> str:
    sides = "" if spec["statistic"] == "f" else ", two-sided"
    sides += ", for each class against the rest" if sides and positive is None else ""
    floor = " Each SD was raised to at least 0.2 of its class’s mean." if spec["sd_floor"] else ""
    count = f"{summary['permutations']:,}"
    null = (
        f"all {count} possible labellings" if summary["exact"] else f"{count} random permutations"
    )
    text = (
        f"Each of {summary['features']:,} features was tested with "
        f"{_STATISTICS[spec['statistic']][1]}{sides}.{floor} P-values came from {null} and were "
        "adjusted over all tests by Westfall and Young’s step-down maxT. False discovery rates "
        "came from the null distribution pooled over all tests in "
        f"{summary['pooled_permutations']:,} permutations."
    )
    if spec["ranks"]:
        text += (
            f" The {spec['ranks']} best markers of each class were also compared, rank by rank, "
            f"with those of {summary['ranked_permutations']:,} permutations (Golub’s test)."
        )
    return text
