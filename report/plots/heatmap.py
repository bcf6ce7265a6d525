"""Features × samples, with the samples gathered by outcome."""

import numpy as np
from matplotlib.figure import Figure

from panelforge.report import layout, style
from panelforge.report.style import INK, WIDE
from panelforge.tasks.markers.summary import Heatmap

_LIMIT = 3
_ROW_INCHES = 0.105


def heatmap(found: Heatmap) -> Figure:
    z, sizes = np.array(found.z, dtype=float), np.array(found.sizes)
    names, edges = style.labels(found.classes, 30), np.concatenate([[0], sizes.cumsum()])
    longest = layout.text_width(names)
    level = bool(longest < 0.7 * WIDE * sizes.min() / sizes.sum())
    rows = [style.plain(name) for name in found.labels or found.features]
    bottom = (0.2 if level else longest + 0.05) + 0.002 * len(rows)
    figure, axes = layout.rows_canvas(rows, "", _ROW_INCHES, 6.5, width=WIDE, bottom=bottom + 0.03)
    axes.set_facecolor("#999999")
    extent = (0, edges[-1], len(z) - 0.5, -0.5)
    axes.imshow(z, cmap="RdBu_r", vmin=-_LIMIT, vmax=_LIMIT, extent=extent)
    axes.vlines(edges[1:-1], -0.5, len(z) - 0.5, color=INK, linewidth=0.7)
    layout.name_columns(axes, _spaced(edges[:-1] + sizes / 2, edges[-1]), names, 8, level=level)
    axes.spines[:].set_visible(False)
    return figure


def _spaced(centres: np.ndarray, span: float) -> np.ndarray:
    """Nudge labels apart, so that those of small neighbouring classes do not overlap."""
    steps = np.arange(len(centres)) * min(span / 55, span / len(centres))
    pushed = np.maximum.accumulate(centres - steps)
    return np.asarray(np.minimum(pushed, max(span * 0.995 - steps[-1], 0)) + steps)


def caption(found: Heatmap) -> str:
    text = (
        f"Each row is a feature and each column a sample, from dark blue at {_LIMIT} SDs below "
        f"the feature’s mean to dark red at {_LIMIT} above."
    )
    if any(None in row for row in found.z):
        text += " Grey is missing."
    if sum(found.sizes) < found.samples:
        text += f" It shows {sum(found.sizes):,} of the {found.samples:,} samples."
    return text + " The features were chosen on these samples, so even noise shows a pattern here."
