"""Which features were chosen, how consistently, and how a search got there."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from panelforge.core.shards import Document
from panelforge.report import style
from panelforge.report.style import BLUE, GREY, INK, PALE, WIDE, canvas

SHARES = (1, 10, 25, 50, 75, 100)
_MOST_OVERLAID_CLASSES = 3


def frequencies(features: Sequence[str], shares: Sequence[float], label: str) -> Figure:
    figure, axes = canvas(label, height=max(0.6 + 0.135 * len(features), 1.6))
    axes.hlines(range(len(features)), 0, shares, color=BLUE, linewidth=6)
    axes.set(xlim=(0, 1), ylim=(len(features) - 0.3, -0.7))
    style.name_rows(axes, [style.plain(feature, 24) for feature in features], size=7)
    style.in_percent(axes.xaxis)
    return figure


def variability(rows: pd.DataFrame) -> Figure:
    """Barrier's count of the features found in at least a share of signatures."""
    figure, axes = canvas("Training samples", "Features")
    handles = [
        axes.plot(rows["train_size"], rows[f"in_{share}"], **style.line_style(place))[0]
        for place, share in enumerate(SHARES)
    ]
    axes.set_yscale("symlog", linthresh=1, linscale=0.4)
    axes.set_ylim(-0.2, None)
    axes.yaxis.set_major_formatter("{x:,g}")
    style.in_whole_numbers(axes.xaxis)
    style.legend_below(figure, handles, [f"In ≥ {share}%" for share in SHARES[:-1]] + ["In all"])
    return figure


def against_random(table: pd.DataFrame, x: str, across: str, up: str) -> Figure:
    """Observed counts as bars, and those expected of random panels as a line."""
    last = table.loc[(table["count"] > 0) | (table["expected"] >= 0.5), x].max()
    table = table[table[x] <= last + 1]
    figure, axes = canvas(across, up)
    edges = np.append(table[x], table[x].iloc[-1] + 1) - 0.5
    handles = [
        axes.stairs(table["count"], edges, fill=True, color=BLUE),
        *axes.plot(table[x], table["expected"], "o-", color=style.ORANGE, markersize=3),
    ]
    style.in_whole_numbers(axes.xaxis)
    style.in_whole_numbers(axes.yaxis)
    if table[["count", "expected"]].max(axis=None) > 100:
        axes.set_yscale("symlog", linthresh=1, linscale=0.4)
        axes.yaxis.set_major_formatter("{x:,g}")
    axes.set_ylim(0, None)
    style.legend_below(figure, handles, ["The search", "Random panels"])
    return figure


def convergence(table: pd.DataFrame) -> Figure:
    """The first run's islands in colour, over those of the other runs."""
    figure, axes = canvas("Generation", "Best panel’s loss (lower is better)")
    handles, rest = [], []
    names: list[str] = []
    for (run, island), rows in table.groupby(["run", "island"]):
        trace = rows[["generation", "loss"]].to_numpy()
        if run == 1 and len(names) < len(style.COLOURS):
            look = style.line_style(len(names), marker="", zorder=3)
            handles += axes.plot(*trace.T, drawstyle="steps-post", **look)
            names.append(f"Island {island}")
        else:
            rest += [trace, np.full((1, 2), np.nan)]
    if rest:
        handles += axes.plot(*np.concatenate(rest).T, drawstyle="steps-post", color=PALE, lw=0.8)
        names.append("The others")
    style.in_whole_numbers(axes.xaxis)
    style.legend_below(figure, handles, names)
    return figure


def _root(heights: np.ndarray) -> np.ndarray:
    return np.asarray(np.sign(heights) * np.sqrt(np.abs(heights)))


def spectra(document: Document) -> Figure:
    """Class means, overlaid when there are few and stacked otherwise."""
    means, names = np.array(document["means"]), style.labels(document["classes"])
    stacked = len(names) > _MOST_OVERLAID_CLASSES
    height = min(1 + 0.45 * len(names), 12) if stacked else 3
    figure, axes = canvas(
        "m/z", "" if stacked else "Mean intensity (square-root scale)", WIDE, height
    )
    # On a plain scale one tall peak flattens all the others.
    if stacked:
        means = _root(means)
    else:
        axes.set_yscale("function", functions=(_root, lambda height: height * np.abs(height)))
    step = -1.05 * (np.ptp(means) or 1) * stacked
    handles = [
        axes.plot(
            document["mz"],
            row + place * step,
            color=INK if stacked else style.COLOURS[place],
            lw=0.8,
        )[0]
        for place, row in enumerate(means)
    ]
    along = axes.get_xaxis_transform()
    axes.vlines(document["chosen"], 0, 1, transform=along, color=GREY, lw=0.5, zorder=1, alpha=0.6)
    tops = np.ones(len(document["chosen"]))
    marks = axes.plot(document["chosen"], tops, "v", transform=along, color=INK, clip_on=False)
    axes.margins(x=0.005, y=0.04)
    axes.locator_params(axis="x", nbins=10)
    if stacked:
        axes.set_yticks(means.min() + step * np.arange(len(names)), names)
        handles, names = [], []
    style.legend_below(figure, handles + marks, [*names, "Chosen m/z"])
    return figure
