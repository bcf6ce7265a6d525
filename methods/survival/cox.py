"""Cox's proportional hazards with Efron's ties, as `survival::coxph`. A risk is a log hazard."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.survival.risk_sets import RiskSets

_Strata = list[tuple[Ints, RiskSets]]
_MOST_STEPS = 50


@dataclass(frozen=True)
class CoxFit:
    coefficients: Floats
    covariance: Floats
    """The inverse of the penalised information: huge for what the data do not determine."""
    log_likelihood: float
    """Partial, without the penalty."""


def fit_cox(
    values: NDArray[Any],
    times: Floats,
    events: Bools,
    *,
    strata: NDArray[Any] | None = None,
    ridge: float | Floats = 0.0,
    offset: Floats | None = None,
) -> CoxFit:
    """Maximise the log likelihood less Σ ridge × coefficient² / 2, for samples × columns.

    Where the likelihood rises for ever, the fit ends when it has all but stopped rising.
    """
    events = np.asarray(events, dtype=bool)
    parts = _strata(times, events, strata)
    standard, spreads = _standardised(values)
    ridges = ridge / spreads**2
    start = np.zeros(len(times)) if offset is None else offset

    def objective(coefficients: Floats) -> float:
        own = _log_likelihood(parts, events, start + standard @ coefficients)
        return own - float(ridges @ coefficients**2) / 2

    coefficients = np.zeros(len(spreads))
    best, gain = objective(coefficients), np.inf
    for steps in range(_MOST_STEPS + 1):
        risks = start + standard @ coefficients
        expected, information = _information(parts, risks, standard)
        information += np.diag(ridges + _trace(events))
        if gain <= 1e-10 * (1 + abs(best)) or steps == _MOST_STEPS:
            break
        step = np.linalg.solve(information, (events - expected) @ standard - ridges * coefficients)
        gain = 0.0
        for _ in range(40):
            if (reached := objective(coefficients + step)) >= best:
                coefficients, best, gain = coefficients + step, reached, reached - best
                break
            step /= 2
    covariance = np.linalg.inv(information) / np.outer(spreads, spreads)
    return CoxFit(coefficients / spreads, covariance, _log_likelihood(parts, events, risks))


def martingale_residuals(
    times: Floats, events: Bools, risks: Floats | None = None, strata: NDArray[Any] | None = None
) -> Floats:
    """Each sample's event less its expected events."""
    risks = np.zeros(len(times)) if risks is None else risks
    return np.asarray(events - _expected(_strata(times, events, strata), risks))


def baseline_hazard(times: Floats, events: Bools, risks: Floats, at: float) -> float:
    """The cumulative hazard at a risk of zero, so centre the risks. The chance of being
    event-free at that time is exp(−hazard × exp(risk)).
    """
    sets = RiskSets.of(times, events)
    steps = 1 / sets.sums(_hazards(risks))
    return float(steps[times[sets.order[sets.first]] <= at].sum() * np.exp(-risks.max()))


def _strata(times: Floats, events: Bools, strata: NDArray[Any] | None) -> _Strata:
    codes = np.zeros(len(times)) if strata is None else np.unique(strata, return_inverse=True)[1]
    order = np.argsort(codes, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return [(rows, RiskSets.of(times[rows], events[rows])) for rows in members]


def _standardised(values: NDArray[Any]) -> tuple[Floats, Floats]:
    centred = np.subtract(values, values[0], dtype=float)
    centred -= centred.mean(axis=0)
    spreads = centred.std(axis=0)
    spreads[spreads == 0] = 1
    return centred / spreads, spreads


def _hazards(risks: Floats) -> Floats:
    return np.asarray(np.exp(_relative(risks)))


def _relative(risks: Floats) -> Floats:
    """Risks less the largest, and no lower than leaves a hazard's square above zero."""
    return np.asarray(np.maximum(risks - risks.max(), -300.0))


def _trace(events: Bools) -> float:
    """A trace of a ridge, so that collinear columns share their effect."""
    return 1e-11 * (1 + int(np.count_nonzero(events)))


def _log_likelihood(parts: _Strata, events: Bools, risks: Floats) -> float:
    total = 0.0
    for rows, sets in parts:
        own = _relative(risks[rows])
        total += own[events[rows]].sum() - np.log(sets.sums(np.exp(own))).sum()
    return float(total)


def _expected(parts: _Strata, risks: Floats) -> Floats:
    expected = np.empty(len(risks))
    for rows, sets in parts:
        hazards = _hazards(risks[rows])
        expected[rows] = hazards * sets.accrued(1 / sets.sums(hazards))
    return expected


def _information(parts: _Strata, risks: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each sample's expected events, and the information about the columns' coefficients."""
    expected, between = np.empty(len(risks)), np.zeros((values.shape[1],) * 2)
    for rows, sets in parts:
        hazards = _hazards(risks[rows])
        steps = 1 / sets.sums(hazards)
        expected[rows] = hazards * sets.accrued(steps)
        means = sets.sums(hazards[:, None] * values[rows]) * steps[:, None]
        between += means.T @ means
    weighted = values * np.sqrt(expected)[:, None]
    return expected, weighted.T @ weighted - between
