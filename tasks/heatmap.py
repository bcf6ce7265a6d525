"""Features × samples by outcome, as a figure document of bounded size."""

from collections.abc import Sequence

import numpy as np

from panelforge.core.shards import Document
from panelforge.formats.study import Study
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.markers.effects import ClassMoments
from panelforge.tasks.context import Context
from panelforge.tasks.markers.summary import Heatmap

MOST_FEATURES = 120
_MOST_SAMPLES = 300


def heatmap(context: Context, features: Ints, *, by_class: bool = False) -> Document:
    """A `Heatmap` of the first `features`, which are columns of the study."""
    shown = np.asarray(features)[:MOST_FEATURES]
    values = context.profiles.floored(shown)
    return heatmap_of(context, shown, values, by_class=by_class).model_dump(mode="json")


def heatmap_of(context: Context, features: Ints, values: Floats, *, by_class: bool) -> Heatmap:
    """Z-scores of samples × `features`.

    `by_class` gathers the features under the class in which each is highest. A large study shows
    evenly spaced samples of each class.
    """
    study, (names, bands, order) = context.study, _bands(context)
    overall = ClassMoments.of(values, np.zeros_like(bands), 1)
    spread = np.sqrt(overall.squares / np.maximum(overall.counts - 1, 1))
    values = (values - overall.means) / np.where(spread > 1e-12 * np.abs(overall.means), spread, 1)
    if by_class:
        means = ClassMoments.of(values, bands, len(names)).means
        gathered = np.argsort(np.nan_to_num(means).argmax(axis=0), kind="stable")
        features, values = features[gathered], values[:, gathered]
    share = min(1.0, _MOST_SAMPLES / len(bands))
    members = {names[code]: order[bands[order] == code] for code in np.unique(bands)}
    shown = [evenly(rows, int(np.ceil(share * len(rows)))) for rows in members.values()]
    return Heatmap(
        features=[study.features[column] for column in features],
        labels=feature_labels(study, features),
        classes=list(members),
        sizes=[len(rows) for rows in shown],
        samples=len(bands),
        z=[rounded(row, 1) for row in values[np.concatenate(shown)].T],
    )


def _bands(context: Context) -> tuple[list[str], Ints, Ints]:
    """The names of the bands of samples, each sample's band, and their order within one."""
    study = context.study
    if study.times is not None:
        bands = 1 - np.array(study.events, dtype=np.int64)
        return (
            ["Event, by time", "Censored, by time"],
            bands,
            np.argsort(study.times, kind="stable"),
        )
    if study.responses is not None:
        values = np.array(study.responses)
        bands = (values > np.median(values)) * 1
        return ["Lower values", "Higher values"], bands, np.argsort(values, kind="stable")
    return study.classes, context.design.labels, np.arange(len(study.samples))


def feature_labels(study: Study, features: Ints) -> list[str]:
    """Symbols, and ids where there is none."""
    symbols = study.symbols or study.features
    return [symbols[column] or study.features[column] for column in features]


def evenly(items: Ints, count: int) -> Ints:
    """At most `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return items[np.arange(count) * len(items) // max(count, 1)]


def rounded(numbers: Sequence[float] | np.ndarray, digits: int) -> list[float | None]:
    """For a document: short, and with None for what is missing."""
    return [None if x != x else x for x in np.round(numbers, digits).tolist()]
