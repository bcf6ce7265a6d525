"""Held-out predictions: how they rank the samples, where the calls went, and what risks mean."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from panelforge.report import layout, style
from panelforge.report.layout import canvas
from panelforge.report.style import BLUE, GREY, INK, NARROW, VERMILION, WIDE
from panelforge.report.wording import capital
from panelforge.tasks.evaluation.summary import Curve, HeldOutFigures

_MOST_WRITTEN_CLASSES, _MOST_BARS = 25, 25
_BEFORE = ", before alignment"


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> Figure:
    """Rows are true classes, in shares. The last column of `counts` is new clusters."""
    few, size = len(classes) <= 9, 8 if len(classes) <= 40 else 5
    table, names = np.array(counts), style.labels(classes, 20 if few else 30)
    calls = [*names, "New cluster"] if table[:, -1].any() else names
    table = table[:, : len(calls)]
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    width, longest = NARROW if few else WIDE, layout.text_width(calls, size)
    level = (longest + 0.05) * len(calls) < width - longest - 0.6
    height = max(2.2, min(0.25 * len(classes), max(6, 0.1 * len(classes))))
    bottom = 0.45 if level else longest + 0.25 + 0.02 * height
    figure, axes = canvas(
        "", "True class", width=width, height=height, left=longest + 0.4, bottom=bottom
    )
    axes.set_xlabel("Called")
    axes.xaxis.set_label_coords(0.5, (0.18 - bottom) / height)
    axes.imshow(shares, cmap="Blues", vmin=-0.06, vmax=1)
    layout.name_columns(axes, range(len(calls)), calls, size, level=level)
    layout.name_rows(axes, names, size)
    axes.spines[:].set_visible(False)
    axes.hlines(np.arange(1, len(names)) - 0.5, -0.5, len(calls) - 0.5, color="white")
    axes.vlines(np.arange(1, len(calls)) - 0.5, -0.5, len(names) - 0.5, color="white")
    for (row, column), share in np.ndenumerate(shares):
        if len(classes) <= _MOST_WRITTEN_CLASSES and (share >= 0.005 or len(classes) == 2):
            text = f"{share * 100:.0f}"
            if len(classes) <= 3:
                text += f"% ({table[row, column]:,})"
            colour = "white" if share > 0.55 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, size=8)
    return figure


def confidence(edges: list[float], right: list[float], wrong: list[float]) -> Figure:
    figure, axes = canvas("The classifier’s confidence", "Held-out calls", left=0.8)
    starts = np.arange(0, len(edges) - 1, -(-(len(edges) - 1) // _MOST_BARS))
    ends = np.append(np.take(edges, starts), edges[-1])
    above, below = (np.add.reduceat(own, starts) for own in (right, wrong))
    handles = [
        axes.stairs(above, ends, fill=True, color=BLUE),
        axes.stairs(-below, ends, fill=True, color=VERMILION),
    ]
    axes.axhline(0, color=INK, linewidth=0.6)
    axes.set_ylim(-1.1 * max(below.max(), 0.1 * above.max()), 1.05 * max(above.max(), 1))
    layout.in_whole_numbers(axes.yaxis)
    axes.yaxis.set_major_formatter(lambda count, _: f"{abs(count):,.0f}")
    layout.legend_below(figure, handles, ["Right (above)", "Wrong (below)"])
    return figure


def _square(x: str, y: str, reach: float = 1) -> tuple[Figure, Axes]:
    """Percents on both axes, and the diagonal."""
    figure, axes = canvas(x, y, height=2.6)
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    axes.set(xlim=(-0.015 * reach, 1.015 * reach), ylim=(-0.015 * reach, 1.015 * reach))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.linspace(0, reach, 5))
        layout.in_percent(axis)
    return figure, axes


def roc(curves: Mapping[str, Curve]) -> Figure:
    """Beyond a few curves, colours fail: the lowest few are named and the rest are grey."""
    figure, axes = _square("1 − specificity", "Sensitivity")
    areas = {name: float(np.trapezoid(curve.y, curve.x)) for name, curve in curves.items()}
    labels = dict(zip(curves, style.labels(curves, 22), strict=True))
    named = list(curves) if len(curves) <= 6 else sorted(areas, key=areas.__getitem__)[:3]
    handles, names = [], [labels[name] for name in named]
    for place, name in enumerate(named):
        look = style.line_style(place, marker="", zorder=3)
        handles += axes.plot(curves[name].x, curves[name].y, **look)
    if others := [curve for name, curve in curves.items() if name not in named]:
        x = [at for own in others for at in (*own.x, np.nan)]
        y = [at for own in others for at in (*own.y, np.nan)]
        handles += axes.plot(x, y, color=style.PALE, linewidth=1)
        names.append(f"{len(others)} no worse")
    if len(curves) > 1:
        layout.legend_below(figure, handles, names)
    return figure


def calibration(curves: Mapping[str, Curve]) -> Figure:
    """A cohort keeps its colour, and is dashed before alignment."""
    cohorts = [name for name in curves if not name.endswith(_BEFORE)][: len(style.COLOURS)]
    highest = max(at for own in curves.values() for at in (*own.x, *(own.high or own.y)))
    figure, axes = _square("Predicted", "Observed", min(1, np.ceil(highest * 5) / 5 or 1))
    handles, names = [], style.labels(cohorts)
    for place, name in enumerate(cohorts):
        own, look = curves[name], style.line_style(place)
        handles += axes.plot(own.x, own.y, **look)
        if own.low and own.high:
            axes.vlines(own.x, own.low, own.high, color=look["color"], linewidth=1, alpha=0.5)
        if before := curves.get(name + _BEFORE):
            axes.plot(
                before.x, before.y, **style.line_style(place, linestyle="--", mfc="white", lw=1)
            )
    if any(name.endswith(_BEFORE) for name in curves):
        handles += axes.plot([], [], "o--", color=GREY, mfc="white", linewidth=1)
        names.append("Before alignment")
    if len(names) > 1:
        layout.legend_below(figure, handles, names)
    return figure


def decision(curves: Mapping[str, Curve]) -> Figure:
    figure, axes = canvas("Risk at which one would act", "Net benefit", height=2.36)
    handles = [
        axes.plot(own.x, own.y, **style.line_style(place, marker=""))[0]
        for place, own in enumerate(curves.values())
    ]
    handles.append(axes.axhline(0, color=GREY, linestyle=":", linewidth=1.2))
    top = max(0.01, *(max(own.y) for own in curves.values()))
    axes.set(xlim=(0, 1), ylim=(-0.2 * top, 1.08 * top))
    layout.in_percent(axes.xaxis)
    layout.legend_below(figure, handles, [*map(capital, curves), "Treat none"])
    return figure


def risk_groups(figures: HeldOutFigures, time: str) -> Figure:
    groups, marks, height = figures.risk_groups, figures.at_risk_times, 2.3
    label = "Time" if time.casefold() in ("", "time") else f"Time ({style.plain(time)})"
    bottom = 0.66 + 0.16 * len(groups)
    figure, axes = canvas(label, "Event-free", height=height, left=0.95, bottom=bottom)
    beneath, handles = axes.get_xaxis_transform(), []
    end = 1.03 * max(marks[-1], *(own.curve.x[-1] for own in groups)) or 1

    def write(row: int, at: float, text: str, colour: str, side: str = "center") -> None:
        y = -(0.55 + 0.16 * row) / height
        axes.text(at, y, text, transform=beneath, color=colour, size=8, ha=side, va="center")

    write(0, -0.09 * end, "At risk", INK, "right")
    for row, group in enumerate(groups, 1):
        colour = VERMILION if group.name.startswith("high") else BLUE
        look = "--" if colour == VERMILION else "-"
        handles += axes.plot(group.curve.x, group.curve.y, look, c=colour, drawstyle="steps-post")
        write(row, -0.09 * end, capital(group.name), colour, "right")
        for at, count in zip(marks, group.at_risk, strict=True):
            write(row, at, f"{count:,}", colour)
    axes.set_xticks(marks, [f"{at:,g}" for at in marks])
    axes.set(xlim=(0, end), ylim=(0, 1.02))
    axes.yaxis.set_label_coords(-0.15, 0.5)
    layout.in_percent(axes.yaxis)
    names = [f"{capital(own.name)}: {own.events:,} events in {own.samples:,}" for own in groups]
    layout.legend_below(figure, handles, names)
    return figure


def predicted(points: Curve, value: str) -> Figure:
    figure, axes = canvas(f"Measured {style.plain(value)}", "Predicted", height=2.8, left=0.8)
    ends = min(*points.x, *points.y), max(*points.x, *points.y)
    axes.plot(ends, ends, ":", color=GREY, linewidth=1)
    axes.plot(points.x, points.y, "o", color=BLUE, alpha=0.7, markeredgewidth=0)
    return figure
