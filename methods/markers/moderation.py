"""The prior that features' variances share (Smyth 2004), as `limma::squeezeVar` estimates it."""

from dataclasses import dataclass

import numpy as np

from panelforge.methods.arrays import Floats

_AS_GOOD_AS_INFINITE = 1e15


@dataclass(frozen=True, eq=False)
class VariancePrior:
    freedom: float
    variances: Floats
    """For each feature."""

    @classmethod
    def of(cls, variances: Floats, freedoms: Floats, means: Floats | None) -> "VariancePrior":
        """Match the moments of the log variances that are not NaN. With `means`, the prior
        follows a natural spline in them.
        """
        from scipy.special import digamma, polygamma

        used = ~np.isnan(variances)
        if used.sum() < 2:
            return cls(0.0, np.zeros(len(variances)))
        own, halves = variances[used], freedoms[used] / 2
        own = np.maximum(own, 1e-5 * (np.median(own) or 1.0))
        distinct, places, counts = np.unique(halves, return_inverse=True, return_counts=True)
        logs = np.log(own) - (digamma(distinct) - np.log(distinct))[places]
        basis = np.ones((len(used), 1)) if means is None else _spline(means, means[used])
        weights, _, rank, _ = np.linalg.lstsq(basis[used], logs)
        fitted = basis @ weights
        excess = np.square(logs - fitted[used]).sum() / (len(logs) - rank)
        excess -= np.average(polygamma(1, distinct), weights=counts)
        if excess <= 0:
            flat = basis.shape[1] == 1
            return cls(_AS_GOOD_AS_INFINITE, basis[:, 0] * own.mean() if flat else np.exp(fitted))
        half = 0.5 + 1 / excess
        for _ in range(50):  # Newton's method on 1 / trigamma, which is nearly straight
            trigamma = polygamma(1, half)
            half += (change := trigamma * (1 - trigamma / excess) / polygamma(2, half))
            if abs(change) < 1e-10 * half:
                break
        return cls(float(2 * half), np.exp(fitted + digamma(half) - np.log(half)))


def _spline(x: Floats, among: Floats) -> Floats:
    """A basis of natural cubic splines with up to four knots, at even quantiles of `among`."""
    count = 1 + (len(among) >= 3) + (len(among) >= 6) + (len(among) >= 30)
    knots = np.unique(np.quantile(among, np.linspace(0, 1, min(count, len(np.unique(among))))))
    if len(knots) < 2:
        return np.ones((len(x), 1))
    x, knots = ((each - knots[0]) / np.ptp(knots) for each in (x, knots))
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, slopes[:, :-1] - slopes[:, -1:]])
