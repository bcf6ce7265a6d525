"""Put a new cohort on the training cohort's scale, feature by feature, without its outcome.

Standardising would assume that both cohorts have the same mix of classes. So the mix is estimated
first, from the shape of the new cohort along the training classes' differences, which no shift or
rescaling of a feature changes. Each feature then gets the mean and SD that this mix would have.
"""

from dataclasses import dataclass

import numpy as np

from panelforge.methods.arrays import Bools, Floats

FEWEST_SAMPLES = 12
# The training mix counts for so many samples.
_PRIOR_SAMPLES = 1.5
_STEPS = 50
_TILT = 5.0


@dataclass(frozen=True, eq=False)
class Anchors:
    means: Floats
    """Classes × features in the training cohort."""
    spreads: Floats
    """Within classes."""
    shares: Floats
    informative: Bools


def align(values: Floats, anchors: Anchors) -> tuple[Floats, Floats]:
    """The aligned samples × features, NaN kept, and the estimated share of each class."""
    known = ~np.isnan(values)
    counts = np.maximum(known.sum(axis=0), 1)
    z = np.where(known, values - np.nansum(values, axis=0) / counts, 0.0)
    spreads = np.sqrt((z**2).sum(axis=0) / counts)
    z /= np.where(spreads > 1e-12 * np.abs(np.nan_to_num(values[0])), spreads, np.inf)
    used = anchors.informative & z.any(axis=0) & (anchors.spreads > 0)
    shares = anchors.shares
    if used.any():
        shares = _mix(z[:, used], anchors.means[:, used] / anchors.spreads[used], shares)
    centre, spread = _moments(anchors.means, anchors.spreads, shares)
    return np.where(known, centre + spread * z, np.nan), shares


def _moments(means: Floats, spreads: Floats | float, shares: Floats) -> tuple[Floats, Floats]:
    centre = shares @ means
    return centre, np.sqrt(spreads**2 + shares @ (means - centre) ** 2)


def _mix(z: Floats, means: Floats, usual: Floats) -> Floats:
    """By a Gaussian mixture on the classes' discriminants, started from the training mix and from
    one tilted towards and away from each class. `means` are in SDs within classes."""
    _, strengths, axes = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    points = z @ axes[: len(usual) - 1][strengths[: len(usual) - 1] > 1e-9].T
    if not points.size:
        return usual
    tilts = np.eye(len(usual))[: 1 if len(usual) == 2 else None] * np.log(_TILT)
    fits = []
    for start in usual * np.exp(np.vstack([0 * tilts[:1], tilts, -tilts])):
        shares = start / start.sum()
        centre, spread = _moments(means, 1.0, shares)
        odds = (centre + spread * z) @ means.T - (means**2).sum(axis=1) / 2 + np.log(shares)
        memberships = 0.96 * np.eye(len(usual))[odds.argmax(axis=1)] + 0.04 / len(usual)
        fits.append(_fit_mixture(points, memberships, usual))
    likelihood, shares = max(fits, key=lambda fit: fit[0])
    # A mixture that is no likelier than one cloud is only half believed.
    cloud = -len(points) * (np.linalg.slogdet(_covariance(points))[1] + points.shape[1]) / 2
    return np.asarray(usual + (shares - usual) * (1 + np.tanh((likelihood - cloud) / 2)) / 2)


def _covariance(points: Floats) -> Floats:
    return np.asarray(points.T @ points / len(points) + 1e-6 * np.eye(points.shape[1]))


def _fit_mixture(points: Floats, memberships: Floats, usual: Floats) -> tuple[float, Floats]:
    """EM with a shared covariance. Returns the penalised log likelihood, and the shares."""
    total = _covariance(points)
    for _ in range(_STEPS):
        sizes = memberships.sum(axis=0) + 1e-9
        shares = (sizes + _PRIOR_SAMPLES * usual) / (len(points) + _PRIOR_SAMPLES)
        centres = memberships.T @ points / sizes[:, None]
        within = total - (centres.T * sizes) @ centres / len(points)
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        gaps = (points @ whitening)[:, None] - centres @ whitening
        logs = np.log(shares) - (gaps**2).sum(axis=2) / 2 + np.log(np.diag(whitening)).sum()
        densities = np.logaddexp.reduce(logs, axis=1)
        memberships = np.exp(logs - densities[:, None])
    return float(densities.sum() + _PRIOR_SAMPLES * usual @ np.log(shares / usual)), shares
