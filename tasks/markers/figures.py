"""What the report draws of the markers."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from panelforge.tasks.heatmap import MOST_FEATURES, evenly, feature_labels, heatmap_of, rounded
from panelforge.tasks.markers.summary import Heatmap, NullCurve, Volcano
from panelforge.tasks.markers.tables import MarkerTables

_HEATMAP_FEATURES = 50
_VOLCANO_POINTS = 600
_NAMED_POINTS = 5


def figures(tables: MarkerTables) -> dict[str, BaseModel]:
    tested = tables.results.iloc[: tables.results["statistic"].count()]  # the untested are last
    if not tested["statistic"].any():
        return {}
    documents = {"heatmap": _heatmap(tables, tested), "null": _null(tables)}
    measured = tested[["effect", "statistic", "p_maxt", "fdr"]].dropna()
    if tables.screen.spec.statistic != "f" and len(measured):
        documents["volcano"] = _volcano(tables, measured)
    return documents


def _heatmap(tables: MarkerTables, tested: pd.DataFrame) -> Heatmap:
    """Each class's best markers, or the best overall where there are not several to choose by."""
    screen = tables.screen
    rows, classes = tested.index[:_HEATMAP_FEATURES], len(screen.class_names)
    if classes > 1:
        each = max(1, min(MOST_FEATURES // classes, max(3, _HEATMAP_FEATURES // classes)))
        rising = tested.loc[tested["direction"] == "up", ["class", "feature"]]
        best = rising.drop_duplicates("feature").groupby("class", observed=True).head(each)
        rows = (best.sort_values("class", kind="stable") if len(best) else tested).index
    rows = rows[:MOST_FEATURES]
    values = screen.measurements.read(tables.places[rows])
    return heatmap_of(screen.context, tables.columns[rows], values, by_class=classes == 1)


def _null(tables: MarkerTables) -> NullCurve:
    test = tables.screen.test
    sizes = np.sort(np.abs(test.contrasts.from_squares(test.squares)), axis=None)
    largest = min(sizes[-1], 3 * sizes[-min(len(sizes), 10)]) or sizes[-1]
    steps = np.linspace(0, largest, 81)[1:]
    return NullCurve(
        steps=rounded(steps, 4),
        observed=(len(sizes) - np.searchsorted(sizes, steps)).tolist(),
        shuffled=rounded(test.expected_beyond(steps, tables.counts), 4),
    )


def _volcano(tables: MarkerTables, measured: pd.DataFrame) -> Volcano:
    study, alpha = tables.screen.context.study, tables.screen.spec.alpha
    places = np.arange(len(measured))
    rest = evenly(places[_VOLCANO_POINTS:], 2 * _VOLCANO_POINTS)
    shown = measured.iloc[np.concatenate([places[:_VOLCANO_POINTS], rest])]
    named = tables.columns[shown.index[:_NAMED_POINTS]]
    return Volcano(
        effect=rounded(shown["effect"].to_numpy(), 4),
        statistic=rounded(shown["statistic"].abs().to_numpy(), 4),
        level=np.where(shown["p_maxt"] <= alpha, 2, shown["fdr"] <= alpha).tolist(),
        names=[study.features[column] for column in named],
        labels=feature_labels(study, named),
        tests=len(measured),
    )
