"""Leave-one-group-out calls of the classifiers that need no solver, for many panels at once.

Values are panels × features × samples, with padding features all zero.
"""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import helper, kernel


@helper
def _take_out(values: Floats, sample: int, mean: Floats, count: float, step: Floats) -> None:
    """Remove a sample from its class's mean. The scatter falls by the outer square of `step`."""
    left = count - 1
    for feature in range(len(mean)):
        gap = values[feature, sample] - mean[feature]
        step[feature] = gap * np.sqrt(count / left) if left else 0.0
        mean[feature] -= gap / left if left else 0.0


@helper
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@kernel
def gaussian_calls(
    values: Floats,
    means: Floats,
    scatters: Floats,
    diagonal: bool,
    labels: Ints,
    class_sizes: Ints,
    mates: Ints,
    mate_starts: Ints,
    calls: Ints,
) -> None:
    """The nearest class mean, with the means and the pooled scatter downdated for each group.

    `means` is panels × classes × features. With `diagonal` (DLDA), `scatters` holds each
    feature's sum of squares. Otherwise (MLHD) the values are whitened by the whole scatter
    matrix, and each removal is a Sherman–Morrison term.
    """
    _, classes, size = means.shape
    most = 1
    for group in range(len(mate_starts) - 1):
        most = max(most, mate_starts[group + 1] - mate_starts[group])
    steps, gains = np.empty((most, size)), np.empty(most)
    mean, counts = np.empty((classes, size)), np.empty(classes)
    weights, gap, step = np.ones(size), np.empty(size), np.empty(size)
    for panel in range(len(values)):
        for group in range(len(mate_starts) - 1):
            held_out = mates[mate_starts[group] : mate_starts[group + 1]]
            for code in range(classes):
                counts[code] = class_sizes[code]
                for feature in range(size):
                    mean[code, feature] = means[panel, code, feature]
            for turn, sample in enumerate(held_out):
                _take_out(values[panel], sample, mean[labels[sample]], counts[labels[sample]], step)
                counts[labels[sample]] -= 1
                for feature in range(size):
                    steps[turn, feature] = step[feature]
                if not diagonal:
                    for earlier in range(turn):
                        share = gains[earlier] * _dot(steps[earlier], step)
                        for feature in range(size):
                            steps[turn, feature] += share * steps[earlier, feature]
                    gains[turn] = 1 / max(1 - _dot(steps[turn], step), 1e-12)
            if diagonal:
                for feature in range(size):
                    left = scatters[panel, feature]
                    for turn in range(len(held_out)):
                        left -= steps[turn, feature] ** 2
                    # What is left of a feature that only the group made vary is rounding.
                    weights[feature] = 1 / left if left > 1e-10 * scatters[panel, feature] else 0.0
            for sample in held_out:
                least = np.inf
                for code in range(classes):
                    distance = 0.0
                    for feature in range(size):
                        gap[feature] = values[panel, feature, sample] - mean[code, feature]
                        distance += weights[feature] * gap[feature] ** 2
                    for turn in range(0 if diagonal else len(held_out)):
                        distance += gains[turn] * _dot(steps[turn], gap) ** 2
                    if counts[code] > 0 and distance < least:
                        least, calls[panel, sample] = distance, code


@kernel
def neighbour_calls(
    grams: Floats, neighbours: int, labels: Ints, n_classes: int, groups: Ints, calls: Ints
) -> None:
    """The vote of the nearest samples outside the group; a tie goes to the first class."""
    samples = len(labels)
    nearest, distances = np.empty(neighbours, np.int64), np.empty(neighbours)
    votes, squares = np.empty(n_classes, np.int64), np.empty(samples)
    for panel in range(len(grams)):
        for sample in range(samples):
            squares[sample] = grams[panel, sample, sample]
        for sample in range(samples):
            found, reach = 0, np.inf
            for other in range(samples):
                distance = squares[other] - 2 * grams[panel, sample, other]
                if distance < reach and groups[other] != groups[sample]:
                    found = min(found + 1, neighbours)
                    at = found - 1
                    while at > 0 and distances[at - 1] > distance:
                        nearest[at], distances[at] = nearest[at - 1], distances[at - 1]
                        at -= 1
                    nearest[at], distances[at] = other, distance
                    reach = distances[-1] if found == neighbours else np.inf
            for code in range(n_classes):
                votes[code] = 0
            for at in range(found):
                votes[labels[nearest[at]]] += 1
            call = 0
            for code in range(n_classes):
                if votes[code] > votes[call]:
                    call = code
            calls[panel, sample] = call
