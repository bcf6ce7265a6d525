"""Figures with their margins set in inches. A layout engine would cost more than the drawing."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, PercentFormatter

from panelforge.report.style import NARROW

_POINTS = 72
_LEGEND_ROW, _LEGEND_KEY = 0.18, 0.45


def text_width(texts: Iterable[str], size: float = 8) -> float:
    """Of the widest line, in inches. Only the longest few are measured."""
    lines = sorted((line for text in texts for line in text.split("\n")), key=len)[-4:]
    font = FontProperties(size=size)
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return float(1.06 * max(widths, default=0) / _POINTS)


def canvas(
    x: str = "",
    y: str = "",
    *,
    width: float = NARROW,
    height: float = 2.3,
    left: float = 0.66,
    right: float = 0.2,
    top: float = 0.1,
    bottom: float = 0.44,
) -> tuple[Figure, Axes]:
    """`width` is the whole figure's and `height` that of the plot, inside its margins."""
    figure = Figure((width, bottom + height + top))
    axes = pane(figure, left, bottom, width - left - right, height)
    axes.set_xlabel(x)
    axes.set_ylabel(y)
    axes.xaxis.set_label_coords(0.5, -0.25 / height)
    axes.yaxis.set_label_coords((0.17 - left) / (width - left - right), 0.5)
    axes.locator_params(nbins=5)
    return figure, axes


def pane(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def rows_canvas(
    names: Sequence[str], x: str, step: float, size: float = 8, **margins: float
) -> tuple[Figure, Axes]:
    """A named row at each of y = 0, 1, …, from the top, `step` inches apart."""
    height, left = max(step * len(names), 0.8), text_width(names, size) + 0.2
    figure, axes = canvas(x, "", height=height, left=left, **margins)
    axes.set_ylim(len(names) - 0.5, -0.5)
    name_rows(axes, names, size)
    return figure, axes


def name_rows(axes: Axes, names: Iterable[str], size: float) -> None:
    """Label the rows at y = 0, 1, …. Plain texts cost a third of what ticks do."""
    axes.set_yticks([])
    beside = axes.get_yaxis_transform()
    for row, name in enumerate(names):
        axes.text(-0.01, row, name, transform=beside, size=size, ha="right", va="center")


def name_columns(
    axes: Axes, places: Iterable[float], names: Iterable[str], size: float, *, level: bool
) -> None:
    """Label places along the foot of the plot."""
    axes.set_xticks([])
    below, turn = axes.get_xaxis_transform(), 0 if level else 90
    for place, name in zip(places, names, strict=True):
        axes.text(
            place, -0.015, name, transform=below, size=size, ha="center", va="top", rotation=turn
        )


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(PercentFormatter(1, decimals=0))


def in_whole_numbers(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def legend_below(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Under the plot, where it hides nothing. The figure grows to make room."""
    width, height = figure.get_size_inches()
    inches = [_LEGEND_KEY + text_width([name]) for name in names]
    columns = len(names) if sum(inches) < width else max(1, int(width / max(inches)))
    extra = 0.06 + _LEGEND_ROW * -(-len(names) // columns)
    figure.set_size_inches(width, height + extra)
    for axes in figure.axes:
        left, bottom, across, up = axes.get_position().bounds
        share = height / (height + extra)
        axes.set_position((left, 1 - (1 - bottom) * share, across, up * share))
    figure.legend(handles, names, loc="lower center", ncols=columns, borderaxespad=0)
