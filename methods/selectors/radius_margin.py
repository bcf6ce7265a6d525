"""Radius-margin scaling: give each feature a scale, and lower the bound R²‖w‖² on an SVM's errors.

R is the radius of the smallest ball round the scaled samples, and ‖w‖² is summed over the SVMs.
The bound is for a hard margin, so slack is squared, which adds 1/C to the Gram matrix's diagonal.
"""

from collections.abc import Sequence

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.binary import signs_of, solving_seconds
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.rfe import weakest
from panelforge.methods.kernels.svm import check_samples, fit_svms
from panelforge.methods.matrix import Matrix, centred_columns
from panelforge.methods.options import StepOptions
from panelforge.methods.selectors.base import Panel, Selector
from panelforge.methods.steps import Shape, Training

_LONGEST_STEP = 0.5  # in the logarithm of a squared scale
_NO_SHARE = 1e-10  # or rounding would steer a feature that is constant among the deciding samples
_TOLERANCE = 1e-9
_MOVES_PER_SAMPLE = 1000


class RadiusMargin(Selector):
    title = "radius-margin scaling"
    words = (
        "descent on the radius-margin bound of linear SVMs, dropping the fifth of the features "
        "with the smallest scales after each step (Weston et al. 2000; Chapelle et al. 2002)"
    )
    keys = ("c",)

    @classmethod
    def refuse(cls, options: StepOptions, shape: Shape) -> None:
        check_samples(shape.samples)

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        design = training.design
        signs = signs_of(self.model.scheme(self.options), design.labels, design.n_classes)
        ranking = _rank(training.matrix, signs, self.options.c, sizes[0])
        return [Panel.leading(ranking, size) for size in sizes]

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        rounds = 1 + np.log(max(shape.features / sizes[0], 1)) / np.log(1.25)
        solving = 6e-5 + solving_seconds(self.model.scheme(self.options), shape) / 3
        cells = shape.samples * shape.features
        return float(rounds * solving + cells * (6e-9 + 9e-11 * shape.samples))


def _rank(x: Matrix, signs: Floats, c: float, smallest: int) -> Ints:
    """Features, best first. The first k are right for any k from `smallest`."""
    scaled, remaining = centred_columns(x), np.arange(x.shape[1])
    ranking, squared_scales, ball = remaining.copy(), np.ones(len(scaled)), np.eye(1, len(x))[0]
    while True:
        gram = scaled.T @ scaled
        gram.flat[:: len(x) + 1] += 1 / c
        # A coefficient is C times a slack, so it never reaches this cost.
        coefficients, _ = fit_svms(gram, signs, c * len(x))
        _enclose(gram, ball)
        weights = scaled @ coefficients.T
        steps = _steps(np.einsum("ij,ij->i", weights, weights), _variances(scaled, ball))
        squared_scales *= steps
        count, dropping = len(scaled), max(1, len(scaled) // 5)
        last = count - dropping < smallest
        [dropped], [staying] = weakest(squared_scales[None], count if last else dropping)
        ranking[count - len(dropped) : count] = remaining[dropped[::-1]]
        if last:
            return ranking
        kept = np.flatnonzero(staying)
        mean = squared_scales[kept].mean()  # held at 1, so that C keeps its meaning
        remaining, squared_scales = remaining[kept], squared_scales[kept] / mean
        _keep(scaled, kept, np.sqrt(steps[kept] / mean))
        scaled = scaled[: len(kept)]


def _steps(of_weights: Floats, of_radius: Floats) -> Floats:
    """The slope of log R²‖w‖² in a log squared scale is that feature's share of R² less its share
    of ‖w‖². Dividing by their sum bounds the step, so no line search is needed."""
    gain, cost = (part / (part.sum() or 1.0) for part in (of_weights, of_radius))
    return np.asarray(np.exp(_LONGEST_STEP * (2 * gain / (gain + cost + _NO_SHARE) - 1)))


@kernel
def _enclose(gram: Floats, shares: Floats) -> None:
    """Make `shares`, which sum to 1, those of the samples in the smallest ball's centre.

    Each move passes weight from the nearest sample that has any to the farthest of all.
    """
    samples, scale = len(shares), 0.0
    remoteness = np.empty(samples)  # squared distances from the centre, less a constant
    for i in range(samples):
        remoteness[i], scale = gram[i, i], max(scale, gram[i, i])
        for j in range(samples):
            remoteness[i] -= 2 * gram[i, j] * shares[j]
    for _ in range(_MOVES_PER_SAMPLE * samples):
        far, near, most, least = 0, 0, -np.inf, np.inf
        for i in range(samples):
            if remoteness[i] > most:
                far, most = i, remoteness[i]
            if shares[i] > 0 and remoteness[i] < least:
                near, least = i, remoteness[i]
        if most - least <= _TOLERANCE * scale:
            return
        apart = gram[far, far] + gram[near, near] - 2 * gram[far, near]
        moved = min(shares[near], (most - least) / max(2 * apart, 1e-300))
        shares[far] += moved
        shares[near] -= moved
        for i in range(samples):
            remoteness[i] -= 2 * moved * (gram[far, i] - gram[near, i])


@kernel
def _variances(columns: Floats, shares: Floats) -> Floats:
    """Each feature's part of R²: its variance over the samples, weighted by their shares."""
    variances = np.empty(len(columns))
    for feature in range(len(columns)):
        column, mean, squares = columns[feature], 0.0, 0.0
        for i in range(len(shares)):
            mean += shares[i] * column[i]
            squares += shares[i] * column[i] * column[i]
        variances[feature] = max(squares - mean * mean, 0.0)
    return variances


@kernel
def _keep(columns: Floats, kept: Ints, factors: Floats) -> None:
    """Move the ascending rows `kept` to the front, each times its factor."""
    for row in range(len(kept)):
        source, target, factor = columns[kept[row]], columns[row], factors[row]
        for i in range(len(source)):
            target[i] = source[i] * factor
