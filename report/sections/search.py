"""The section on `search`."""

import pandas as pd

from panelforge.core.measure import TITLES, Measure
from panelforge.core.results import JobResults
from panelforge.core.wording import series
from panelforge.report.blocks import Section
from panelforge.report.plots import heatmap, measures, networks, selection
from panelforge.report.plots.measures import Row
from panelforge.report.reading import feature_labels, figure_of, measure_in, rows_of, summary_of
from panelforge.report.sections import held_out, search_tables
from panelforge.report.wording import capital, p_value
from panelforge.tasks.markers.summary import Heatmap
from panelforge.tasks.search.summary import MeanSpectra, NetworkFigures, SearchSummary

_MOST_BARS = 25


def section(results: JobResults) -> Section:
    summary = summary_of(results, "search", SearchSummary)
    found = held_out.section(results, "search", "Panel search", summary)
    features = rows_of(results, "search/features")
    _add_baselines(found, summary)
    _add_sizes(found, summary, rows_of(results, "search/sizes"))
    if "fdr" in features:
        _add_stability(found, features)
    if len(convergence := rows_of(results, "search/convergence")):
        caption = (
            "The first run’s islands are in colour. One still falling needs more generations. "
            "Runs share their samples, so their agreeing is no evidence for a feature."
        )
        found.chart("convergence", "Convergence", caption, selection.convergence, convergence)
    found.blocks += [search_tables.panel(results, features), *held_out.whole_panel(summary)]
    if spectra := figure_of(results, "search", "spectra", MeanSpectra):
        caption = "The mean of each class after preprocessing, with the panel’s m/z values marked."
        found.chart("spectra", "Mean spectra", caption, selection.spectra, spectra)
    if panel := figure_of(results, "search", "heatmap", Heatmap):
        title = "The panel, sample by sample"
        found.chart("heatmap", title, heatmap.caption(panel), heatmap.heatmap, panel)
    if drawn := figure_of(results, "search", "networks", NetworkFigures):
        _add_networks(found, drawn)
    found.blocks += search_tables.listings(results, summary)
    return found


def _add_baselines(found: Section, summary: SearchSummary) -> None:
    name, own = summary.measure, (summary.discovery or summary).measures
    rivals = [
        Row(capital(each.title), each.measures[name])
        for each in summary.baselines.values()
        if name in each.measures
    ]
    if name in own and rivals:
        rows = [Row("The search", own[name], main=True), *rivals]
        caption = (
            f"Held-out {TITLES[name]} on the same folds, with 95% intervals. Each simpler way is "
            "a single candidate, at the search’s size. The dotted line is chance."
        )
        arguments = rows, name, held_out.chance_of(summary)
        found.chart("baselines", "Against simpler ways", caption, measures.forest, *arguments)


def _add_sizes(found: Section, summary: SearchSummary, table: pd.DataFrame) -> None:
    if (name := summary.measure) not in table:
        return
    sizes = table["size"].tolist()
    lines = {"The search": dict(zip(sizes, measure_in(table, name), strict=True))}
    for key, baseline in summary.baselines.items():
        if f"{key}_{name}" in table:
            values = [Measure(value, value, value) for value in table[f"{key}_{name}"]]
            lines[capital(baseline.title)] = dict(zip(sizes, values, strict=True))
    caption = (
        "Single candidates, so the highest points flatter. The ring is the locked size, and the "
        "shading the search’s 95% interval."
    )
    arguments = lines, "Features", name, held_out.chance_of(summary), summary.size
    found.chart("sizes", "Performance against panel size", caption, measures.curves, *arguments)


def _add_stability(found: Section, features: pd.DataFrame) -> None:
    rows = features.sort_values(["frequency", "fdr"], ascending=[False, True], kind="stable")
    # The panel's own features come before any other is given a place.
    rows = rows[rows["in_panel"].rank(method="first", ascending=False) <= _MOST_BARS]
    found.chart(
        "stability",
        "Stability selection",
        "How often each feature was selected in subsamples of the study, apart from the search. "
        "The figure beside a bar is its false discovery rate.",
        selection.frequencies,
        feature_labels(rows),
        rows["frequency"].tolist(),
        rows["in_panel"].tolist(),
        "Share of subsamples",
        list(map(p_value, rows["fdr"])),
    )


def _add_networks(found: Section, drawn: NetworkFigures) -> None:
    for own in drawn.networks:
        caption = f"Against random genes with as many interactions, P = {p_value(own.p)}."
        if own.gene_sets:
            caption += f" Gene sets enriched in it, at an FDR of 5%: {series(own.gene_sets)}."
        title = f"Interaction network {own.network}"
        found.chart(f"network_{own.network}", title, caption, networks.network, own)
