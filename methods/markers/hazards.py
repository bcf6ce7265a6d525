"""A Cox model for each feature, beside the covariates: its score test and its hazard ratio.

Newton's method runs for a block of features at once, each on the rows where it has values. Ties
are Efron's, as in `survival::coxph`.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.survival.cox import fit_cox, martingale_residuals

_MOST_STEPS = 30
_CLOSE_ENOUGH = 1e-6


@dataclass(frozen=True, eq=False)
class CoxModels:
    times: Floats
    events: Bools
    strata: Ints
    covariates: Floats
    """Rows × terms, independent and of a spread near 1."""

    @cached_property
    def _baseline(self) -> Floats:
        """The covariates' coefficients without any feature."""
        if not self.covariates.size:
            return np.empty(0)
        return fit_cox(self.covariates, self.times, self.events, strata=self.strata).coefficients

    def residuals(self) -> Floats:
        """A feature's score is its product with these."""
        risks = self.covariates @ self._baseline
        return martingale_residuals(self.times, self.events, risks, self.strata)

    @cached_property
    def _order(self) -> Ints:
        return np.lexsort((self.events, -self.times, self.strata))

    @cached_property
    def _rows(self) -> tuple[Floats, Ints, Bools]:
        """From each stratum's last time to its first: the terms, with a column of ones; the rows'
        runs, each of tied events or of censored rows; and which runs open a stratum.
        """
        order = self._order
        events, opens = self.events[order], np.diff(self.strata[order], prepend=-1) != 0
        changes = opens | (events != np.roll(events, 1))
        changes |= events & (np.diff(self.times[order], prepend=np.inf) != 0)
        terms = np.column_stack([np.ones(len(order)), self.covariates[order]])
        return terms, np.append(np.flatnonzero(changes), len(order)), opens[changes]

    def fit(self, block: Floats) -> Floats:
        """From rows × features: the score z, the log hazard ratio of a unit, its standard error,
        and that of a standard deviation. NaN where there is none, or it is infinite.
        """
        values = block[self._order]
        known = ~np.isnan(values)
        counts = np.maximum(known.sum(axis=0), 2)
        values = np.where(known, values - np.nansum(values, axis=0) / counts, 0.0)
        spreads = np.sqrt(np.square(values).sum(axis=0) / (counts - 1))
        values /= np.where(spreads > 0, spreads, 1)
        start = np.tile(np.append(self._baseline, 0.0), (len(spreads), 1))
        if self.covariates.size and not known.all():
            start = self._maximise(values, known, start, held=True)[0]
        fitted, errors, z = self._maximise(values, known, start, held=False)
        per_unit = 1 / np.where(spreads > 0, spreads, np.nan)
        slopes = np.where(np.isnan(errors), np.nan, fitted[:, -1])
        return np.array([z, slopes * per_unit, errors * per_unit, slopes])

    def _maximise(
        self, values: Floats, known: Bools, start: Floats, held: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The coefficients, and the last one's standard error and its score z at the start.

        With `held`, that coefficient stays where it is.
        """
        count, size = start.shape
        fitted, steps, best = start.copy(), np.zeros_like(start), np.full(count, -np.inf)
        errors, z, active = np.full(count, np.nan), np.full(count, np.nan), np.arange(count)
        for turn in range(_MOST_STEPS):
            tried = fitted[active] + steps[active]
            likelihoods, scores, information = self._derivatives(values, known, tried)
            if held:
                scores[:, -1] = information[:, -1, :-1] = information[:, :-1, -1] = 0.0
            information += 1e-11 * len(values) * np.eye(size)
            inverses = 1 / information if size == 1 else np.linalg.inv(information)
            onward = np.einsum("fab,fb->fa", inverses, scores)
            variances = inverses[:, -1, -1]
            own = np.sqrt(
                np.where((variances > 0) & (variances * len(values) < 1e8), variances, np.nan)
            )
            if not turn:
                z = onward[:, -1] / own
            rose = likelihoods >= best[active] - 1e-9 * len(values)
            steps[active[~rose]] /= 2
            risen = active[rose]
            fitted[risen], steps[risen], best[risen] = tried[rose], onward[rose], likelihoods[rose]
            gains = np.einsum("fa,fa->f", onward, scores)
            done = rose & (np.abs(onward[:, -1]) < _CLOSE_ENOUGH) & (gains < _CLOSE_ENOUGH)
            errors[active[done]] = own[done]
            fitted[active[done]] += onward[done]
            if done.all():
                break
            if done.any():
                active = active[~done]
                values, known = values.compress(~done, axis=1), known.compress(~done, axis=1)
        return fitted, errors, z

    def _derivatives(
        self, values: Floats, known: Bools, coefficients: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each feature's log likelihood, score and information."""
        terms, runs, opens = self._rows
        events, risks = self.events[self._order], values * coefficients[:, -1]
        if self.covariates.size:
            risks += terms[:, 1:] @ coefficients[:, :-1].T
        risks -= risks.max(axis=0)
        np.maximum(risks, -300.0, out=risks)
        risks *= known
        likelihoods = events @ risks
        hazards = np.exp(risks, out=risks)
        hazards *= known
        sums = _risk_set_sums(values, hazards, terms, events, runs, opens)
        return likelihoods - sums[0, 0], sums[1:, 0].T.copy(), sums[1:, 1:].T.copy()


@kernel
def _risk_set_sums(
    values: Floats, hazards: Floats, terms: Floats, events: Bools, runs: Ints, opens: Bools
) -> Floats:
    """Sums over events, in a square with a row for 1, each covariate and the feature: the log of
    the hazard at risk in the corner, the scores below it, and the information in the rest.
    """
    size, width = terms.shape[1] + 1, values.shape[1]
    out, at_risk = np.zeros((size, size, width)), np.zeros((size, size, width))
    tied, own = np.zeros((size, size, width)), np.zeros((size, width))
    means, scales = np.zeros((size, width)), np.zeros(width)
    deaths, gone, shares = np.zeros(width), np.zeros(width), np.zeros(width)
    for run in range(len(opens)):
        first, last = runs[run], runs[run + 1]
        has_ties = events[first] and last - first > 1
        if opens[run]:
            at_risk.fill(0.0)
        if has_ties:
            tied.fill(0.0)
        for j in range(width):
            deaths[j] = gone[j] = 0.0
        for row in range(first, last):
            for j in range(width):
                deaths[j] += hazards[row, j] > 0
            for a in range(size):
                term = terms[row, min(a, size - 2)]
                for j in range(width):
                    own[a, j] = term if a < size - 1 else values[row, j]
                for b in range(a + 1):
                    for j in range(width):
                        at_risk[a, b, j] += hazards[row, j] * own[a, j] * own[b, j]
                    if has_ties:
                        for j in range(width):
                            tied[a, b, j] += hazards[row, j] * own[a, j] * own[b, j]
        for row in range(first, last if events[first] else first):
            for j in range(width):
                there = hazards[row, j] > 0
                shares[j] = gone[j] / max(deaths[j], 1.0)
                gone[j] += there
                scales[j] = 1 / (at_risk[0, 0, j] - shares[j] * tied[0, 0, j]) if there else 0.0
            for j in range(width):
                if scales[j] > 0:
                    out[0, 0, j] -= math.log(scales[j])
            for a in range(1, size):
                term = terms[row, min(a, size - 2)]
                for j in range(width):
                    means[a, j] = (at_risk[a, 0, j] - shares[j] * tied[a, 0, j]) * scales[j]
                for j in range(width):
                    value = term if a < size - 1 else values[row, j]
                    out[a, 0, j] += value - means[a, j] if scales[j] > 0 else 0.0
                for b in range(1, a + 1):
                    for j in range(width):
                        product = (at_risk[a, b, j] - shares[j] * tied[a, b, j]) * scales[j]
                        out[a, b, j] += product - means[a, j] * means[b, j]
    for a in range(1, size):
        for b in range(1, a):
            for j in range(width):
                out[b, a, j] = out[a, b, j]
    return out
