"""Linear discriminants. Each scores `(x - origin) @ weights.T + intercepts`, a log posterior."""

import math

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers.base import Calls, Classifier, Training, Weights
from panelforge.methods.genetic import scorers
from panelforge.methods.kernels import moments, shrinkage
from panelforge.methods.options import StepOptions
from panelforge.methods.resampling.design import Design
from panelforge.methods.steps import Shape

# Directions of less pooled variance than this, in standardised units, are left out.
_SINGULAR = 1e-8
# As in sfsmisc, a feature that is constant within classes gets this share of the least variance,
# and so outweighs all others.
_FLAT = 1e-7


class Discriminant(Classifier):
    def call(self, x: Floats) -> Calls:
        weights = self.weights["weights"]
        offsets = self.weights["intercepts"] - weights @ self.weights["origin"]
        return Calls.from_log_odds(x @ weights.T + offsets)


def _diagonal(means: Floats, scatters: Floats, sizes: Ints) -> Weights:
    """DLDA from class moments, with any leading axes."""
    freedom = np.maximum(sizes.sum(axis=-1) - (sizes > 0).sum(axis=-1), 1)
    variance = scatters.sum(axis=-2) / freedom[..., None]
    if not variance.all():
        least = variance.min(axis=-1, where=variance > 0, initial=1.0, keepdims=True)
        variance = np.where(variance > 0, variance, _FLAT * least)
    # An absent class's mean is the pivot, so any class serves; a constant feature gets no weight.
    origin = means[..., 0, :]
    offsets = means - origin[..., None, :]
    weights = offsets * (1 / variance[..., None, :])
    intercepts = -0.5 * np.einsum("...ij,...ij->...i", weights, offsets)
    return {"origin": origin, "weights": weights, "intercepts": intercepts}


def _scoring_seconds(shape: Shape) -> float:
    samples, size = shape.samples, shape.size
    return 1e-5 + 1e-9 * size * (samples * (2 + shape.outputs / 2) + size * (40 + samples / 10))


class DiagonalDiscriminant(Discriminant):
    """DLDA: variances pooled over n − K, and no priors."""

    title = "a diagonal discriminant"
    words = "diagonal linear discriminant analysis with equal priors (Dudoit et al. 2002)"

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        design = training.design
        means, scatters = moments.moments_of(training.matrix, design.labels, design.n_classes)
        return _diagonal(means, scatters, design.class_sizes)

    @classmethod
    def call_stack(cls, stack: Floats, design: Design, trains: Bools) -> Calls:
        orders, bounds = moments.arrange(design.labels, trains, design.n_classes)
        sizes = np.diff(bounds, axis=1)
        fit = _diagonal(*moments.class_moments(stack, orders, bounds), sizes)
        offsets = fit["intercepts"] - np.einsum("skj,sj->sk", fit["weights"], fit["origin"])
        scores = stack @ fit["weights"].mT + np.where(sizes > 0, offsets, -np.inf)[:, None, :]
        return Calls.from_log_odds(scores[~trains])

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        return 2e-5 + 4e-9 * shape.samples * shape.size

    @classmethod
    def scoring_seconds(cls, shape: Shape) -> float:
        return _scoring_seconds(shape)

    @classmethod
    def scorer(cls, options: StepOptions, x: Floats, design: Design) -> scorers.Scorer:
        return scorers.GaussianScorer(x, design, diagonal=True)


class FullDiscriminant(Discriminant):
    """MLHD: the full pooled covariance, inverted where it has rank, and no priors."""

    title = "a full linear discriminant"
    words = "a linear discriminant on the full pooled covariance, with equal priors"

    @classmethod
    def usual_sizes(cls, shape: Shape) -> tuple[int, int]:
        """A covariance matrix needs more samples than features."""
        return 1, min(40, (shape.samples - shape.outputs) // 3)

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        return shape.product_seconds + 1e-9 * min(shape.size, shape.samples) ** 3 + 3e-4

    @classmethod
    def scoring_seconds(cls, shape: Shape) -> float:
        return _scoring_seconds(shape)

    @classmethod
    def scorer(cls, options: StepOptions, x: Floats, design: Design) -> scorers.Scorer:
        return scorers.GaussianScorer(x, design, diagonal=False)

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        x, design = training.x, training.design
        means, scatters = moments.moments_of(x, design.labels, design.n_classes)
        deviation = np.sqrt(scatters.sum(axis=0) / len(x))
        gain = 1 / np.where(deviation > 0, deviation, 1.0)
        residuals = x - means[design.labels]
        residuals *= gain / np.sqrt(max(len(x) - design.n_classes, 1))
        origin = means.mean(axis=0)
        offsets = (means - origin) * gain
        wide = x.shape[1] > len(x)
        spreads, axes = np.linalg.eigh(residuals @ residuals.T if wide else residuals.T @ residuals)
        spreads, axes = spreads[spreads > _SINGULAR], axes[:, spreads > _SINGULAR]
        if wide:
            weights = (offsets @ residuals.T @ axes / spreads**2) @ axes.T @ residuals
        else:
            weights = (offsets @ axes / spreads) @ axes.T
        intercepts = -0.5 * np.einsum("ij,ij->i", weights, offsets)
        return {"origin": origin, "weights": weights * gain, "intercepts": intercepts}


def _inner(options: StepOptions) -> tuple[int, int]:
    return options.inner_folds or 5, options.inner_repeats or 2


class ShrunkenCentroids(Discriminant):
    """Nearest shrunken centroids, as pamr has them."""

    title = "shrunken centroids"
    words = "nearest shrunken centroids (Tibshirani et al. 2002)"
    keys, selects = ("threshold", "inner_folds", "inner_repeats"), True

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        folds = 1 if options.threshold is not None else math.prod(_inner(options))
        work = 2 * shape.samples + shape.outputs * (40 + shape.samples)
        return folds * (3e-4 + 2e-10 * shape.size * work)

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        x, design = training.x, training.design
        centroids, threshold = shrinkage.Centroids.of(x, design), options.threshold
        if threshold is None:
            inner = (*_inner(options), training.stream)
            threshold = shrinkage.choose_threshold(x, design, centroids, *inner)
        offsets = centroids.shrunken(threshold)
        priors = design.class_sizes / len(design)
        return {
            "threshold": np.array(threshold),
            "origin": centroids.origin,
            "weights": offsets / centroids.spread,
            "intercepts": np.log(priors) - 0.5 * np.einsum("ij,ij->i", offsets, offsets),
        }

    def prune(self) -> tuple[Ints, Weights]:
        used = np.flatnonzero(self.weights["weights"].any(axis=0))
        used = used if len(used) else np.zeros(1, dtype=np.int64)  # a model needs a feature
        kept = {name: self.weights[name].take(used, axis=-1) for name in ("origin", "weights")}
        return used, self.weights | kept
