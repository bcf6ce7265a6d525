"""Cox's proportional hazards with Efron's ties, as `survival::coxph`. A risk is a log hazard."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.matrix import Matrix, by_rows
from panelforge.methods.survival.risk_sets import RiskSets

_Strata = list[tuple[Ints, RiskSets]]
_MOST_STEPS = 50
# With more columns, forming the information costs more than all the products that a step needs.
_MOST_SOLVED_DIRECTLY = 150


@dataclass(frozen=True)
class CoxFit:
    coefficients: Floats
    log_likelihood: float
    """Partial, without the penalty."""
    _information: Callable[[], Floats]

    @property
    def covariance(self) -> Floats:
        """The inverse of the penalised information: huge for what the data do not determine."""
        information = self._information()
        units = np.sqrt(np.outer(information.diagonal(), information.diagonal()))
        return np.asarray(np.linalg.inv(information / units) / units)


def fit_cox(
    values: Matrix,
    times: Floats,
    events: Bools,
    *,
    covariates: Floats | None = None,
    strata: NDArray[Any] | None = None,
    ridge: float | Floats = 0.0,
    offset: Floats | None = None,
) -> CoxFit:
    """Maximise the log likelihood less Σ ridge × coefficient² / 2, for samples × columns.

    Any `covariates` are further columns. Where the likelihood rises for ever, the fit ends when it
    has all but stopped rising.
    """
    events = np.asarray(events, dtype=bool)
    parts = _strata(times, events, strata)
    standard, spreads = _standardised(values, covariates)
    ridges = ridge / spreads**2
    start = np.zeros(len(times)) if offset is None else offset

    def objective(coefficients: Floats) -> float:
        own = _log_likelihood(parts, events, start + standard @ coefficients)
        return own - float(ridges @ coefficients**2) / 2

    coefficients = np.zeros(len(spreads))
    best, gain = objective(coefficients), np.inf
    for steps in range(_MOST_STEPS + 1):
        risks = start + standard @ coefficients
        information = _Information(parts, risks, standard, ridges + _trace(events))
        if gain <= 1e-10 * (1 + abs(best)) or steps == _MOST_STEPS:
            break
        step = information.solve((events - information.expected) @ standard - ridges * coefficients)
        gain = 0.0
        for _ in range(40):
            if (reached := objective(coefficients + step)) >= best:
                coefficients, best, gain = coefficients + step, reached, reached - best
                break
            step /= 2
    return CoxFit(
        coefficients / spreads,
        _log_likelihood(parts, events, risks),
        lambda: information.matrix() * np.outer(spreads, spreads),
    )


def martingale_residuals(
    times: Floats, events: Bools, risks: Floats | None = None, strata: NDArray[Any] | None = None
) -> Floats:
    """Each sample's event less its expected events."""
    risks = np.zeros(len(times)) if risks is None else risks
    return np.asarray(events - _expected(_at_risk(_strata(times, events, strata), risks)))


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


def _standardised(values: Matrix, covariates: Floats | None) -> tuple[Floats, Floats]:
    covariates = np.empty((len(values), 0)) if covariates is None else covariates
    standard = np.empty((len(values), values.shape[1] + covariates.shape[1]))
    for rows, block in by_rows(values):
        np.concatenate([block, covariates[rows]], axis=1, out=standard[rows])
    standard -= standard[0].copy()
    standard -= standard.mean(axis=0)
    spreads = np.sqrt(np.einsum("ij,ij->j", standard, standard) / len(values))
    spreads[spreads == 0] = 1
    standard /= spreads
    return standard, spreads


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


class _AtRisk(NamedTuple):
    """One stratum at some risks."""

    rows: Ints
    sets: RiskSets
    hazards: Floats
    steps: Floats
    """One over the hazard at risk, at each event."""


def _at_risk(parts: _Strata, risks: Floats) -> list[_AtRisk]:
    hazards = ((rows, sets, _hazards(risks[rows])) for rows, sets in parts)
    return [_AtRisk(rows, sets, own, 1 / sets.sums(own)) for rows, sets, own in hazards]


def _expected(strata: list[_AtRisk]) -> Floats:
    expected = np.empty(sum(len(stratum.rows) for stratum in strata))
    for rows, sets, hazards, steps in strata:
        expected[rows] = hazards * sets.accrued(steps)
    return expected


class _Information:
    """About the columns' coefficients at some risks, with `ridges` on its diagonal."""

    def __init__(self, parts: _Strata, risks: Floats, values: Floats, ridges: Floats) -> None:
        self._strata, self._values, self._ridges = _at_risk(parts, risks), values, ridges
        self.expected = _expected(self._strata)

    def matrix(self) -> Floats:
        weighted = self._values * np.sqrt(self.expected)[:, None]
        found: Floats = weighted.T @ weighted + np.diag(self._ridges)
        for rows, sets, hazards, steps in self._strata:
            means = sets.sums(hazards[:, None] * self._values[rows]) * steps[:, None]
            found -= means.T @ means
        return found

    def _times(self, way: Floats) -> Floats:
        moves = self._values @ way
        pulls = self.expected * moves
        for rows, sets, hazards, steps in self._strata:
            pulls[rows] -= hazards * sets.accrued(steps**2 * sets.sums(hazards * moves[rows]))
        return np.asarray(pulls @ self._values + self._ridges * way)

    def solve(self, scores: Floats) -> Floats:
        if len(scores) <= _MOST_SOLVED_DIRECTLY:
            return np.asarray(np.linalg.solve(self.matrix(), scores), dtype=float)
        from scipy.sparse.linalg import LinearOperator, cg

        operator = LinearOperator((len(scores),) * 2, self._times, dtype=float)
        return np.asarray(cg(operator, scores, rtol=1e-3)[0])
