"""Whether some features are in a set more often than the measured ones are."""

import numpy as np
from scipy.special import gammaln

from panelforge.methods.arrays import Floats, Ints


def hypergeometric(total: int, marked: int, drawn: int) -> Floats:
    """The chance of 0, 1, … `drawn` marked items in a draw without replacement."""
    hits = np.arange(max(0, drawn + marked - total), min(marked, drawn) + 1)
    chances = np.zeros(drawn + 1)
    chances[hits] = np.exp(
        _log_ways(marked, hits) + _log_ways(total - marked, drawn - hits) - _log_ways(total, drawn)
    )
    return chances


def _log_ways(items: int, chosen: int | Ints) -> Floats:
    return np.asarray(gammaln(items + 1) - gammaln(chosen + 1) - gammaln(items - chosen + 1))


def enrichment_p(total: int, set_sizes: Ints, drawn: int, hits: Ints) -> Floats:
    """One-sided Fisher p of each set: at least so many hits among `drawn` of `total` features."""
    p = np.ones(len(hits))
    for size in np.unique(set_sizes):
        tails = np.cumsum(hypergeometric(total, size, drawn)[::-1])[::-1]
        p[set_sizes == size] = tails[hits[set_sizes == size]]
    return np.clip(p, np.finfo(float).tiny, 1.0)


def benjamini_hochberg(p: Floats) -> Floats:
    order = np.argsort(p, kind="stable")[::-1]
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return adjusted
