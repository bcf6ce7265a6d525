"""The section on `cluster`."""

from panelforge.core.results import JobResults
from panelforge.report.blocks import Listing, Section
from panelforge.report.plots import cluster as plots
from panelforge.report.reading import figure_of, summary_of
from panelforge.report.wording import number, percent
from panelforge.tasks.cluster.summary import (
    ClusterSummary,
    ConsensusMatrix,
    CutCurves,
    Dendrogram,
    MapCounts,
)


def section(results: JobResults) -> Section:
    summary = summary_of(results, "cluster", ClusterSummary)
    found = Section("Clusters", summary.headline, summary.warnings, summary.methods)
    labelled = summary.adjusted_rand is not None
    if tree := figure_of(results, "cluster", "dendrogram", Dendrogram):
        caption = "Samples that join low down are alike. The colours alternate between clusters."
        if labelled:
            caption += " The marks below give each sample’s class, which did not shape the tree."
        if summary.clusters_from == "labels":
            caption += " It was cut into as many clusters as there are classes."
        found.chart("dendrogram", "The tree of samples", caption, plots.dendrogram, tree)
    if counts := figure_of(results, "cluster", "som", MapCounts):
        caption = "Each sample falls in one cell, and neighbours are alike. Darker is fuller."
        found.chart("som", "Self-organising map", caption, plots.som, counts)
    if matrix := figure_of(results, "cluster", "consensus", ConsensusMatrix):
        caption = (
            "How often two samples share a cluster in subsamples, from never (white) to always "
            "(dark blue). Solid squares are stable."
        )
        found.chart("consensus", "Consensus", caption, plots.consensus, matrix)
    if cuts := figure_of(results, "cluster", "cuts", CutCurves):
        caption = (
            "Silhouette is how distinct the clusters are; stability, how well they come back in "
            f"subsamples{'; agreement, how well they match the classes' if labelled else ''}. "
            "The dotted line is the cut shown."
        )
        found.chart("cuts", "How many clusters", caption, plots.cuts, cuts)
    found.blocks.append(_clusters(summary))
    return found


def _clusters(summary: ClusterSummary) -> Listing:
    rows = summary.by_cluster
    columns = {
        "Cluster": [f"Cluster {own.cluster}" for own in rows],
        "Commonest class": [
            f"{own.main_class} ({percent(own.purity)})" if own.main_class else "" for own in rows
        ],
        ">Samples": [f"{own.samples:,}" for own in rows],
        ">Silhouette": [number(own.silhouette) for own in rows],
        ">Stability": [number(own.stability) for own in rows],
        ">Consensus": [number(own.consensus) for own in rows],
    }
    caption = "From left to right in the tree. A stability of 0.75 or more counts as coming back."
    return Listing.of("The clusters", caption, columns)
