"""The marker statistics and their permutation test, as the textbooks write them."""

import numpy as np
from scipy.stats import rankdata


def _moments(values):
    n = (~np.isnan(values)).sum(axis=0)
    mean = np.nansum(values, axis=0) / n
    return n, mean, np.nansum((values - mean) ** 2, axis=0)


def _against_rest(values, inside, statistic, sd_floor):
    (n1, mean1, ss1), (n0, mean0, ss0) = _moments(values[inside]), _moments(values[~inside])
    difference = np.where(np.abs(mean1 - mean0) < 1e-11, 0, mean1 - mean0)
    if statistic == "t":
        return difference / np.sqrt((ss1 + ss0) / (n1 + n0 - 2) * (1 / n1 + 1 / n0))
    if statistic == "wilcoxon":
        return n1 * (mean1 - (n1 + n0 + 1) / 2) / np.sqrt(n1 * n0 * (n1 + n0 + 1) / 12)
    sd1, sd0 = np.sqrt(ss1 / (n1 - 1)), np.sqrt(ss0 / (n0 - 1))
    if statistic == "welch":
        return difference / np.sqrt(sd1**2 / n1 + sd0**2 / n0)
    if sd_floor:
        sd1, sd0 = np.maximum(sd1, 0.2 * np.abs(mean1)), np.maximum(sd0, 0.2 * np.abs(mean0))
    return difference / (sd1 + sd0)


def _f(values, labels, n_classes):
    n, means, ss = np.stack([_moments(values[labels == k]) for k in range(n_classes)], axis=1)
    total, mean, _ = _moments(values)
    present = (n > 0).sum(axis=0)
    between = np.where(present > 1, np.nansum(n * (means - mean) ** 2, axis=0), np.nan)
    return between / (present - 1) / (ss.sum(axis=0) / (total - present))


def plain_scores(values, labels, n_classes, statistic, sd_floor=False):
    """Contrasts × features, with 0 for undefined and a million for infinite."""
    if statistic == "wilcoxon":
        values = rankdata(values, axis=0, nan_policy="omit")
    with np.errstate(all="ignore"):
        if statistic == "f":
            return np.minimum(np.nan_to_num(_f(values, labels, n_classes)), 1e12)[None]
        codes = [1] if n_classes == 2 else range(n_classes)
        scores = [_against_rest(values, labels == code, statistic, sd_floor) for code in codes]
    return np.clip(np.nan_to_num(scores), -1e6, 1e6)


def plain_test(observed, null):
    """Raw p, step-down maxT and pooled FDR from permutations × contrasts × features."""
    size, null = np.abs(observed).ravel(), np.abs(null).reshape(len(null), -1)
    bars, draws = size - 1e-10 * (1 + size), len(null) + 1
    order = np.argsort(size, kind="stable")
    maxima = np.maximum.accumulate(null[:, order], axis=1)
    adjusted = ((maxima >= bars[order]).sum(axis=0) + 1) / draws
    at_least = len(size) - np.searchsorted(size[order], bars[order])
    pooled = null.size - np.searchsorted(np.sort(null, axis=None), bars[order])
    results = np.empty((3, size.size))
    results[0] = ((null >= bars).sum(axis=0) + 1) / draws
    results[1, order] = np.maximum.accumulate(adjusted[::-1])[::-1]
    results[2, order] = np.minimum.accumulate((pooled + at_least) / draws / at_least).clip(max=1)
    return results.reshape(3, *observed.shape)


def _squares_left(values, terms):
    return np.square(values - terms @ np.linalg.lstsq(terms, values)[0]).sum(axis=0)


def plain_freedman_lane(values, nuisance, tested, orders, prior_freedom, prior_variances):
    """Orders × features: moderated F, refitted after each rearrangement of the residuals."""
    full = np.hstack([nuisance, tested])
    rank = np.linalg.matrix_rank(full)
    fitted = nuisance @ np.linalg.lstsq(nuisance, values)[0]
    scores = []
    for order in orders:
        moved = fitted + (values - fitted)[np.argsort(order)]
        left = _squares_left(moved, full)
        gain = (_squares_left(moved, nuisance) - left) / (rank - np.linalg.matrix_rank(nuisance))
        freedom = len(values) - rank + prior_freedom
        scores.append(gain * freedom / (left + prior_freedom * prior_variances))
    return np.array(scores)
