"""Signs that spectra differ by how they were run, and not by what is in them."""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.permutations import permuted_labels
from panelforge.methods.streams import Stream

PERMUTATIONS = 1999
_LOW_SHARE = 0.05
_QUIET_SHARE = 0.25
_TOP_PEAKS = 8


def noise_regions(mean_signal: Floats) -> dict[str, Ints]:
    """Grid points with no peak on or near them, from a mean spectrum less its baseline."""
    from scipy.ndimage import maximum_filter1d

    # A peak's foot is low, but it still follows the peak.
    nearby = maximum_filter1d(mean_signal, 2 * max(2, len(mean_signal) // 400) + 1)
    low = nearby[: max(4, int(_LOW_SHARE * len(nearby)))]
    return {
        "low m/z": np.flatnonzero(low <= np.median(low)),
        "between peaks": np.flatnonzero(nearby <= np.quantile(nearby, _QUIET_SHARE)),
    }


def _shuffles(design: Design, stream: Stream) -> Ints:
    """The true labels, then shuffles that keep groups whole but cross batches."""
    free = Design(design.labels, design.n_classes, design.groups, np.zeros_like(design.batches))
    return np.vstack([design.labels, permuted_labels(free, stream, range(PERMUTATIONS))])


def _p_value(statistics: Floats | Ints) -> float:
    """Of the first statistic among them all."""
    return float((statistics >= statistics[0] * (1 - 1e-9)).mean())


def batch_p(design: Design, batches: Ints, stream: Stream) -> float:
    """A permutation test of the chi-square between class and batch."""
    labels = _shuffles(design, stream)
    members = (batches[:, None] == np.arange(batches.max() + 1)) / np.sqrt(np.bincount(batches))
    return _p_value(_between_classes(labels, design.n_classes, members))


def run_order_p(design: Design, order: Ints, stream: Stream) -> float:
    """Whether classes drift along the run or come in blocks: the smaller p, doubled.

    `order` ranks the samples, and may have ties, such as a day's.
    """
    labels = _shuffles(design, stream)
    drift = _between_classes(labels, design.n_classes, (order - order.mean())[:, None])
    # Ties are broken at random, or the sheet's own order would pass for the run's.
    sequence = np.lexsort((stream.child("ties").orders(range(1), len(order))[0], order))
    blocks = (labels[:, sequence[1:]] == labels[:, sequence[:-1]]).sum(axis=1)
    return min(1.0, 2 * min(_p_value(drift), _p_value(blocks)))


def _between_classes(labels: Ints, n_classes: int, values: Floats) -> Floats:
    """For each labelling, Σ over classes and columns of (the class's sum)² / its size."""
    total = np.zeros(len(labels))
    for code in range(n_classes):
        members = labels == code
        total += ((members @ values) ** 2).sum(axis=1) / np.maximum(members.sum(axis=1), 1)
    return total


def replicate_variation(spectra: Floats, peaks: Ints, replicates: Ints) -> tuple[Ints, Floats]:
    """The tallest peaks, and each one's root-mean-square coefficient of variation in replicates."""
    tallest = np.sort(
        peaks[np.argsort(-np.nanmean(spectra[:, peaks], axis=0), kind="stable")[:_TOP_PEAKS]]
    )
    sets = [spectra[replicates == code][:, tallest] for code in np.unique(replicates)]
    sets = [heights for heights in sets if len(heights) > 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = [heights.var(axis=0, ddof=1) / heights.mean(axis=0) ** 2 for heights in sets]
    weights = [len(heights) - 1 for heights in sets]
    return tallest, np.sqrt(np.average(squares, axis=0, weights=weights))
