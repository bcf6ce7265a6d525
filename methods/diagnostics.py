"""The statistics of a diagnostic test on independent samples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, ndtr

from panelforge.methods.arrays import Floats

_LEVEL = 0.95


def clopper_pearson(hits: float, trials: float) -> tuple[float, float]:
    """The exact two-sided 95% interval of a proportion. Effective counts may be fractional."""
    tail, misses = (1 - _LEVEL) / 2, trials - hits
    low = betaincinv(hits, misses + 1, tail) if hits > 1e-9 else 0.0
    high = betaincinv(hits + 1, misses, 1 - tail) if misses > 1e-9 else 1.0
    return float(low), float(high)


def binomial_tail(hits: float, trials: float, rate: float) -> float:
    """The chance of `hits` or more. Never 0."""
    tail = betainc(hits, trials - hits + 1, rate) if hits > 1e-9 else 1.0
    return max(float(tail), 1e-300)


def predictive_values(
    sensitivity: float, specificity: float, prevalence: float
) -> tuple[float, float]:
    """PPV and NPV in a population with that prevalence; NaN for a call that is never made."""
    right = (sensitivity * prevalence, specificity * (1 - prevalence))
    wrong = ((1 - specificity) * (1 - prevalence), (1 - sensitivity) * prevalence)
    ppv, npv = (a / (a + b) if a + b else np.nan for a, b in zip(right, wrong, strict=True))
    return ppv, npv


def binomial_power(cases: int, null: float, alternative: float) -> float:
    """The power of the exact one-sided test, at 5%, of a rate of `null` against a higher one."""
    hits = np.arange(1, cases + 1)
    rejecting = hits[betainc(hits, cases - hits + 1, null) <= 0.05]
    return binomial_tail(rejecting[0], cases, alternative) if len(rejecting) else 0.0


def cochran_armitage(events: ArrayLike, totals: ArrayLike) -> tuple[float, float]:
    """Chi-square (1 df) and P for a trend in proportions over ordered groups."""
    hits, trials = np.asarray(events, dtype=float), np.asarray(totals, dtype=float)
    levels = np.arange(len(trials))
    centred, rate = levels - trials @ levels / trials.sum(), hits.sum() / trials.sum()
    variance = rate * (1 - rate) * (trials @ centred**2)
    chi_square = float((hits @ centred) ** 2 / variance) if variance > 0 else 0.0
    return chi_square, _two_sided(np.sqrt(chi_square))


def jonckheere(groups: Sequence[ArrayLike], *, inflation: float = 1.0) -> tuple[float, float]:
    """The Jonckheere–Terpstra statistic and its two-sided normal P, for groups in their order.

    The variance allows for ties, which ordered calls are full of; clinfun's does not.
    """
    samples = [np.sort(np.asarray(group, dtype=float)) for group in groups]
    statistic = sum(
        (np.searchsorted(lower, upper, "left") + np.searchsorted(lower, upper, "right")).sum() / 2
        for at, lower in enumerate(samples)
        for upper in samples[at + 1 :]
    )
    sizes = np.array([len(sample) for sample in samples], dtype=float)
    total = sizes.sum(keepdims=True)
    tied = np.unique(np.concatenate(samples), return_counts=True)[1].astype(float)
    variance = inflation * _jonckheere_variance(total, sizes, tied)
    excess = statistic - (total[0] ** 2 - sizes @ sizes) / 4
    return float(statistic), _two_sided(excess / np.sqrt(variance)) if variance > 1e-9 else 1.0


def _jonckheere_variance(total: Floats, groups: Floats, ties: Floats) -> float:
    """Hollander and Wolfe's, from the sizes of the whole, of the groups and of the runs of ties."""

    def pairs(sizes: Floats, factor: Floats | float = 1.0) -> float:
        return float((sizes * (sizes - 1) * factor).sum())

    untied, in_groups, in_ties = (pairs(sizes, 2 * sizes + 5) for sizes in (total, groups, ties))
    triples = (
        pairs(groups, groups - 2) * pairs(ties, ties - 2) / max(36 * pairs(total, total - 2), 1)
    )
    doubles = pairs(groups) * pairs(ties) / max(8 * pairs(total), 1)
    return (untied - in_groups - in_ties) / 72 + triples + doubles


def _two_sided(z: float) -> float:
    return max(float(2 * ndtr(-abs(z))), 1e-300)
