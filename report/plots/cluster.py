"""The tree, the map and the consensus."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from panelforge.core.shards import Document
from panelforge.report import style
from panelforge.report.style import BLUE, GREY, INK, VERMILION, WIDE, canvas

_MOST_NAMED_SAMPLES, _MOST_CLASS_ROWS = 80, 40
_ROW_INCHES = 0.15


def dendrogram(document: Document) -> Figure:
    """A row of marks for each class lies under the tree, so that no colours need telling apart."""
    order, classes = np.array(document["order"]), document["classes"]
    rows = len(classes) if document["labels"] and len(classes) <= _MOST_CLASS_ROWS else 0
    names = [style.plain(document["samples"][leaf], 20) for leaf in order[:_MOST_NAMED_SAMPLES]]
    named = len(names) == len(order)
    foot = 0.06 * max(map(len, names)) if named else 0
    figure = style.blank(WIDE, 2.5 + rows * _ROW_INCHES + foot)
    ratios = [2.3, rows * _ROW_INCHES] if rows else [1]
    panes = figure.subplots(len(ratios), height_ratios=ratios, squeeze=False)[:, 0]
    _tree(panes[0], document)
    for axes in panes:
        axes.set(xlim=(-0.7, len(order) - 0.3), xticks=[])
        axes.spines["bottom"].set_visible(False)
    if rows:
        _class_rows(panes[1], document)
    for place, name in enumerate(names if named else ()):
        panes[-1].annotate(
            name,
            (place, 0),
            (0, -3),
            xycoords=panes[-1].get_xaxis_transform(),
            textcoords="offset points",
            rotation=90,
            ha="center",
            va="top",
            size=6.5,
        )
    return figure


def _tree(axes: Axes, document: Document) -> None:
    leaves = len(document["order"])
    x, y = np.argsort(document["order"]).tolist(), [0.0] * leaves + document["heights"]
    owner = list(document["clusters"])
    strokes: dict[str, list[tuple[float, float]]] = {}
    for node, (left, right) in enumerate(document["merges"], leaves):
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
    axes.set(ylabel="1 − correlation", ylim=(0, None))
    axes.locator_params(axis="y", nbins=4)


def _class_rows(axes: Axes, document: Document) -> None:
    order, rows = document["order"], len(document["classes"])
    labels, clusters = (np.array(document[key])[order] for key in ("labels", "clusters"))
    marks = np.where(labels == np.arange(rows)[:, None], 1.0, 0.06)
    axes.imshow(marks, cmap="Greys", vmin=0, vmax=1.3)
    axes.hlines(np.arange(1, rows) - 0.5, -0.5, len(order) - 0.5, color="white", linewidth=1.5)
    axes.vlines(
        np.flatnonzero(np.diff(clusters)) + 0.5, -0.5, rows - 0.5, color=GREY, linewidth=0.6
    )
    axes.set(ylim=(rows - 0.5, -0.5), xlim=(-0.7, len(order) - 0.3))
    axes.set_yticks(range(rows), style.labels(document["classes"]), size=7.5)
    axes.tick_params(length=0)
    axes.spines["left"].set_visible(False)


def som(document: Document) -> Figure:
    (rows, columns), classes = document["shape"], document["classes"]
    counts = np.zeros((rows * columns, len(document["counts"][0])), dtype=int)
    counts[: len(document["counts"])] = document["counts"]
    totals, named = counts.sum(axis=1), classes is not None and columns <= 8 and rows <= 12
    if named:
        figure, axes = canvas(width=WIDE, height=0.2 + rows * 0.62)
    else:
        figure, axes = canvas(height=min(0.3 + 4.2 * rows / columns, 4.5))
    axes.imshow(totals.reshape(rows, columns), cmap="Blues", vmin=0, vmax=2.2 * totals.max())
    axes.hlines(np.arange(1, rows) - 0.5, -0.5, columns - 0.5, color="white", linewidth=3)
    axes.vlines(np.arange(1, columns) - 0.5, -0.5, rows - 0.5, color="white", linewidth=3)
    names = style.labels(classes or (), min(125 // columns - 3, 40))
    for unit in np.flatnonzero(totals) if max(rows, columns) <= 15 else ():
        lines = [str(totals[unit])]
        if named:
            present = np.argsort(-counts[unit], kind="stable")[: np.count_nonzero(counts[unit])]
            lines = [f"{counts[unit, code]} × {names[code]}" for code in present]
            if len(lines) > 4:
                lines[3:] = [f"{counts[unit, present[3:]].sum()} of other classes"]
        row, column = divmod(int(unit), columns)
        axes.text(
            column, row, "\n".join(lines), ha="center", va="center", size=7.5, in_layout=False
        )
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return figure


def consensus(document: Document) -> Figure:
    figure, axes = canvas("Samples, in the order of the tree", height=3.7)
    image = axes.imshow(np.array(document["shares"], dtype=float), cmap="Blues", vmin=0, vmax=1)
    edges = np.flatnonzero(np.diff(document["clusters"], prepend=-1, append=-1)) - 0.5
    corners = np.repeat(edges, 2)
    axes.plot(corners[1:], corners[:-1], corners[:-1], corners[1:], color=INK, linewidth=0.7)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    bar = figure.colorbar(image, ticks=[0, 0.5, 1], shrink=0.6, label="Clustered together")
    style.in_percent(bar.ax.yaxis)
    return figure


def cuts(document: Document) -> Figure:
    figure, axes = canvas("Clusters", "Index (1 is best)")
    names = {"silhouette": "Silhouette", "stability": "Stability", "adjusted_rand": "Agreement"}
    shown = [key for key in names if key in document]
    handles = [
        axes.plot(document["clusters"], document[key], **style.line_style(place))[0]
        for place, key in enumerate(shown)
    ]
    axes.axvline(document["chosen"], color=GREY, linestyle=":", linewidth=1)
    axes.set_ylim(min(0, axes.get_ylim()[0]), 1.03)
    style.in_whole_numbers(axes.xaxis)
    style.legend_below(figure, handles, [names[key] for key in shown])
    return figure
