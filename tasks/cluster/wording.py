"""The clusters in words: the headline, the warnings and the methods."""

from panelforge.tasks.cluster.spec import ClusterSpec
from panelforge.tasks.cluster.summary import ClusterSummary

_WEAK_SILHOUETTE = 0.1


def in_words(summary: ClusterSummary, spec: ClusterSpec, samples: int) -> ClusterSummary:
    """The summary with its sentences filled in."""
    words = {
        "headline": _headline(summary, spec, samples),
        "warnings": _warnings(summary),
        "methods": _methods(summary, spec),
    }
    return summary.model_copy(update=words)


def _headline(summary: ClusterSummary, spec: ClusterSpec, samples: int) -> list[str]:
    opening = f"The {samples:,} samples were cut into {summary.clusters} clusters"
    if summary.clusters_from == "labels":
        opening += ", a number that came from the labels: one for each class"
    if summary.adjusted_rand is None:
        lines = [f"{opening}, with a mean silhouette of {summary.silhouette:.2f}."]
    else:
        lines = [
            f"{opening}. Their agreement with the classes is {summary.adjusted_rand:.2f} "
            "(adjusted Rand index: 0 is chance, 1 is the same grouping)."
        ]
    if spec.resamples:
        lines.append(
            f"{summary.stable_clusters or 'None'} of the {summary.clusters} clusters "
            f"came back when {spec.resamples:,} subsamples were clustered again."
        )
    return lines


def _warnings(summary: ClusterSummary) -> list[str]:
    warnings = []
    # Thousands of noisy features flatten the silhouette even of clusters that always come back.
    unstable = 2 * (summary.stable_clusters or 0) < summary.clusters
    if unstable and summary.silhouette < _WEAK_SILHOUETTE:
        warnings.append(
            f"The clusters are weak (mean silhouette {summary.silhouette:.2f}): a tree can be "
            "cut into clusters even where the samples form none."
        )
    batch = summary.batch_adjusted_rand
    if batch is not None and batch > max(summary.adjusted_rand or 0.0, 0.1):
        warnings.append(
            f"The clusters follow the batches (adjusted Rand index {batch:.2f})"
            f"{'' if summary.adjusted_rand is None else ' more closely than the classes'}."
        )
    return warnings


def _methods(summary: ClusterSummary, spec: ClusterSpec) -> str:
    reasons: dict[str | None, str] = {
        "labels": ", the number of classes in the labels",
        "silhouette": f", the number up to {spec.max_clusters} with the best mean silhouette",
    }
    sentences = [
        "Samples were clustered by average linkage (Sokal and Michener 1958) on one minus the "
        f"Pearson correlation over {summary.features:,} features, and the tree was cut into "
        f"{summary.clusters} clusters{reasons.get(summary.clusters_from, '')}.",
        "Their separation was measured by silhouettes (Rousseeuw 1987).",
    ]
    if summary.adjusted_rand is not None:
        sentences.append(
            "Agreement with the classes was measured by the adjusted Rand index (Hubert and "
            "Arabie 1985)."
        )
    if spec.resamples:
        sentences.append(
            f"The tree was grown again on {spec.resamples:,} subsamples of {spec.subsample:.0%}, "
            "for the consensus between samples (Monti et al. 2003) and each cluster’s mean Jaccard "
            "index with its best match (Hennig 2007)."
        )
    if spec.som_epochs:
        sentences.append(
            f"Samples were also placed on a {spec.som_rows} × {spec.som_columns} self-organising "
            "map (Kohonen 1982)."
        )
    return " ".join(sentences)
