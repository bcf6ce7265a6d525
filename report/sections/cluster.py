"""The section on `cluster`."""

from panelforge.core.results import JobResults
from panelforge.core.shards import Document
from panelforge.report.blocks import Listing, Section, figure_documents
from panelforge.report.plots import cluster as plots
from panelforge.report.wording import number, percent


def section(results: JobResults) -> Section:
    summary, figures = results.summaries["cluster"], figure_documents(results, "cluster")
    labelled = summary["adjusted_rand"] is not None
    found = Section(
        "Clusters",
        summary.get("methods") or _methods(results.spec["cluster"], summary, results.study),
    )
    found.chart(
        "dendrogram",
        "The tree of samples",
        "Samples that join low down are alike. The colours alternate between clusters."
        + (" The marks below give each sample’s class, which was not used." if labelled else ""),
        plots.dendrogram,
        figures["dendrogram"],
    )
    if "som" in figures:
        caption = (
            "Each sample falls in one cell, and neighbouring cells are alike. Darker is fuller."
        )
        found.chart("som", "Self-organising map", caption, plots.som, figures["som"])
    if "consensus" in figures:
        caption = "How often two samples share a cluster in subsamples. Solid squares are stable."
        found.chart("consensus", "Consensus", caption, plots.consensus, figures["consensus"])
    found.chart(
        "cuts",
        "How many clusters",
        "Silhouette is how distinct the clusters are; stability, how well they come back in "
        f"subsamples{'; agreement, how well they match the classes' if labelled else ''}. "
        "The dotted line is the cut shown.",
        plots.cuts,
        figures["cuts"],
    )
    found.blocks.append(_clusters(summary, labelled))
    return found


def _clusters(summary: Document, labelled: bool) -> Listing:
    rows = [
        [
            str(row["cluster"]),
            *([f"{row['main_class']} ({percent(row['purity'])})"] if labelled else []),
            f"{row['samples']:,}",
            *(number(row.get(key)) for key in ("silhouette", "stability", "consensus")),
        ]
        for row in summary["by_cluster"]
    ]
    classes = ["Commonest class"] if labelled else []
    headings = ["Cluster", *classes, ">Samples", ">Silhouette", ">Stability", ">Consensus"]
    caption = "From left to right in the tree. A stability of 0.75 or more counts as coming back."
    return Listing("The clusters", caption, headings, rows)


def _methods(spec: Document, summary: Document, study: Document) -> str:
    reason = "" if spec["clusters"] else ", the number with the best mean silhouette"
    text = (
        "Samples were clustered by average linkage on one minus the centred Pearson correlation "
        f"over {summary['features']:,} features, and the tree was cut into {summary['clusters']} "
        f"clusters{reason}."
    )
    if spec["resamples"]:
        text += (
            " A cluster’s stability is its mean Jaccard index with its best match in "
            f"{spec['resamples']:,} subsamples of {percent(spec['subsample'])} of the "
            f"{'groups' if study['groups'] else 'samples'}."
        )
    if spec["som_epochs"]:
        text += (
            f" A {spec['som_rows']} × {spec['som_columns']} self-organising map was trained on "
            f"the same correlations for {spec['som_epochs']:,} passes."
        )
    return text
