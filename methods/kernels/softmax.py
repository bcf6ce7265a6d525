"""Newton's terms for many small multinomial models: a slope for the scores, and for each class
its own weights on a few terms."""

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels.inlined.loops import add, dot, exp


@kernel
def newton_terms(
    scores: Floats, terms: Floats, targets: Floats, weights: Floats, theta: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each set's loss, gradient and Hessian.

    `scores` and the target shares are sets × classes × rows, and `terms` is sets × terms × rows.
    A row of `theta` is the slope, then each class's weights. A set of no weight is skipped.
    """
    (sets, classes, rows), size = scores.shape, theta.shape[1]
    loss, gradient, hessian = np.zeros(sets), np.zeros((sets, size)), np.zeros((sets, size, size))
    shares, means, spare = np.empty((classes, rows)), np.empty((size, rows)), np.empty((2, rows))
    for s in range(sets):
        if dot(weights[s], weights[s]) > 0:
            loss[s] = _fill_shares(
                scores[s], terms[s], targets[s], weights[s], theta[s], shares, spare
            )
            _differentiate(
                scores[s],
                terms[s],
                targets[s],
                weights[s],
                shares,
                means,
                spare,
                gradient[s],
                hessian[s],
            )
    return loss, gradient, hessian


@helper
def _fill_shares(
    scores: Floats,
    terms: Floats,
    targets: Floats,
    weights: Floats,
    theta: Floats,
    shares: Floats,
    spare: Floats,
) -> float:
    """Returns the loss."""
    (classes, rows), top, total, loss = scores.shape, spare[0], spare[1], 0.0
    for k in range(classes):
        logits = shares[k]
        for i in range(rows):
            logits[i] = theta[0] * scores[k, i]
        for j in range(len(terms)):
            add(logits, theta[1 + k * len(terms) + j], terms[j])
        for i in range(rows):
            top[i], total[i] = max(top[i], logits[i]) if k else logits[i], 0.0
    for k in range(classes):
        for i in range(rows):
            loss -= weights[i] * targets[k, i] * (shares[k, i] - top[i])
            shares[k, i] = exp(shares[k, i] - top[i])
            total[i] += shares[k, i]
    for i in range(rows):
        loss += weights[i] * np.log(total[i])
    for k in range(classes):
        for i in range(rows):
            shares[k, i] /= total[i]
    return loss


@helper
def _differentiate(
    scores: Floats,
    terms: Floats,
    targets: Floats,
    weights: Floats,
    shares: Floats,
    means: Floats,
    spare: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """The Hessian is the weighted covariance, under the shares, of what each weight multiplies."""
    (classes, rows), width, miss, weighted = scores.shape, len(terms), spare[0], spare[1]
    for k in range(classes):
        for i in range(rows):
            miss[i] = weights[i] * (shares[k, i] - targets[k, i])
            weighted[i] = weights[i] * shares[k, i] * scores[k, i]
            means[0, i] = shares[k, i] * scores[k, i] + (means[0, i] if k else 0.0)
        gradient[0] += dot(miss, scores[k])
        hessian[0, 0] += dot(weighted, scores[k])
        for j in range(width):
            at = 1 + k * width + j
            for i in range(rows):
                means[at, i] = shares[k, i] * terms[j, i]
            gradient[at], hessian[at, 0] = dot(miss, terms[j]), dot(weighted, terms[j])
    for a in range(len(means)):
        for i in range(rows):
            weighted[i] = weights[i] * means[a, i]
        for j in range((a - 1) % width + 1 if a else 0):
            hessian[a, a - (a - 1) % width + j] = dot(weighted, terms[j])
        for b in range(a + 1):
            hessian[b, a] = hessian[a, b] = hessian[a, b] - dot(weighted, means[b])
