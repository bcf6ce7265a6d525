"""The tree, the map and the consensus."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from panelforge.report import layout, style
from panelforge.report.layout import canvas
from panelforge.report.style import BLUE, GREY, INK, NARROW, VERMILION, WIDE
from panelforge.tasks.cluster.summary import ConsensusMatrix, CutCurves, Dendrogram, MapCounts

_MOST_NAMED_SAMPLES, _MOST_CLASS_ROWS = 80, 40
_ROW_INCHES = 0.15


def dendrogram(found: Dendrogram) -> Figure:
    """A row of marks for each class lies under the tree, so that no colours need telling apart."""
    marked = found.labels and len(found.classes) <= _MOST_CLASS_ROWS
    classes, names = style.labels(found.classes if marked else ()), []
    if len(found.order) <= _MOST_NAMED_SAMPLES:
        names = [style.plain(found.samples[leaf], 20) for leaf in found.order]
    foot, strip = layout.text_width(names, 6.5) + 0.12, len(classes) * _ROW_INCHES
    left = max(layout.text_width(classes, 7.5) + 0.2, 0.66)
    figure, axes = canvas(y="1 − correlation", width=WIDE, left=left, bottom=foot + strip + 0.08)
    _tree(axes, found)
    if classes:
        axes = layout.pane(figure, left, foot, WIDE - left - 0.2, strip)
        _class_rows(axes, found, classes)
    for own in figure.axes:
        own.set(xlim=(-0.7, len(found.order) - 0.3), xticks=[])
        own.spines["bottom"].set_visible(False)
    layout.name_columns(axes, range(len(names)), names, 6.5, level=False)
    return figure


def _tree(axes: Axes, found: Dendrogram) -> None:
    leaves = len(found.order)
    x, y = np.argsort(found.order).tolist(), [0.0] * leaves + [own or 0 for own in found.heights]
    owner = list(found.clusters)
    strokes: dict[str, list[tuple[float, float]]] = {}
    for node, (left, right) in enumerate(found.merges, leaves):
        x.append((x[left] + x[right]) / 2)
        owner.append(owner[left] if owner[left] == owner[right] else -1)
        colour = GREY if owner[node] < 0 else (BLUE, VERMILION)[owner[node] % 2]
        corners = [
            (x[left], y[left]),
            (x[left], y[node]),
            (x[right], y[node]),
            (x[right], y[right]),
        ]
        strokes.setdefault(colour, []).extend([*corners, (np.nan, np.nan)])
    for colour, points in strokes.items():
        axes.plot(*np.transpose(points), color=colour, linewidth=1 if leaves < 200 else 0.4)
    axes.set_ylim(0, None)
    axes.locator_params(axis="y", nbins=4)


def _class_rows(axes: Axes, found: Dendrogram, classes: list[str]) -> None:
    order, rows = found.order, len(found.classes)
    labels, clusters = np.array([found.labels, found.clusters])[:, order]
    marks = np.where(labels == np.arange(rows)[:, None], 1.0, 0.06)
    axes.imshow(marks, cmap="Greys", vmin=0, vmax=1.3)
    axes.hlines(np.arange(1, rows) - 0.5, -0.5, len(order) - 0.5, color="white", linewidth=1.5)
    axes.vlines(
        np.flatnonzero(np.diff(clusters)) + 0.5, -0.5, rows - 0.5, color=GREY, linewidth=0.6
    )
    axes.set_ylim(rows - 0.5, -0.5)
    layout.name_rows(axes, classes, 7.5)
    axes.spines["left"].set_visible(False)


def som(found: MapCounts) -> Figure:
    (rows, columns), classes = found.shape, found.classes
    counts = np.zeros((rows * columns, len(found.counts[0])), dtype=int)
    counts[: len(found.counts)] = found.counts
    totals, named = counts.sum(axis=1), classes is not None and columns <= 8 and rows <= 12
    width, height = (WIDE, rows * 0.62) if named else (NARROW, min(0.3 + 4 * rows / columns, 4.5))
    figure, axes = canvas(width=width, height=height, left=0.02, right=0.02, bottom=0.05)
    axes.imshow(totals.reshape(rows, columns), cmap="Blues", vmin=0, vmax=2.2 * totals.max())
    axes.hlines(np.arange(1, rows) - 0.5, -0.5, columns - 0.5, color="white", linewidth=3)
    axes.vlines(np.arange(1, columns) - 0.5, -0.5, rows - 0.5, color="white", linewidth=3)
    names = style.labels(classes or (), min(118 // columns - 3, 40))
    for unit in np.flatnonzero(totals) if max(rows, columns) <= 15 else ():
        lines = [str(totals[unit])]
        if named:
            present = np.argsort(-counts[unit], kind="stable")[: np.count_nonzero(counts[unit])]
            lines = [f"{counts[unit, code]} × {names[code]}" for code in present]
            if len(lines) > 4:
                lines[3:] = [f"{counts[unit, present[3:]].sum()} of other classes"]
        row, column = divmod(int(unit), columns)
        axes.text(column, row, "\n".join(lines), ha="center", va="center", size=7.5)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return figure


def consensus(found: ConsensusMatrix) -> Figure:
    figure, axes = canvas("Samples, in the order of the tree", height=3.1, left=0.65, right=0.65)
    axes.imshow(np.array(found.shares, dtype=float), cmap="Blues", vmin=0, vmax=1)
    edges = np.flatnonzero(np.diff(found.clusters, prepend=-1, append=-1)) - 0.5
    corners = np.repeat(edges, 2)
    axes.plot(corners[1:], corners[:-1], corners[:-1], corners[1:], color=INK, linewidth=0.7)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    return figure


def cuts(found: CutCurves) -> Figure:
    figure, axes = canvas("Clusters", "Index (1 is best)", height=2.8)
    every = {
        "Silhouette": found.silhouette,
        "Stability": found.stability,
        "Agreement": found.adjusted_rand,
    }
    lines = {name: np.array(own, dtype=float) for name, own in every.items() if own}
    handles = [
        axes.plot(found.clusters, own, **style.line_style(place))[0]
        for place, own in enumerate(lines.values())
    ]
    axes.axvline(found.chosen, color=GREY, linestyle=":", linewidth=1)
    axes.set_ylim(min(0, axes.get_ylim()[0]), 1.03)
    layout.in_whole_numbers(axes.xaxis)
    layout.legend_below(figure, handles, list(lines))
    return figure
