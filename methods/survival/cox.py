"""Cox's proportional hazards with Efron's ties, as `survival::coxph`. A risk is a log hazard."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.survival.risk_sets import RiskSets

_Strata = list[tuple[Ints, RiskSets]]
_MOST_STEPS = 50
_COLUMNS_IN_CACHE = 1024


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


def score_z(
    values: NDArray[Any],
    times: Floats,
    events: Bools,
    *,
    covariates: Floats | None = None,
    strata: NDArray[Any] | None = None,
) -> Floats:
    """Each column's score test given the covariates; positive where a higher value brings the
    event sooner, and zero for a column that is constant or that the covariates determine.
    """
    parts = _strata(times, events, strata)
    given = _standardised(np.empty((len(times), 0)) if covariates is None else covariates)[0]
    risks = np.zeros(len(times))
    if given.size:
        risks = given @ fit_cox(given, times, events, strata=strata).coefficients
    expected, curved = _expected(parts, risks), _curved(parts, risks, given)
    factors = np.column_stack([expected, events - expected, curved])
    sums = np.zeros((1 + factors.shape[1], values.shape[1]))
    spare = np.empty((2, _COLUMNS_IN_CACHE))
    for rows, sets in parts:
        hazards = _hazards(risks[rows])
        # The squared means of tied events' risk sets, as a quadratic in two running sums.
        now, later = np.array([1 - sets.gone, sets.gone]) / sets.sums(hazards)
        terms = [now * now, 2 * now * later, later * later]
        quadratic = np.column_stack([np.bincount(sets.first, t, len(rows)) for t in terms])
        ends_tie = np.bincount(sets.after - 1, sets.gone, len(rows)) > 0
        ordered = rows[sets.order], hazards[sets.order], quadratic.astype(float), ends_tie
        _score_sums(values, *ordered, factors, sums, spare)
    squares, scores, shared, means = sums[0], sums[1], sums[2:-1], sums[-1]
    explained = np.linalg.inv(given.T @ curved + _trace(events) * np.eye(len(shared))) @ shared
    variances = squares - means - np.einsum("ij,ij->j", shared, explained)
    varies = variances > 1e-8 * squares
    return np.asarray(scores * varies / np.sqrt(np.where(varies, variances, 1)))


@kernel
def _score_sums(
    values: NDArray[Any],
    rows: Ints,
    hazards: Floats,
    quadratic: Floats,
    ends_tie: Bools,
    factors: Floats,
    sums: Floats,
    spare: Floats,
) -> None:
    """Add to `sums` each column's square times the first factor, the column times each other
    factor, and its squared means over the risk sets. One pass, from the last time to the first.
    """
    tail, beyond = spare[0], spare[1]
    for start in range(0, values.shape[1], len(tail)):
        width = min(len(tail), values.shape[1] - start)
        origin, squares, means = values[rows[-1]][start:], sums[0][start:], sums[-1][start:]
        for j in range(width):
            tail[j] = beyond[j] = 0.0
        for at in range(len(rows) - 1, -1, -1):
            row, own = values[rows[at]][start:], factors[rows[at]]
            if ends_tie[at]:
                for j in range(width):
                    beyond[j] = tail[j]
            hazard, expected = hazards[at], own[0]
            for j in range(width):
                value = np.float64(row[j]) - origin[j]
                tail[j] += hazard * value
                squares[j] += expected * value * value
            for k in range(1, len(own)):
                out, factor = sums[k][start:], own[k]
                for j in range(width):
                    out[j] += factor * (np.float64(row[j]) - origin[j])
            a, b, c = quadratic[at, 0], quadratic[at, 1], quadratic[at, 2]
            if a:
                for j in range(width):
                    means[j] += (a * tail[j] + b * beyond[j]) * tail[j] + c * beyond[j] ** 2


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


def _curved(parts: _Strata, risks: Floats, values: Floats) -> Floats:
    """The information about the samples' risks, samples × samples, times `values`."""
    curved = np.empty(values.shape)
    for rows, sets in parts:
        hazards, own = _hazards(risks[rows])[:, None], values[rows]
        steps = 1 / sets.sums(hazards)
        means = sets.sums(hazards * own) * steps
        curved[rows] = hazards * (own * sets.accrued(steps) - sets.accrued(means * steps))
    return curved
