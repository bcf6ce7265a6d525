"""An interaction network, with its genes on a ring so that no name hides another."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from panelforge.report import layout, style
from panelforge.report.style import BLUE, GREY, NARROW, ORANGE, PALE
from panelforge.tasks.search.summary import NetworkFigure

_RADIUS = 1.15


def _around(genes: list[str], edges: list[tuple[str, str]]) -> list[str]:
    """In the order of a depth-first walk, which keeps most edges short."""
    neighbours = defaultdict(list)
    for first, second in edges:
        neighbours[first].append(second)
        neighbours[second].append(first)
    seen: dict[str, None] = {}
    waiting = sorted(genes, key=lambda gene: -len(neighbours[gene]))
    while waiting:
        if (gene := waiting.pop()) not in seen:
            seen[gene] = None
            waiting += sorted(neighbours[gene], key=lambda other: -len(neighbours[other]))
    return list(seen)


def network(found: NetworkFigure) -> Figure:
    genes = _around([*found.panel, *found.reliable, *found.linkers], found.edges)
    names, angles = style.labels(genes, 12), np.linspace(0, 2 * np.pi, len(genes), endpoint=False)
    places = dict(zip(genes, _RADIUS * np.c_[np.cos(angles), np.sin(angles)], strict=True))
    reach = _RADIUS + 0.15 + layout.text_width(names, 7.5)
    figure, axes = layout.canvas(height=2 * reach, left=0, right=0, top=0, bottom=0)
    axes.set(xlim=(-NARROW / 2, NARROW / 2), ylim=(-reach, reach))
    axes.set_axis_off()
    strokes = [own for a, b in found.edges for own in (places[a], places[b], (np.nan, np.nan))]
    axes.plot(*np.reshape(strokes, (-1, 2)).T, color=PALE, linewidth=1)
    kinds = {
        "In the panel": (found.panel, "o", BLUE),
        "Reliable": (found.reliable, "D", ORANGE),
        "Linking": (found.linkers, "s", GREY),
    }
    handles = {
        kind: axes.plot(*np.transpose([places[gene] for gene in own]), marker, c=colour, ms=7)[0]
        for kind, (own, marker, colour) in kinds.items()
        if own
    }
    for gene, name, angle in zip(genes, names, np.degrees(angles), strict=True):
        x, y = places[gene] * 1.09
        side, turn = ("left", angle) if x >= 0 else ("right", angle + 180)
        axes.text(x, y, name, size=7.5, ha=side, va="center", rotation=turn, rotation_mode="anchor")
    layout.legend_below(figure, list(handles.values()), list(handles))
    return figure
