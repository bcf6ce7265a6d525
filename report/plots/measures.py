"""A measure against a setting, against rivals, and against shuffled outcomes."""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from panelforge.core.measure import Measure, written
from panelforge.report import layout, style
from panelforge.report.layout import canvas
from panelforge.report.style import BLUE, GREY, INK, PALE, VERMILION
from panelforge.report.wording import title_of
from panelforge.tasks.evaluation.summary import Curve

Line: TypeAlias = Mapping[int, Measure]
"""By panel size or training size, in rising order."""


class Row(NamedTuple):
    name: str
    measure: Measure
    main: bool = False


def _in_units_of(axis: Any, measure: str) -> None:
    if written(measure, 0).endswith("%"):
        layout.in_percent(axis)


def curves(
    lines: Mapping[str, Line], label: str, measure: str, chance: float | None, marked: int | None
) -> Figure:
    """The first line leads: it has a band, and a ring at `marked`."""
    figure, axes = canvas(label, title_of(measure))
    handles = []
    for place, line in enumerate(lines.values()):
        look, (values, low, high) = style.line_style(place), np.reshape([*line.values()], (-1, 3)).T
        handles += axes.plot(list(line), values, zorder=3 + (place == 0), **look)
        if place == 0 and len(line) > 1:
            axes.fill_between(list(line), low, high, color=BLUE, alpha=0.13, linewidth=0)
        elif place == 0:
            axes.vlines(list(line), low, high, color=BLUE, alpha=0.2, linewidth=7)
        if place == 0 and marked is not None and marked in line:
            axes.plot(marked, line[marked].value, "o", c=INK, ms=12, mfc="none", clip_on=False)
    names = style.labels(lines, 64)
    if chance is not None:
        handles.append(axes.axhline(chance, color=GREY, linestyle=":", linewidth=1.2))
        names.append("Chance")
    _counting_axis(axes, sorted({at for line in lines.values() for at in line}))
    bottom, top = axes.get_ylim()
    axes.set_ylim(max(bottom, -1), min(top, 1.02))
    _in_units_of(axes.yaxis, measure)
    layout.legend_below(figure, handles, names)
    return figure


def _counting_axis(axes: Axes, values: list[int]) -> None:
    if values[-1] < 10 * values[0]:
        layout.in_whole_numbers(axes.xaxis)
        return
    axes.set_xscale("log")
    axes.minorticks_off()
    ticks = [values[0]]
    for value in values:
        if np.log(value / ticks[-1]) > np.log(values[-1] / values[0]) / 8:
            ticks.append(value)
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])


def _intervals(rows: Sequence[Row], label: str, mark: float | None) -> tuple[Figure, Axes]:
    names = ["\n".join(wrap(name, 30)) for name in style.labels((row.name for row in rows), 80)]
    step = 0.14 * (1 + max(len(name.splitlines()) for name in names))
    figure, axes = layout.rows_canvas(names, "", step, right=0.25)
    figure.text(0.97, 0.08 / figure.get_figheight(), label, ha="right")
    for place, (_, (value, low, high), main) in enumerate(rows):
        colour, marker = (BLUE, "D") if main else (GREY, "o")
        axes.plot([low, value, high], [place] * 3, c=colour, marker=marker, markevery=[1], ms=5.5)
    if mark is not None:
        axes.axvline(mark, color=VERMILION, linestyle=":", linewidth=1.2)
    axes.locator_params(axis="x", nbins=4)
    return figure, axes


def forest(rows: Sequence[Row], measure: str, chance: float | None) -> Figure:
    figure, axes = _intervals(rows, title_of(measure), chance)
    left, right = axes.get_xlim()
    axes.set_xlim(max(left, -1), min(right, 1.02))
    _in_units_of(axes.xaxis, measure)
    return figure


def differences(rows: Sequence[Row], label: str) -> Figure:
    return _intervals(rows, label, 0)[0]


def null(shuffles: Curve, observed: float, measure: str) -> Figure:
    figure, axes = canvas(title_of(measure), "Shuffles")
    lowest = min(0, observed, *shuffles.x)
    edges = np.arange(lowest - 0.005, 1.03, 0.02)
    heights, _ = np.histogram(shuffles.x, edges, weights=shuffles.y)
    handles = [
        axes.axvline(observed, color=BLUE, linewidth=2, clip_on=False),
        axes.stairs(heights, edges, fill=True, color=PALE),
    ]
    axes.set_xlim(lowest - 0.01, 1.01)
    _in_units_of(axes.xaxis, measure)
    layout.in_whole_numbers(axes.yaxis)
    layout.legend_below(figure, handles, ["True outcomes", "Shuffled"])
    return figure
