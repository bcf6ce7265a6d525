"""Kaplan–Meier curves, as `survfit`."""

from dataclasses import dataclass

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

    def survival_at(self, times: Floats | float) -> Floats:
        return np.asarray(np.append(1, self.survival)[np.searchsorted(self.times, times, "right")])

    def at_risk_at(self, times: Floats | float) -> Ints:
        return np.asarray(np.append(self.at_risk, 0)[np.searchsorted(self.times, times)])


def kaplan_meier(times: Floats, events: Bools) -> Curve:
    distinct, codes, leaving = np.unique(times, return_inverse=True, return_counts=True)
    happened = np.bincount(codes, events).astype(np.int64)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    survival = np.cumprod(1 - happened / at_risk, dtype=np.float64)
    return Curve(distinct, at_risk, happened, leaving - happened, survival)
