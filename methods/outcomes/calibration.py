"""The second stage of a model: a few numbers learnt from scores of samples that it had not seen.

A model's scores on its own training samples flatter it. Out-of-fold scores do not, so they can
say what a score means, how much it adds to the clinical covariates (Tibshirani and Efron's
pre-validation), and where a threshold lies.
"""

from dataclasses import dataclass

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.covariates import centred

LEAST_SLOPE = 1e-6
"""Of a standardised score. One that tells nothing is flattened, but never turned round."""


@dataclass(frozen=True)
class CallRule:
    """What calibration may change, beyond adding probabilities."""

    restate: bool = False
    """Give calibrated values and confidences in place of the model's own."""
    specificity: float | None = None
    sensitivity: float | None = None

    @property
    def has_threshold(self) -> bool:
        return bool(self.specificity or self.sensitivity)


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """For each of several training sets, scores of its samples by models that had not seen them."""

    rows: Ints
    """The samples; one may appear several times."""
    scores: Floats
    """Sets × rows × outputs."""
    weights: Floats
    """Sets × rows. They add up to 1 for each sample of the set, and are 0 outside it."""
    covariates: Floats
    """Rows × terms, with NaN for gaps."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Every array has a first axis of training sets."""

    slopes: Floats
    intercepts: Floats
    """Sets × outputs."""
    means: Floats
    """Sets × terms: the covariates' centres, which also fill their gaps."""
    weights: Floats
    """Sets × terms × outputs."""
    cuts: Floats
    """Sets × outputs: taken from the linear predictor before a call or a risk group is made."""

    def linear(self, sets: Ints, scores: Floats, covariates: Floats) -> Floats:
        """Rows × outputs, each row by its own set's calibration."""
        linear = self.slopes[sets, None] * scores + self.intercepts[sets]
        if covariates.shape[1]:
            terms = centred(covariates, self.means[sets])
            linear += (terms[:, :, None] * self.weights[sets]).sum(axis=1)
        return np.asarray(linear)


def standardised_terms(held: OutOfFold) -> tuple[Floats, Floats, Floats]:
    """Sets × rows × terms with gaps filled, and each set's means and SDs."""
    weights = held.weights[:, :, None]
    known = weights * ~np.isnan(held.covariates)
    means = (known * np.nan_to_num(held.covariates)).sum(axis=1)
    means /= np.maximum(known.sum(axis=1), 1e-9)
    terms = centred(held.covariates, means[:, None])
    spreads = np.sqrt((weights * terms**2).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9))
    spreads = np.where(spreads > 1e-12 * np.abs(means), spreads, np.inf)
    return terms / spreads[:, None], means, spreads
