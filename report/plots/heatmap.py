"""Features × samples, with the samples gathered by class."""

import numpy as np
from matplotlib.figure import Figure

from panelforge.core.shards import Document
from panelforge.report.style import INK, WIDE, canvas, labels, name_rows, plain

_LIMIT = 3
_ROW_INCHES, _LETTER_INCHES = 0.105, 0.07


def heatmap(document: Document) -> Figure:
    z, sizes = np.array(document["z"], dtype=float), np.array(document["sizes"])
    names = labels(document["classes"], 30)
    edges = np.concatenate([[0], sizes.cumsum()])
    letters = np.array([len(name) for name in names])
    level = (letters * _LETTER_INCHES < 0.7 * WIDE * sizes / sizes.sum()).all()
    heading = 0.2 if level else letters.max() * _LETTER_INCHES
    figure, axes = canvas(width=WIDE, height=max(len(z) * _ROW_INCHES, 1.2) + heading + 0.2)
    axes.set_facecolor("#999999")
    image = axes.imshow(
        z, cmap="RdBu_r", vmin=-_LIMIT, vmax=_LIMIT, extent=(0, edges[-1], len(z) - 0.5, -0.5)
    )
    axes.vlines(edges[1:-1], -0.5, len(z) - 0.5, color=INK, linewidth=0.7)
    axes.set_xticks(_spaced(edges[:-1] + sizes / 2, edges[-1]), names, rotation=0 if level else 90)
    name_rows(axes, map(plain, document["features"]), size=6.5)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    height = figure.get_figheight() - heading
    bar = figure.colorbar(
        image, shrink=min(1, 1.6 / height), aspect=14, pad=0.015, anchor=(0, 1), fraction=0.03
    )
    bar.set_ticks([-_LIMIT, 0, _LIMIT])
    bar.set_label("SDs from the mean")
    return figure


def _spaced(centres: np.ndarray, span: float) -> np.ndarray:
    """Nudge labels apart, so that those of small neighbouring classes do not overlap."""
    steps = np.arange(len(centres)) * min(span / 60, span / len(centres))
    pushed = np.maximum.accumulate(centres - steps)
    return np.asarray(np.minimum(pushed, max(span * 0.995 - steps[-1], 0)) + steps)


def caption(document: Document) -> str:
    shown, samples = sum(document["sizes"]), document["samples"]
    text = "Each row is a feature and each column a sample; red is high and blue is low."
    if any(None in row for row in document["z"]):
        text += " Grey is missing."
    if shown < samples:
        text += f" It shows {shown:,} of the {samples:,} samples."
    return text + " The features were chosen on these samples, so even noise shows a pattern here."
