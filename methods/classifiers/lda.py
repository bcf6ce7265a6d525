"""Linear discriminant analysis with a shrunken covariance, for a matrix of any shape."""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.base import Training, Weights
from panelforge.methods.classifiers.discriminant import Discriminant
from panelforge.methods.kernels import moments
from panelforge.methods.matrix import Matrix, by_columns, by_rows, weighted_sums
from panelforge.methods.options import StepOptions
from panelforge.methods.steps import Shape

# The diagonal counts for so many samples, and so many more for each feature.
_PRIOR_SAMPLES, _PRIOR_SAMPLES_PER_FEATURE = 60.0, 0.1
_LEAST_WITHIN_SHARE = 1e-6


class ShrunkenDiscriminant(Discriminant):
    """LDA with equal priors, on the covariance (W + m D) / (n − K + m).

    W is the scatter within classes, D a moderated diagonal, and m the samples that D counts for,
    so the shrinkage fades as samples are added. A feature's unit does not matter.
    """

    title = "a shrunken linear discriminant"
    words = (
        "linear discriminant analysis with equal priors and the covariance shrunk towards its "
        "diagonal (Friedman 1989)"
    )

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        return super().seconds(options, shape) + shape.product_seconds

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        x, design = training.matrix, training.design
        means, scatters = moments.moments_of(x, design.labels, design.n_classes)
        freedom = len(x) - design.n_classes
        prior = _PRIOR_SAMPLES + _PRIOR_SAMPLES_PER_FEATURE * x.shape[1]
        variances = _moderated_variances(means, scatters.sum(axis=0), design.class_sizes)
        gains = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
        origin = means.mean(axis=0)
        offsets = (means - origin) * gains
        solve = _solve_wide if x.shape[1] > len(x) else _solve_tall
        weights = (freedom + prior) * solve(x, design.labels, means, gains, offsets, prior)
        intercepts = -0.5 * np.einsum("ij,ij->i", weights, offsets)
        return {"origin": origin, "weights": weights * gains, "intercepts": intercepts}


def _moderated_variances(means: Floats, within: Floats, sizes: Ints) -> Floats:
    """Halfway from each pooled variance to what the median feature's share of scatter gives it."""
    centre = sizes @ means / sizes.sum()
    total = within + sizes @ (means - centre) ** 2
    varies = total > 1e-24 * sizes.sum() * centre**2  # a constant's scatter is rounding
    if not varies.any():
        return np.zeros(len(total))
    share = max(float(np.median(within[varies] / total[varies])), _LEAST_WITHIN_SHARE)
    return np.asarray(varies * (within + share * total) / (2 * max(sizes.sum() - len(sizes), 1)))


def _residuals(x: Floats, labels: Ints, means: Floats, gains: Floats) -> Floats:
    residuals = means[labels]
    np.subtract(x, residuals, out=residuals)
    residuals *= gains
    return residuals


def _solve_tall(
    x: Matrix, labels: Ints, means: Floats, gains: Floats, offsets: Floats, ridge: float
) -> Floats:
    """`offsets` times the inverse of RᵀR + ridge I, where R is the scaled residuals."""
    scatter = np.diag(np.full(x.shape[1], ridge))
    for rows, block in by_rows(x):
        residuals = _residuals(block, labels[rows], means, gains)
        scatter += residuals.T @ residuals
    return np.ascontiguousarray(np.linalg.solve(scatter, offsets.T).T, dtype=np.float64)


def _solve_wide(
    x: Matrix, labels: Ints, means: Floats, gains: Floats, offsets: Floats, ridge: float
) -> Floats:
    """The same by Woodbury's identity, which needs only samples × samples."""
    gram, projected = np.diag(np.full(len(x), ridge)), np.zeros((len(x), len(means)))
    for columns, block in by_columns(x):
        residuals = _residuals(block, labels, means[:, columns], gains[columns])
        gram += residuals @ residuals.T
        projected += residuals @ offsets[:, columns].T
    duals = np.linalg.solve(gram, projected).T
    explained = weighted_sums(duals, x) - duals @ np.eye(len(means))[labels] @ means
    return np.asarray((offsets - explained * gains) / ridge)
