"""Kaplan–Meier curves, as `survfit`."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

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


def kaplan_meier(times: Floats, events: Bools, level: float = 0.95) -> Curve:
    distinct, codes, leaving = np.unique(times, return_inverse=True, return_counts=True)
    happened = np.bincount(codes, events).astype(np.int64)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    survival = np.cumprod(1 - happened / at_risk, dtype=np.float64)
    left = np.where(at_risk > happened, at_risk - happened, np.nan)
    errors = np.sqrt(np.cumsum(happened / (at_risk * left)))
    margin = np.exp(NormalDist().inv_cdf((1 + level) / 2) * errors)
    lower, upper = survival / margin, np.minimum(survival * margin, 1)
    return Curve(distinct, at_risk, happened, leaving - happened, survival, lower, upper)
