"""Linear discriminants. Each scores `(x - origin) @ weights.T + intercepts`, a log posterior."""

import numpy as np

from panelforge.methods import whole_matrix
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers.base import Calls, Classifier, Training, Weights
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.kernels import moments, shrinkage
from panelforge.methods.preprocess.scaling import Profiles
from panelforge.methods.resampling.design import Design

# Directions of less pooled variance than this, in standardised units, are left out.
_SINGULAR = 1e-8
# As in sfsmisc, a feature that is constant within classes gets this share of the least variance,
# and so outweighs all others.
_FLAT = 1e-7


class _Discriminant(Classifier):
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


class DiagonalDiscriminant(_Discriminant):
    """DLDA: variances pooled over n − K, and no priors."""

    @classmethod
    def learn(cls, options: ClassifierOptions, training: Training) -> Weights:
        design = training.design
        means, scatters = moments.moments_of(training.x, design.labels, design.n_classes)
        return _diagonal(means, scatters, design.class_sizes)


def diagonal_calls(stack: Floats, design: Design, trains: Bools) -> Calls:
    """DLDA's held-out calls for a stack of splits × samples × features, split after split."""
    orders, bounds = moments.arrange(design.labels, trains, design.n_classes)
    sizes = np.diff(bounds, axis=1)
    fit = _diagonal(*moments.class_moments(stack, orders, bounds), sizes)
    offsets = fit["intercepts"] - np.einsum("skj,sj->sk", fit["weights"], fit["origin"])
    scores = stack @ fit["weights"].mT + np.where(sizes > 0, offsets, -np.inf)[:, None, :]
    return Calls.from_log_odds(scores[~trains])


def whole_diagonal_calls(profiles: Profiles, design: Design, trains: Bools) -> tuple[Calls, Ints]:
    """The same on all the features, and each split's count of constant ones."""
    varying, flat, least, constant = whole_matrix.diagonal_scores(profiles, design, trains)
    splits, present = np.nonzero(~trains)[0], design.present_in(trains)
    scores = np.where(present[splits], varying + flat / (_FLAT * least[splits, None]), -np.inf)
    return Calls.from_log_odds(scores), constant


class FullDiscriminant(_Discriminant):
    """MLHD: the full pooled covariance, inverted where it has rank, and no priors."""

    @classmethod
    def learn(cls, options: ClassifierOptions, training: Training) -> Weights:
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


class ShrunkenCentroids(_Discriminant):
    """Nearest shrunken centroids, as pamr has them."""

    @classmethod
    def learn(cls, options: ClassifierOptions, training: Training) -> Weights:
        x, design = training.x, training.design
        centroids, threshold = shrinkage.Centroids.of(x, design), options.threshold
        if threshold is None:
            inner = (options.inner_folds, options.inner_repeats, training.stream)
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
