"""The marker tests: their effects, and what shuffled labels give."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from panelforge.core.shards import Document
from panelforge.report import style
from panelforge.report.style import BLUE, GREY, PALE, VERMILION, canvas, legend_below


def volcano(document: Document, statistic: str, effect: str, alpha: str) -> Figure:
    figure, axes = canvas(effect, statistic)
    x, y, level = (np.array(document[key], dtype=float) for key in ("effect", "statistic", "level"))
    # One feature without noise would flatten the rest.
    y = np.minimum(y, 3 * np.sort(y)[-min(len(y), 10)] or np.inf)
    kinds = [
        (PALE, "o", "Neither"),
        (BLUE, "o", f"FDR ≤ {alpha}"),
        (VERMILION, "D", f"maxT p ≤ {alpha}"),
    ]
    handles = [
        axes.plot(x[level == code], y[level == code], marker, color=colour, ms=3, mew=0)[0]
        for code, (colour, marker, _) in enumerate(kinds)
    ]
    reach, top = 1.08 * np.abs(x).max() or 1, 1.08 * y.max() or 1
    axes.set(xlim=(-reach, reach), ylim=(0, top))
    below = top
    for name, at, height in zip(document["names"], x, y, strict=False):
        below = min(height, below - 0.055 * top)
        axes.annotate(
            style.plain(name, 18),
            (at, height),
            (at - np.sign(at) * 0.1 * reach, below),
            ha="right" if at > 0 else "left",
            va="center",
            size=7,
            arrowprops={
                "arrowstyle": "-",
                "color": GREY,
                "lw": 0.5,
                "relpos": (float(at > 0), 0.5),
                "patchA": None,
            },
        )
    legend_below(figure, handles[::-1], [name for *_, name in kinds][::-1])
    return figure


def null(document: Document, statistic: str) -> Figure:
    figure, axes = canvas(statistic, "Tests that reach this value")
    (shuffled,) = axes.plot(document["steps"], document["shuffled"], "--", color=GREY)
    (observed,) = axes.plot(document["steps"], document["observed"], color=BLUE)
    axes.set(ylim=(0.05, 2 * max(document["observed"][0], 1)), xlim=(0, None), yscale="log")
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.minorticks_off()
    legend_below(figure, [observed, shuffled], ["True labels", "Shuffled labels, on average"])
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
    figure, axes = canvas("Rank among the class’s markers", height=0.8 + 0.17 * len(by_class))
    extent = (0.5, table["rank"].max() + 0.5, len(by_class) - 0.5, -0.5)
    axes.imshow(np.array(beaten), cmap=ListedColormap(colours), vmin=0, vmax=3, extent=extent)
    axes.hlines(np.arange(1, len(by_class)) - 0.5, *extent[:2], color="white", linewidth=1.5)
    axes.set_yticks(range(len(by_class)), style.labels((name for name, _ in by_class), 24))
    style.in_whole_numbers(axes.xaxis)
    names = ["Beats 99%", "95%", "50%", "Fewer"]
    legend_below(figure, [Patch(color=colour) for colour in colours[::-1]], names)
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
    style.in_whole_numbers(axes.xaxis)
    legend_below(figure, handles, names)
    return figure
