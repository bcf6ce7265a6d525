"""The section on `markers`."""

from panelforge.core.results import JobResults
from panelforge.report.blocks import Listing, Names, Section
from panelforge.report.plots import heatmap
from panelforge.report.plots import markers as plots
from panelforge.report.reading import feature_names, figure_of, rows_of, summary_of
from panelforge.report.study import StudyFacts, recipe_of
from panelforge.report.wording import feature_name, number, p_value
from panelforge.tasks.markers.summary import Heatmap, Marker, MarkersSummary, NullCurve, Volcano

_STATISTICS = {
    "moderated_t": "Moderated t",
    "moderated_f": "Moderated F",
    "linear": "Moderated t",
    "cox": "Score z",
    "t": "t",
    "welch": "Welch’s t",
    "s2n": "Signal to noise",
    "f": "F",
    "wilcoxon": "Rank-sum z",
    "paired": "Paired t",
}
_EFFECTS = {"classes": "Difference of means", "time": "Log hazard ratio", "value": "Slope"}
_MOST_CLASSES, _FINDABLE = 60, 1000


def section(results: JobResults) -> Section:
    summary, study = summary_of(results, "markers", MarkersSummary), StudyFacts.of(results)
    found = Section("Markers", summary.headline, summary.warnings, summary.methods)
    statistic = _STATISTICS[summary.statistic]
    size = statistic if _is_overall(summary) else f"{statistic}, without its sign"
    found.blocks += [_top(summary, study), *_leading(results, summary)]
    if volcano := figure_of(results, "markers", "volcano", Volcano):
        caption = f"Each point is a test. {_to_the_right(summary, study)}"
        if len(volcano.effect) < volcano.tests:
            caption += " Only a sample of the weaker tests is drawn."
        effect = _effect(summary)
        if summary.outcome == "classes" and recipe_of(results).transform not in ("none", "rank"):
            effect += " (log2)"
        title, arguments = "Size of effect against evidence", (size, effect, summary.alpha)
        found.chart("volcano", title, caption, plots.volcano, volcano, *arguments)
    if null := figure_of(results, "markers", "null", NullCurve):
        caption = "The gap between the curves is what the outcome explains. On noise they meet."
        found.chart("null", "Against shuffled outcomes", caption, plots.null, null, size)
    if best := figure_of(results, "markers", "heatmap", Heatmap):
        title = "The best markers, sample by sample"
        found.chart("heatmap", title, heatmap.caption(best), heatmap.heatmap, best)
    classes = len(summary.by_class)
    if classes <= _MOST_CLASSES and len(ranks := rows_of(results, "markers/ranks")):
        caption = "The k-th best marker against the k-th best under shuffled outcomes. " + (
            "A darker cell beats more of the shuffles."
            if ranks["class"].nunique() > 2
            else "The band runs from the shuffles’ median to their top 1%; dashes mark 5%."
        )
        found.chart("ranks", "Rank by rank", caption, plots.ranks, ranks, statistic)
    if classes > 1:
        found.blocks.append(_by_class(summary))
    return found


def _is_overall(summary: MarkersSummary) -> bool:
    return summary.statistic in ("f", "moderated_f")


def _effect(summary: MarkersSummary) -> str:
    return "Range of means" if summary.statistic == "f" else _EFFECTS[summary.outcome]


def _to_the_right(summary: MarkersSummary, study: StudyFacts) -> str:
    positive = study.class_name(study.positive) if study.positive else "the class than in the rest"
    return {
        "classes": f"Those to the right are higher in {positive}.",
        "time": "Those to the right go with earlier events.",
        "value": "Those to the right rise with the outcome.",
    }[summary.outcome]


def _direction(marker: Marker, summary: MarkersSummary, study: StudyFacts) -> str:
    if marker.highest_class:
        return f"Highest in {study.class_name(marker.highest_class)}"
    if not marker.direction:
        return marker.note
    words = {
        "classes": [
            f"{way} in {study.class_name(marker.class_name)}" for way in ("Lower", "Higher")
        ],
        "time": ["Lower risk", "Higher risk"],
        "value": ["Falls with it", "Rises with it"],
    }
    return words[summary.outcome][marker.direction == "up"]


def _top(summary: MarkersSummary, study: StudyFacts) -> Listing:
    top = summary.top
    effects = {f">{_effect(summary)}": [number(own.effect) for own in top]}
    if summary.outcome == "time":
        ends = [(own.hazard_ratio, own.hazard_ratio_low, own.hazard_ratio_high) for own in top]
        effects = {
            ">Hazard ratio for one unit": [
                "{} ({} to {})".format(*map(number, own)) for own in ends
            ]
        }
    columns = {
        "Feature": [feature_name(own.feature, own.symbol) for own in top],
        "Description": [(own.description or "")[:120] for own in top],
        "Direction": [_direction(own, summary, study) for own in top],
        **effects,
        f">{_STATISTICS[summary.statistic]}": [number(own.statistic) for own in top],
        ">p": [p_value(own.p) for own in top],
        ">maxT p": [p_value(own.p_maxt) for own in top],
        ">FDR": [p_value(own.fdr) for own in top],
    }
    caption = (
        f"The strongest {len(top)} of {summary.tests:,} tests. The maxT p allows for every "
        "test made; the FDR is the share of false findings expected down to that row."
    )
    return Listing.of("Strongest markers", caption, columns)


def _leading(results: JobResults, summary: MarkersSummary) -> list[Names]:
    if summary.tests <= len(summary.top):
        return []
    names: dict[str, None] = {}
    for part in results.read_parts("markers/markers"):
        names |= dict.fromkeys(feature_names(part.drop_duplicates("feature").head(_FINDABLE)))
        if len(names) >= _FINDABLE:
            break
    ranked = [f"{rank}.\N{NO-BREAK SPACE}{name}" for rank, name in enumerate(names, 1)][:_FINDABLE]
    caption = "In order of strength, significant or not, for the browser’s Find."
    return [Names(f"The leading {len(ranked):,} features", caption, ranked, printed=False)]


def _by_class(summary: MarkersSummary) -> Listing:
    counts = summary.by_class.values()
    columns = {
        "Class": list(summary.by_class),
        f">maxT p ≤ {summary.alpha:g}": [f"{own.p_maxt:,}" for own in counts],
        f">FDR ≤ {summary.alpha:g}": [f"{own.fdr:,}" for own in counts],
    }
    return Listing.of("Markers of each class", "Features that differ from the rest.", columns)
