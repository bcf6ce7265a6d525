"""Accuracy against a setting, against rivals, and against shuffled labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from panelforge.report import style
from panelforge.report.blocks import Score
from panelforge.report.style import BLUE, GREY, PALE, VERMILION, canvas

MOST_LINES = 12
_MOST_BANDS = 3


def curves(
    lines: Mapping[str, pd.DataFrame], x: str, label: str, band: tuple[str, str], chance: float
) -> Figure:
    """`accuracy` against the column `x`. The first line leads, and keeps its band among many."""
    figure, axes = canvas(label, "Held-out accuracy")
    handles = []
    for place, rows in enumerate(lines.values()):
        look, rows = style.line_style(place), rows.sort_values(x)
        handles += axes.plot(rows[x], rows["accuracy"], zorder=3 + (place == 0), **look)
        if place == 0 or len(lines) <= _MOST_BANDS:
            ends = rows[x], rows[band[0]], rows[band[1]]
            if len(rows) > 1:
                axes.fill_between(*ends, color=look["color"], alpha=0.13, linewidth=0)
            else:
                axes.vlines(*ends, color=look["color"], alpha=0.25, linewidth=5)
    handles.append(axes.axhline(chance, color=GREY, linestyle=":", linewidth=1.2))
    _counting_axis(axes, np.unique(np.concatenate([rows[x] for rows in lines.values()])))
    axes.set_ylim(max(axes.get_ylim()[0], 0), 1.02)
    style.in_percent(axes.yaxis)
    style.legend_below(figure, handles, [*style.labels(lines, 22), "Chance"])
    return figure


def _counting_axis(axes: Axes, values: np.ndarray) -> None:
    if values[-1] < 10 * values[0]:
        style.in_whole_numbers(axes.xaxis)
        return
    axes.set_xscale("log")
    axes.minorticks_off()
    ticks = [values[0]]
    for value in values:
        if np.log(value / ticks[-1]) > np.log(values[-1] / values[0]) / 9:
            ticks.append(value)
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])


def intervals(
    scores: Sequence[Score], label: str, mark: float | None, *, points: bool = False
) -> Figure:
    """A row for each score, and a line at `mark`. `points` is for differences of accuracy."""
    figure, axes = canvas(label, height=max(0.7 + 0.3 * len(scores), 1.7))
    for row, score in enumerate(scores):
        colour = BLUE if score.main else GREY
        axes.plot([score.low, score.high], [row, row], color=colour, linewidth=2)
        axes.plot(score.value, row, "o", color=colour, markersize=6, clip_on=False)
    if mark is not None:
        axes.axvline(mark, color=VERMILION, linestyle=":", linewidth=1.2)
    axes.set_yticks(range(len(scores)), style.labels((score.name for score in scores), 30))
    axes.set_ylim(len(scores) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    if points:
        axes.xaxis.set_major_formatter(
            lambda share, _: f"{round(100 * share, 6):zg}".replace("-", "−")
        )
    else:
        axes.set_xlim(0, 1)
        style.in_percent(axes.xaxis)
    return figure


def null(accuracies: Sequence[float], counts: Sequence[int], observed: float) -> Figure:
    figure, axes = canvas("Held-out accuracy", "Label shuffles")
    heights, edges = np.histogram(accuracies, np.linspace(-0.005, 1.015, 52), weights=counts)
    handles = [
        axes.axvline(observed, color=BLUE, linewidth=2, clip_on=False),
        axes.stairs(heights, edges, fill=True, color=PALE),
    ]
    axes.set_xlim(0, 1)
    style.in_percent(axes.xaxis)
    style.in_whole_numbers(axes.yaxis)
    style.legend_below(figure, handles, ["True labels", "Shuffled labels"])
    return figure
