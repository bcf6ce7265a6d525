"""Which features were chosen, how consistently, and how a search got there."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from panelforge.report import layout, style
from panelforge.report.layout import canvas
from panelforge.report.style import BLUE, GREY, INK, PALE, WIDE
from panelforge.tasks.search.summary import MeanSpectra

SHARES = (1, 10, 25, 50, 75, 100)
_MOST_OVERLAID_CLASSES = 3


def frequencies(
    features: Sequence[str],
    shares: Sequence[float],
    in_panel: Sequence[bool],
    label: str,
    notes: Sequence[str] = (),
) -> Figure:
    names = [style.plain(feature, 24) for feature in features]
    figure, axes = layout.rows_canvas(names, label, 0.14, 7, right=0.6 if notes else 0.25)
    handles = {}
    for name, wanted, colour in (("In the panel", True, BLUE), ("Not in it", False, PALE)):
        if rows := [row for row, own in enumerate(in_panel) if own == wanted]:
            handles[name] = axes.hlines(rows, 0, np.take(shares, rows), color=colour, linewidth=6)
    for row, note in enumerate(notes):
        axes.text(shares[row] + 0.015, row, note, size=7, va="center")
    axes.set_xlim(0, 1)
    layout.in_percent(axes.xaxis)
    layout.legend_below(figure, list(handles.values()), list(handles))
    return figure


def frequency_profile(inside: Sequence[float], outside: Sequence[float]) -> Figure:
    """For a panel too large to name."""
    figure, axes = canvas("Features, the steadiest first", "Share of splits")
    handles, start = [], 0
    for shares, colour in ((inside, BLUE), (outside, PALE)):
        steps = np.flatnonzero(np.diff(shares, prepend=-1))
        edges = start + np.append(steps, len(shares))
        handles.append(axes.stairs(np.take(shares, steps), edges, fill=True, color=colour))
        start += len(shares)
    axes.set(xlim=(0, start), ylim=(0, 1))
    layout.in_percent(axes.yaxis)
    layout.legend_below(figure, handles, ["In the panel", "Not in it"])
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
    layout.in_whole_numbers(axes.xaxis)
    layout.legend_below(figure, handles, [f"In ≥ {share}%" for share in SHARES[:-1]] + ["In all"])
    return figure


def convergence(table: pd.DataFrame) -> Figure:
    """The first run's islands in colour, over those of the other runs."""
    figure, axes = canvas("Generation", "Best panel’s loss (lower is better)", left=0.8)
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
    layout.in_whole_numbers(axes.xaxis)
    layout.legend_below(figure, handles, names)
    return figure


def _root(heights: np.ndarray) -> np.ndarray:
    return np.asarray(np.sign(heights) * np.sqrt(np.abs(heights)))


def spectra(found: MeanSpectra) -> Figure:
    """Class means, overlaid when there are few and stacked otherwise."""
    means, names = np.array(found.means), style.labels(found.classes)
    stacked = len(names) > _MOST_OVERLAID_CLASSES
    height = min(0.5 + 0.45 * len(names), 9) if stacked else 2.5
    label, left = "Mean intensity (square-root scale)", 0.8
    if stacked:
        label, left = "", layout.text_width(names) + 0.2
    figure, axes = canvas("m/z", label, width=WIDE, height=height, left=left)
    # On a plain scale one tall peak flattens all the others.
    if stacked:
        means = _root(means)
    else:
        axes.set_yscale("function", functions=(_root, lambda height: height * np.abs(height)))
    step = -1.05 * (np.ptp(means) or 1) * stacked
    handles = [
        axes.plot(
            found.mz,
            row + place * step,
            color=INK if stacked else style.COLOURS[place],
            lw=0.8,
        )[0]
        for place, row in enumerate(means)
    ]
    along = axes.get_xaxis_transform()
    axes.vlines(found.chosen, 0, 1, transform=along, color=GREY, lw=0.5, zorder=1, alpha=0.6)
    tops = np.ones(len(found.chosen))
    marks = axes.plot(found.chosen, tops, "v", transform=along, color=INK, clip_on=False)
    axes.margins(x=0.005, y=0.04)
    axes.locator_params(axis="x", nbins=10)
    if stacked:
        axes.set_yticks(means.min() + step * np.arange(len(names)), names)
        handles, names = [], []
    layout.legend_below(figure, handles + marks, [*names, "Chosen m/z"])
    return figure
