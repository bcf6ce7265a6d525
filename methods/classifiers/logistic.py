"""Logistic regression with a ridge penalty, as scikit-learn's `LogisticRegression(C=c)`."""

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Training, Weights
from panelforge.methods.classifiers.discriminant import Discriminant
from panelforge.methods.classifiers.regression import reduced, reducing_seconds
from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels.inlined.loops import add, dot
from panelforge.methods.kernels.moments import moments_of_all
from panelforge.methods.options import StepOptions
from panelforge.methods.steps import Shape

_TOLERANCE, _MOST_STEPS, _MOST_HALVINGS = 1e-13, 100, 30


class Logistic(Discriminant):
    title = "logistic regression"
    words = (
        "logistic regression with a ridge penalty (C = {c:g}; le Cessie and van Houwelingen 1992)"
    )
    keys = ("c", "equal_classes")

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        width = min(shape.samples, shape.size)
        newton = 1e-8 * shape.samples * (width + 20) * (shape.outputs + 2)
        return 2e-4 + reducing_seconds(shape) + newton

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        design, origin = training.design, moments_of_all(training.matrix)[0]
        components, back = reduced(training.matrix)
        x = np.column_stack([np.ones(len(design)), training.covariates, components])
        weights = np.ones(len(design))
        if options.equal_classes:
            weights = len(design) / design.n_classes / design.class_sizes[design.labels]
        # Two classes share one set of weights, half each, which halves their squares.
        ridge = np.zeros(x.shape[1])
        ridge[-components.shape[1] :] = (2 if design.n_classes == 2 else 1) / options.c
        # The components are uncorrelated, so rescaling each conditions the whole problem.
        scale = 1 / np.sqrt(weights @ x**2 / design.n_classes / 4 + ridge + 1e-12)
        terms, truth = np.ascontiguousarray((x * scale).T), np.eye(design.n_classes)[design.labels]
        theta = scale * _minimise(terms, truth.T.copy(), weights, ridge * scale**2)
        slopes = back(theta[:, -components.shape[1] :])
        return {"origin": origin, "weights": slopes, "intercepts": theta[:, 0].copy()}


def _minimise(terms: Floats, truth: Floats, weights: Floats, ridge: Floats) -> Floats:
    """Classes × terms of coefficients, by Newton's method. `terms` and `truth` have a column for
    each sample."""

    def loss_at(theta: Floats) -> tuple[float, Floats]:
        logits = theta @ terms
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        losses = np.log(total) - (logits * truth).sum(axis=0)
        return weights @ losses + np.vdot(ridge * theta, theta) / 2, odds / total

    theta = np.zeros((len(truth), len(terms)))
    loss, shares = loss_at(theta)
    for _ in range(_MOST_STEPS):
        downhill = ((truth - shares) * weights) @ terms.T - ridge * theta
        # Adding the same to every class changes no probability, so that way has no curvature.
        downhill -= downhill.sum(axis=0) / len(truth)
        step = _newton_step(terms, shares, weights, ridge, downhill)
        if np.vdot(step, downhill) <= _TOLERANCE * loss:
            return theta + step
        for _ in range(_MOST_HALVINGS):
            tried, shares = loss_at(theta + step)
            if tried < loss:
                break
            step /= 2
        else:
            break
        theta, loss = theta + step, tried
    return theta


@kernel
def _newton_step(
    terms: Floats, shares: Floats, weights: Floats, ridge: Floats, downhill: Floats
) -> Floats:
    """By conjugate gradients, since the Hessian of many classes is too large to form."""
    step, residual, way = np.zeros(downhill.shape), downhill.copy(), downhill.copy()
    bent, moves, means = np.empty(way.shape), np.empty(shares.shape), np.empty(len(weights))
    squares = _inner(residual, residual)
    enough = 1e-2 * squares
    for _ in range(2 * way.size):
        if squares <= enough:
            break
        _times_hessian(terms, shares, weights, ridge, way, moves, means, bent)
        curvature = _inner(way, bent)
        if curvature <= 0:
            break
        _blend(step, 1.0, way, squares / curvature)
        _blend(residual, 1.0, bent, -squares / curvature)
        before, squares = squares, _inner(residual, residual)
        _blend(way, squares / before, residual, 1.0)
    return step


@helper
def _times_hessian(
    terms: Floats,
    shares: Floats,
    weights: Floats,
    ridge: Floats,
    way: Floats,
    moves: Floats,
    means: Floats,
    out: Floats,
) -> None:
    """`moves` and `means` are scratch: the change in each logit, and its mean over the classes."""
    classes, samples = shares.shape
    for i in range(samples):
        means[i] = 0.0
    for code in range(classes):
        move = moves[code]
        for i in range(samples):
            move[i] = 0.0
        for j in range(len(terms)):
            add(move, way[code, j], terms[j])
        for i in range(samples):
            means[i] += shares[code, i] * move[i]
    for code in range(classes):
        move = moves[code]
        for i in range(samples):
            move[i] = weights[i] * shares[code, i] * (move[i] - means[i])
        for j in range(len(terms)):
            out[code, j] = ridge[j] * way[code, j] + dot(terms[j], move)


@helper
def _inner(a: Floats, b: Floats) -> float:
    total = 0.0
    for code in range(len(a)):
        total += dot(a[code], b[code])
    return total


@helper
def _blend(target: Floats, kept: float, other: Floats, added: float) -> None:
    for code in range(len(target)):
        for j in range(target.shape[1]):
            target[code, j] = kept * target[code, j] + added * other[code, j]
