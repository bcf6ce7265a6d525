"""The overlap of Gaussian classes on panels, from their means and one covariance matrix.

`means` is classes × features. A panel is a row of features, padded with negative numbers.
"""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels.inlined.simd import LANES, load, pointer, splat, store

_HALVING = 12.0  # the squared distance at which the fourth root of the odds has halved
_LEAST_VARIANCE = 1e-12


@helper
def _odds(distance: float) -> float:
    """Of calling one class the other, at a squared Mahalanobis distance.

    The tail is far heavier than a Gaussian's, as that of real samples is.
    """
    root = _HALVING / (_HALVING + distance)
    return (root * root) * (root * root)


@helper
def _error(odds: float) -> float:
    """It levels off, so that a hopeless class cannot claim the whole panel."""
    return odds / (1 + odds)


@kernel
def expected_errors(means: Floats, covariance: Floats, panels: Ints) -> Floats:
    """Each panel's error rate, averaged over classes."""
    classes, longest = len(means), panels.shape[1]
    stride = (longest + classes) // LANES * LANES + 3 * LANES
    # A row of the panel's Cholesky factor, then that feature's whitened class means.
    factor, distances = np.zeros((longest, stride)), np.empty(classes + LANES)
    odds, errors = np.empty(classes), np.zeros(len(panels))
    for number in range(len(panels)):
        panel, size = pointer(panels, number * longest), 0
        while size < longest and panel[size] >= 0:
            size += 1
        for place in range(size):
            row, source = pointer(factor, place * stride), panel[place]
            for at in range(place & -LANES, size):
                row[at] = covariance[source, panel[at]]
            for code in range(classes):
                row[size + code] = means[code, source]
            for at in range(size + classes, min(size + classes + 2 * LANES, stride)):
                row[at] = 0.0
            for at in range(place & -LANES, size + classes, 2 * LANES):
                left, right = load(row, at), load(row, at + LANES)
                for earlier in range(place):
                    done = pointer(factor, earlier * stride)
                    share = splat(done[place])
                    left = left - share * load(done, at)
                    right = right - share * load(done, at + LANES)
                store(row, at, left)
                store(row, at + LANES, right)
            scale = splat(1 / np.sqrt(max(row[place], _LEAST_VARIANCE)))
            for at in range(place & -LANES, size + classes, LANES):
                store(row, at, load(row, at) * scale)
        for code in range(classes):
            odds[code] = 0.0
        for first in range(classes):
            for at in range(first + 1, classes, LANES):
                squares = splat(0.0)
                for place in range(size):
                    whitened = pointer(factor, place * stride + size)
                    gaps = load(whitened, at) - splat(whitened[first])
                    squares = squares + gaps * gaps
                store(pointer(distances, 0), at, squares)
            for second in range(first + 1, classes):
                confusion = _odds(distances[second])
                odds[first] += confusion
                odds[second] += confusion
            errors[number] += _error(odds[first]) / classes
    return errors


@kernel
def forward(means: Floats, covariance: Floats, size: int, first: int) -> Ints:
    """Add, one at a time, the feature that leaves the least error. Begin with `first`, if ≥ 0."""
    classes, features = means.shape
    # The means and variances are what the chosen features leave unexplained.
    left, variances = means.copy(), np.empty(features)
    for feature in range(features):
        variances[feature] = covariance[feature, feature]
    factor, distances = np.empty((size, features)), np.zeros((classes, classes))
    odds, errors = np.empty((classes, features)), np.empty(features)
    chosen = np.empty(size, np.int64)
    for step in range(size):
        _weigh_additions(left, variances, distances, odds, errors)
        for earlier in range(step):
            errors[chosen[earlier]] = np.inf
        best = 0
        for feature in range(features):
            if errors[feature] < errors[best]:
                best = feature
        chosen[step] = best = first if step == 0 and first >= 0 else best
        row, scale = factor[step], 1 / np.sqrt(variances[best])
        for feature in range(features):
            row[feature] = covariance[best, feature] * scale
        for earlier in range(step):
            share = factor[earlier, best] * scale
            for feature in range(features):
                row[feature] -= share * factor[earlier, feature]
        for code in range(classes):
            share = left[code, best] * scale
            for other in range(code + 1, classes):
                distances[code, other] += (share - left[other, best] * scale) ** 2
            for feature in range(features):
                left[code, feature] -= share * row[feature]
        for feature in range(features):
            variances[feature] = max(variances[feature] - row[feature] ** 2, _LEAST_VARIANCE)
    return chosen


@helper
def _weigh_additions(
    means: Floats, variances: Floats, distances: Floats, odds: Floats, errors: Floats
) -> None:
    classes, features = means.shape
    for feature in range(features):
        errors[feature] = 0.0
    for code in range(classes):
        for feature in range(features):
            odds[code, feature] = 0.0
    for first in range(classes):
        for second in range(first + 1, classes):
            distance = distances[first, second]
            for feature in range(features):
                gap = means[first, feature] - means[second, feature]
                confusion = _odds(distance + gap * gap / variances[feature])
                odds[first, feature] += confusion
                odds[second, feature] += confusion
        for feature in range(features):
            errors[feature] += _error(odds[first, feature])
