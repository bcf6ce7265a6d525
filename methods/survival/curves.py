"""Kaplan–Meier curves and the log-rank test, as `survfit` and `survdiff`."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Curve:
    """One entry for each distinct time, whether of an event or of censoring."""

    times: Floats
    at_risk: Ints
    events: Ints
    censored: Ints
    survival: Floats
    lower: Floats
    """Greenwood's interval on the log scale; NaN once the curve is at zero."""
    upper: Floats

    def survival_at(self, times: Floats | float) -> Floats:
        return np.asarray(np.append(1, self.survival)[np.searchsorted(self.times, times, "right")])

    def at_risk_at(self, times: Floats | float) -> Ints:
        return np.asarray(np.append(self.at_risk, 0)[np.searchsorted(self.times, times)])


@dataclass(frozen=True)
class LogRank:
    chi_square: float
    degrees: int
    p: float
    observed: Floats
    """Events in each group, in the groups' sorted order."""
    expected: Floats


def kaplan_meier(times: Floats, events: Bools, level: float = 0.95) -> Curve:
    distinct, codes, leaving = np.unique(times, return_inverse=True, return_counts=True)
    happened = np.bincount(codes, events).astype(np.int64)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    survival = np.cumprod(1 - happened / at_risk)
    left = np.where(at_risk > happened, at_risk - happened, np.nan)
    errors = np.sqrt(np.cumsum(happened / (at_risk * left)))
    margin = np.exp(NormalDist().inv_cdf((1 + level) / 2) * errors)
    lower, upper = survival / margin, np.minimum(survival * margin, 1)
    return Curve(distinct, at_risk, happened, leaving - happened, survival, lower, upper)


def log_rank(times: Floats, events: Bools, groups: NDArray[Any]) -> LogRank:
    """Its P is not valid for groups that were learnt from these outcomes, even if held out."""
    from scipy.special import chdtrc

    distinct, when = np.unique(times, return_inverse=True)
    names, codes = np.unique(groups, return_inverse=True)
    leaving = np.zeros((len(distinct), len(names)))
    np.add.at(leaving, (when, codes), 1)
    at_risk = np.cumsum(leaving[::-1], axis=0)[::-1]
    totals, happened = at_risk.sum(axis=1), np.bincount(when, events)
    shares = at_risk / totals[:, None]
    observed, expected = np.bincount(codes, events).astype(float), happened @ shares
    spread = happened * (totals - happened) / np.maximum(totals - 1, 1)
    covariance = np.diag(spread @ shares) - (shares.T * spread) @ shares
    variances, axes = np.linalg.eigh(covariance)
    known = variances > 1e-10 * (1 + spread.sum())
    chi_square = float((((observed - expected) @ axes[:, known]) ** 2 / variances[known]).sum())
    degrees = int(known.sum())
    p = float(chdtrc(degrees, chi_square)) if degrees else 1.0
    return LogRank(chi_square, degrees, p, observed, expected)
