"""Newton's terms for many small multinomial models: a slope for the scores, and for each class
its own weights on a few terms."""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel


@kernel
def newton_terms(
    scores: Floats, terms: Floats, labels: Ints, targets: Floats, weights: Floats, theta: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each set's loss, gradient and Hessian.

    `scores` is sets × rows × classes and `terms` sets × rows × terms. A row of class k has the
    target shares `targets[set, k]`. A row of `theta` is the slope, then each class's weights.
    """
    (sets, rows, classes), width, size = scores.shape, terms.shape[2], theta.shape[1]
    loss, gradient, hessian = np.zeros(sets), np.zeros((sets, size)), np.zeros((sets, size, size))
    shares, mean = np.empty(classes), np.empty(size)
    for s in range(sets):
        for i in range(rows):
            weight = weights[s, i]
            if weight == 0:
                continue
            top, total = -np.inf, 0.0
            for k in range(classes):
                shares[k] = theta[s, 0] * scores[s, i, k]
                for j in range(width):
                    shares[k] += theta[s, 1 + k * width + j] * terms[s, i, j]
                top = max(top, shares[k])
            for k in range(classes):
                loss[s] -= weight * targets[s, labels[i], k] * (shares[k] - top)
                shares[k] = np.exp(shares[k] - top) if shares[k] < top else 1.0
                total += shares[k]
            loss[s] += weight * np.log(total)
            mean[0] = 0.0
            for k in range(classes):
                share, score = shares[k] / total, scores[s, i, k]
                miss = weight * (share - targets[s, labels[i], k])
                mean[0] += share * score
                gradient[s, 0] += miss * score
                hessian[s, 0, 0] += weight * share * score * score
                for j in range(width):
                    at = 1 + k * width + j
                    mean[at] = share * terms[s, i, j]
                    gradient[s, at] += miss * terms[s, i, j]
                    hessian[s, 0, at] += weight * mean[at] * score
                    hessian[s, at, 0] += weight * mean[at] * score
                    for other in range(width):
                        hessian[s, at, at - j + other] += weight * mean[at] * terms[s, i, other]
            for a in range(size):
                for b in range(size):
                    hessian[s, a, b] -= weight * mean[a] * mean[b]
    return loss, gradient, hessian
