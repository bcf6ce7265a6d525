"""The curves of one candidate's held-out predictions."""

from functools import singledispatch
from typing import Any

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.diagnostics import clopper_pearson
from panelforge.methods.outcomes.class_measures import (
    CONFIDENCE_EDGES,
    FORECAST_STEPS,
    ClassEstimate,
)
from panelforge.methods.outcomes.estimate import Estimate
from panelforge.methods.outcomes.survival import RISK_GROUPS, Survival, SurvivalEstimate
from panelforge.methods.outcomes.values import ValueEstimate
from panelforge.methods.survival.cox import fit_cox
from panelforge.methods.survival.curves import kaplan_meier
from panelforge.tasks.evaluation.summary import Curve, RiskGroup

_MOST_POINTS = 1000


def curve(*series: Floats) -> Curve:
    step = -(-len(series[0]) // _MOST_POINTS) or 1
    kept = np.unique(np.r_[: len(series[0]) : step, len(series[0]) - 1])
    rounded = ([float(f"{x:.5g}") for x in np.nan_to_num(own[kept])] for own in series)
    return Curve.model_validate(dict(zip(("x", "y", "low", "high"), rounded, strict=False)))


@singledispatch
def figures_of(estimate: Estimate, classes: list[str]) -> dict[str, Any]:
    """Fields of `HeldOutFigures`; its one calibration curve is called "model"."""
    raise NotImplementedError


def _bands(samples: float) -> int:
    return int(np.clip(samples // 25, 2, 10))


def _decision(risks: Floats, goods: Floats, harms: Floats) -> dict[str, Curve]:
    """Net benefit, from the shares rightly and wrongly treated: if all are, then at each risk."""
    odds = risks / (1 - risks)
    return {
        "the model": curve(risks, goods[1:] - odds * harms[1:]),
        "treat all": curve(risks, goods[0] - odds * harms[0]),
    }


@figures_of.register
def _of_classes(estimate: ClassEstimate, classes: list[str]) -> dict[str, Any]:
    sums, positive = estimate.sums, estimate.positive
    first, last = np.flatnonzero(sums.confidences.any(axis=0))[[0, -1]]
    wrong, right = sums.confidences[:, first : last + 1].tolist()
    edges = CONFIDENCE_EDGES[first : last + 2].round(2).tolist()
    codes = range(len(classes)) if positive is None else [positive]
    curves = {classes[code]: estimate.roc(code) for code in codes}
    found = {
        "classes": classes,
        "confusion": estimate.confusion.tolist(),
        "confidence": {"edges": edges, "right": right, "wrong": wrong},
        "roc": {name: curve(*own) for name, own in curves.items() if len(own[0]) > 2},
    }
    if not sums.forecasts.any():
        return found
    (false, true), total = sums.forecast_counts, sums.forecast_counts.sum()
    trials = estimate.independent(sums.forecasts)
    bands = (np.cumsum(false + true) - (false + true) / 2) * _bands(trials) // (total + 1)
    counts, hits, chances = (
        np.bincount(bands.astype(int), x) for x in (false + true, true, sums.forecast_sums)
    )
    counts, hits, chances = (x[counts > 0] for x in (counts, hits, chances))
    scale = trials / estimate.inflation / total
    ends = np.array([clopper_pearson(*own) for own in scale * np.c_[hits, counts]])
    found["calibration"] = {"model": curve(chances / counts, hits / counts, *ends.T)}
    if positive is not None:
        steps = np.arange(2, FORECAST_STEPS - 9, 2)
        harms, goods = sums.forecast_counts[:, ::-1].cumsum(axis=1)[:, ::-1] / total
        at = np.r_[0, steps]
        found["decision"] = _decision(steps / FORECAST_STEPS, goods[at], harms[at])
    return found


@figures_of.register
def _of_survival(estimate: SurvivalEstimate, classes: list[str]) -> dict[str, Any]:
    """A sample joins the risk group that it was given most often."""
    sums = estimate.sums
    if not (seen := sums.forecasts > 0).any():
        return {}
    outcome = estimate.outcome.take(np.flatnonzero(seen))
    times, events = outcome.times, outcome.events
    high = 2 * sums.high_risk[seen] > sums.forecasts[seen]
    free = sums.event_free[seen] / sums.forecasts[seen]
    marks = np.arange(6.0) * float(f"{times.max() / 5.5:.1g}")
    groups = []
    for name, own in zip(RISK_GROUPS, (~high, high), strict=True):
        if own.any():
            km = kaplan_meier(times[own], events[own])
            line = curve(np.r_[0, km.times], np.r_[1, km.survival])
            counts = {"samples": int(own.sum()), "events": int(events[own].sum())}
            groups.append(
                RiskGroup(name=name, curve=line, at_risk=km.at_risk_at(marks).tolist(), **counts)
            )
    ratio = None
    if len(groups) == 2 and all(group.events for group in groups):
        ratio = float(np.exp(fit_cox(high[:, None].astype(float), times, events).coefficients[0]))
    return {
        "risk_groups": groups,
        "at_risk_times": marks.tolist(),
        "hazard_ratio": ratio,
        "calibration": {"model": _survival_calibration(outcome, free, estimate.inflation)},
        "decision": _survival_decision(outcome, free),
    }


def _survival_calibration(outcome: Survival, free: Floats, inflation: float) -> Curve:
    """Observed against predicted risk, in bands of `free`, the chance of being event-free."""
    bands, points = min(_bands(outcome.events.sum() * 1.5), len(free)), []
    for rows in np.array_split(np.argsort(-free, kind="stable"), bands):
        times, events = outcome.times[rows], outcome.events[rows]
        km = kaplan_meier(times, events)
        risk = 1 - float(km.survival_at(outcome.horizon))
        known = km.at_risk_at(outcome.horizon) + events @ (times < outcome.horizon)
        trials = float(known / inflation)
        points.append((1 - free[rows].mean(), risk, *clopper_pearson(risk * trials, trials)))
    return curve(*np.array(points).T)


def _survival_decision(outcome: Survival, free: Floats) -> dict[str, Curve]:
    """As Vickers et al. (2008) define it under censoring."""
    risks, shares = np.arange(1, 48) / 50, []
    for risk in (0.0, *risks):
        acted, spared = 1 - free >= risk, 1.0
        if acted.any():
            km = kaplan_meier(outcome.times[acted], outcome.events[acted])
            spared = float(km.survival_at(outcome.horizon))
        shares.append(acted.mean() * np.array([1 - spared, spared]))
    return _decision(risks, *np.array(shares).T)


@figures_of.register
def _of_values(estimate: ValueEstimate, classes: list[str]) -> dict[str, Any]:
    sums, outcome, seen = estimate.sums, estimate.outcome, estimate.sums.tested > 0
    errors = sums.errors[seen] / sums.tested[seen] * outcome.unit
    return {"scatter": curve(outcome.values[seen], outcome.values[seen] + errors)}
