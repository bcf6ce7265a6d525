"""Logistic regression with a ridge penalty, as scikit-learn's `LogisticRegression(C=c)`."""

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Training, Weights
from panelforge.methods.classifiers.discriminant import Discriminant
from panelforge.methods.classifiers.regression import reduced
from panelforge.methods.options import StepOptions
from panelforge.methods.steps import Shape

_TOLERANCE = 1e-6


class Logistic(Discriminant):
    title = "logistic regression"
    words = (
        "logistic regression with a ridge penalty (C = {c:g}; le Cessie and van Houwelingen 1992)"
    )
    keys = ("c", "equal_classes")

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        width = min(shape.samples, shape.size)
        return shape.product_seconds + 40 * (
            4e-5 + 1e-9 * shape.samples * (width + 20 * shape.outputs)
        )

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        from scipy.optimize import minimize

        design, origin = training.design, training.x.mean(axis=0)
        components, back = reduced(training.x)
        x = np.column_stack([np.ones(len(design)), training.covariates, components])
        weights = np.ones(len(design))
        if options.equal_classes:
            weights = len(design) / design.n_classes / design.class_sizes[design.labels]
        # Two classes share one set of weights, half each, which halves their squares.
        ridge = np.zeros(x.shape[1])
        ridge[-components.shape[1] :] = (2 if design.n_classes == 2 else 1) / options.c
        # The components are uncorrelated, so rescaling each conditions the whole problem.
        scale = 1 / np.sqrt(weights @ x**2 / design.n_classes / 4 + ridge + 1e-12)
        x, ridge, truth = x * scale, ridge * scale**2, np.eye(design.n_classes)[:, design.labels]

        def objective(flat: Floats) -> tuple[float, Floats]:
            theta = flat.reshape(design.n_classes, -1)
            logits = theta @ x.T
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            total = odds.sum(axis=0)
            loss = weights @ (np.log(total) - (logits * truth).sum(axis=0))
            gradient = ((odds / total - truth) * weights) @ x + ridge * theta
            return loss + (ridge * theta**2).sum() / 2, gradient.ravel()

        start, limits = np.zeros(x.shape[1] * design.n_classes), {"gtol": _TOLERANCE, "ftol": 1e-13}
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=limits)
        theta = found.x.reshape(design.n_classes, -1) * scale
        slopes = back(theta[:, -components.shape[1] :])
        return {"origin": origin, "weights": slopes, "intercepts": theta[:, 0].copy()}
