"""The marker tests: their effects, and what shuffled outcomes give."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from panelforge.report import layout, style
from panelforge.report.layout import canvas
from panelforge.report.style import BLUE, GREY, PALE, VERMILION
from panelforge.tasks.markers.summary import NullCurve, Volcano

_NAME_LINE = 0.055


def volcano(found: Volcano, statistic: str, effect: str, alpha: float) -> Figure:
    figure, axes = canvas(effect, statistic)
    x, y, level = np.nan_to_num(np.array([found.effect, found.statistic, found.level], float))
    # One feature without noise would flatten the rest.
    y = np.minimum(y, 3 * np.sort(y)[-min(len(y), 10)] or np.inf)
    kinds = [
        (PALE, "o", "Neither"),
        (BLUE, "o", f"FDR ≤ {alpha:g}"),
        (VERMILION, "D", f"maxT p ≤ {alpha:g}"),
    ]
    handles = [
        axes.plot(x[level == code], y[level == code], marker, color=colour, ms=3, mew=0)[0]
        for code, (colour, marker, _) in enumerate(kinds)
    ]
    reach = 1.05 * np.abs(x).max() or 1
    names = [style.plain(own, 18) for own in found.labels or found.names]
    # Names stand in a band above the points, a line each, so that none lies over anything.
    top = (y.max() or 1) / (0.96 - _NAME_LINE * len(names))
    axes.set(xlim=(-reach, reach), ylim=(0, top))
    strokes = []
    for line, place in enumerate(np.argsort(-np.abs(x[: len(names)]), kind="stable")):
        at, height = x[place], top * (1 - _NAME_LINE * (line + 0.5))
        side, gap = ("right", -0.02 * reach) if at > 0 else ("left", 0.02 * reach)
        axes.text(at + gap, height, names[place], ha=side, va="center", size=7)
        strokes += [(at, y[place]), (at, height), (at + gap / 2, height), (np.nan, np.nan)]
    axes.plot(*np.reshape(strokes, (-1, 2)).T, color=GREY, linewidth=0.4, zorder=1)
    layout.legend_below(figure, handles[::-1], [name for *_, name in kinds][::-1])
    return figure


def null(found: NullCurve, statistic: str) -> Figure:
    figure, axes = canvas(statistic, "Tests that reach this value", left=0.85)
    steps, expected = np.array([found.steps, found.shuffled], dtype=float)
    (shuffled,) = axes.plot(steps, expected, "--", color=GREY)
    (observed,) = axes.plot(steps, found.observed, color=BLUE)
    axes.set(ylim=(0.05, 2 * max(found.observed[0], 1)), xlim=(0, None), yscale="log")
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.minorticks_off()
    layout.legend_below(figure, [observed, shuffled], ["True outcomes", "Shuffled, on average"])
    return figure


def ranks(table: pd.DataFrame, statistic: str) -> Figure:
    """A cell for each class and rank: one plot stays legible, and cheap, with many classes."""
    by_class = list(table.groupby("class", sort=False, dropna=False))
    if len(by_class) <= 2:
        return _rank_curves(by_class, statistic)
    colours = ["#eef1f4", "#c6dbef", "#6baed6", "#08519c"]
    beaten = [
        sum((rows["statistic"] > rows[f"level_{level}"]).to_numpy() * 1 for level in (1, 5, 50))
        for _, rows in by_class
    ]
    classes = style.labels((name for name, _ in by_class), 24)
    figure, axes = layout.rows_canvas(classes, "Rank among the class’s markers", 0.17)
    extent = (0.5, table["rank"].max() + 0.5, len(by_class) - 0.5, -0.5)
    axes.imshow(np.array(beaten), cmap=ListedColormap(colours), vmin=0, vmax=3, extent=extent)
    axes.hlines(np.arange(1, len(by_class)) - 0.5, *extent[:2], color="white", linewidth=1.5)
    layout.in_whole_numbers(axes.xaxis)
    names = ["Beats 99%", "95%", "50%", "Fewer"]
    layout.legend_below(figure, [Patch(color=colour) for colour in colours[::-1]], names)
    return figure


def _rank_curves(by_class: list[tuple[Any, pd.DataFrame]], statistic: str) -> Figure:
    figure, axes = canvas("Rank", statistic)
    handles, names = [], []
    for place, (name, rows) in enumerate(by_class):
        look = style.line_style(place)
        handles += axes.plot(rows["rank"], rows["statistic"], markersize=3, **look)
        band = {"color": look["color"], "linewidth": 0, "alpha": 0.18}
        axes.fill_between(rows["rank"], rows["level_50"], rows["level_1"], **band)
        axes.plot(rows["rank"], rows["level_5"], "--", color=look["color"], linewidth=0.8)
        names.append(f"Higher in {style.plain(name)}" if len(by_class) > 1 else "Observed")
    layout.in_whole_numbers(axes.xaxis)
    layout.legend_below(figure, handles, names)
    return figure
