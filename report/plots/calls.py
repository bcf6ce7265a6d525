"""Held-out calls: where they went, how sure they were, and how they rank the samples."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from panelforge.core.shards import Document
from panelforge.report import style
from panelforge.report.style import BLUE, GREY, INK, NARROW, VERMILION, WIDE, canvas

_MOST_WRITTEN_CLASSES = 25
_MOST_BARS = 25


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> Figure:
    """Rows are true classes, in shares. The last column of `counts` is new clusters."""
    table, names = np.array(counts), style.labels(classes, 20 if len(classes) <= 8 else 30)
    calls = [*names, "New cluster"] if table[:, -1].any() else names
    table = table[:, : len(calls)]
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    letters = 0.068 * max(map(len, calls))
    width = NARROW if len(classes) <= 8 else WIDE
    level = (letters + 0.12) * len(calls) < width - letters - 0.8
    rows = max(2.5, min(0.27 * len(classes), max(6, 0.13 * len(classes))))
    figure, axes = canvas("Called", "True class", width, rows + (0.7 if level else 0.3 + letters))
    axes.imshow(shares, cmap="Blues", vmin=-0.06, vmax=1)
    axes.set_xticks(range(len(calls)), calls, rotation=0 if level else 90)
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(length=0, labelsize=8 if len(classes) <= 40 else 5)
    axes.spines[:].set_visible(True)
    axes.hlines(np.arange(1, len(names)) - 0.5, -0.5, len(calls) - 0.5, color="white")
    axes.vlines(np.arange(1, len(calls)) - 0.5, -0.5, len(names) - 0.5, color="white")
    for (row, column), share in np.ndenumerate(shares):
        if len(classes) <= _MOST_WRITTEN_CLASSES and (share >= 0.005 or len(classes) == 2):
            text = (
                f"{share:.0%}\n({table[row, column]:,})"
                if len(classes) <= 3
                else f"{share * 100:.0f}"
            )
            colour = "white" if share > 0.55 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, in_layout=False)
    return figure


def confidence(histogram: Document) -> Figure:
    figure, axes = canvas("The classifier’s confidence", "Held-out calls")
    edges = np.array(histogram["edges"])
    starts = np.arange(0, len(edges) - 1, -(-(len(edges) - 1) // _MOST_BARS))
    edges = np.append(edges[starts], edges[-1])
    right, wrong = (np.add.reduceat(histogram[key], starts) for key in ("right", "wrong"))
    handles = [
        axes.stairs(right, edges, fill=True, color=BLUE),
        axes.stairs(-wrong, edges, fill=True, color=VERMILION),
    ]
    axes.axhline(0, color=INK, linewidth=0.6)
    axes.set_ylim(-1.1 * max(wrong.max(), 0.1 * right.max()), 1.05 * max(right.max(), 1))
    style.in_whole_numbers(axes.yaxis)
    axes.yaxis.set_major_formatter(lambda count, _: f"{abs(count):,.0f}")
    style.legend_below(figure, handles, ["Right (above)", "Wrong (below)"])
    return figure


def roc(curves: Mapping[str, Document]) -> Figure:
    """Beyond a few curves, colours fail: the lowest few are named and the rest are grey."""
    figure, axes = canvas("1 − specificity", "Sensitivity")
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    areas = {name: np.trapezoid(curve["tpr"], curve["fpr"]) for name, curve in curves.items()}
    labels = dict(zip(curves, style.labels(curves, 22), strict=True))
    named = list(curves) if len(curves) <= 6 else sorted(areas, key=areas.__getitem__)[:3]
    handles, names = [], [f"{labels[name]} ({areas[name]:.2f})" for name in named]
    for place, name in enumerate(named):
        look = style.line_style(place, marker="", zorder=3)
        handles += axes.plot(curves[name]["fpr"], curves[name]["tpr"], **look)
    if others := [curve for name, curve in curves.items() if name not in named]:
        x, y = (np.concatenate([[*each[key], np.nan] for each in others]) for key in ("fpr", "tpr"))
        handles += axes.plot(x, y, color=style.PALE, linewidth=1)
        names.append(f"{len(others)} no worse")
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    style.in_percent(axes.xaxis)
    style.in_percent(axes.yaxis)
    style.legend_below(figure, handles, names)
    return figure
