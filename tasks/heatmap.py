"""Features × samples by class, as a figure document of bounded size."""

from collections.abc import Sequence

import numpy as np

from panelforge.core.shards import Document
from panelforge.methods.arrays import Ints
from panelforge.methods.markers.effects import ClassMoments
from panelforge.tasks.context import Context

MOST_FEATURES = 120
_MOST_SAMPLES = 300


def heatmap(context: Context, features: Ints, *, by_class: bool = False) -> Document:
    """Z-scores of the first `features`, which are columns of the study.

    `by_class` gathers the features under the class in which each is highest. A large study shows
    evenly spaced samples of each class.
    """
    study, design = context.study, context.design
    shown = np.asarray(features)[:MOST_FEATURES]
    values = context.profiles.floored(shown)
    overall = ClassMoments.of(values, np.zeros_like(design.labels), 1)
    spread = np.sqrt(overall.squares / np.maximum(overall.counts - 1, 1))
    values = (values - overall.means) / np.where(spread > 1e-12 * np.abs(overall.means), spread, 1)
    if by_class:
        means = ClassMoments.of(values, design.labels, design.n_classes).means
        order = np.argsort(np.nan_to_num(means).argmax(axis=0), kind="stable")
        shown, values = shown[order], values[:, order]
    share = min(1.0, _MOST_SAMPLES / len(design))
    members = [np.flatnonzero(design.labels == code) for code in range(design.n_classes)]
    members = [evenly(rows, int(np.ceil(share * len(rows)))) for rows in members]
    return {
        "features": [study.features[column] for column in shown],
        "classes": study.classes,
        "sizes": [len(rows) for rows in members],
        "samples": len(design),
        "z": [rounded(row, 1) for row in values[np.concatenate(members)].T],
    }


def evenly(items: Ints, count: int) -> Ints:
    """At most `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return items[np.arange(count) * len(items) // max(count, 1)]


def rounded(numbers: Sequence[float] | np.ndarray, digits: int) -> list[float | None]:
    """For a document: short, and with None for what is missing."""
    return [None if x != x else x for x in np.round(numbers, digits).tolist()]
