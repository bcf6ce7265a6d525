"""Golub's weighted voting and nearest neighbours, under either multi-class scheme."""

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.base import Calls, Classifier, Training, Weights
from panelforge.methods.classifiers.binary import combine, contrasts_of, signs_of
from panelforge.methods.genetic import scorers
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.moments import frozen, moments_of
from panelforge.methods.kernels.univariate import REST
from panelforge.methods.options import Multiclass, StepOptions
from panelforge.methods.resampling.design import Design
from panelforge.methods.steps import Shape

_CONFIDENT_STRENGTH = 0.3
_CONFIDENT_SHARE = 0.8


class WeightedVoting(Classifier):
    """A vote is S2N × (x − midpoint of the means); a decision is Σ votes / Σ |votes|."""

    title = "weighted voting"
    words = "weighted voting (Golub et al. 1999)"
    keys, binary = ("multiclass",), True

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        design = training.design
        means, scatters = moments_of(training.matrix, design.labels, design.n_classes)
        contrasts = contrasts_of(options.multiclass, design.n_classes)
        means, scatters = (_by_classifier(moment, training.panels) for moment in (means, scatters))
        weights, midpoints = _weigh(means, scatters, design.class_sizes, contrasts)
        learnt: Weights = {"weights": weights, "midpoints": midpoints}
        return learnt if training.panels is None else learnt | {"panels": training.panels}

    def check(self, features: int) -> None:
        shape = self.weights["weights"].shape
        alike = all(array.shape == shape for array in self.weights.values())
        if not alike or len(shape) != 2 or ("panels" not in self.weights and shape[1] != features):
            raise ValueError("the weights do not fit the features")
        super().check(features)

    def call(self, x: Floats) -> Calls:
        own = _by_classifier(x, self.weights.get("panels"))
        strengths = _vote(own, self.weights["weights"], self.weights["midpoints"])
        scores, calls, strength = combine(strengths, self.options.multiclass, self.n_classes)
        return Calls(scores, calls, strength, strength >= _CONFIDENT_STRENGTH)


def _by_classifier(rows: Floats, panels: Ints | None) -> Floats:
    """Rows × binary classifiers × each one's features. Those that share them have one copy."""
    return frozen(rows[:, None] if panels is None else rows.take(panels, axis=1))


@kernel
def _weigh(means: Floats, scatters: Floats, sizes: Ints, contrasts: Ints) -> tuple[Floats, Floats]:
    """Each binary classifier's weights and midpoints. Rival classes' moments are pooled."""
    classifiers, (_, panels, size) = len(contrasts), means.shape
    weights, midpoints = np.empty((classifiers, size)), np.empty((classifiers, size))
    gaps, squares = np.empty(size), np.empty(size)
    for classifier in range(classifiers):
        own, other, panel = contrasts[classifier, 0], contrasts[classifier, 1], classifier % panels
        count, mean, scatter = 0, means[own, panel], scatters[own, panel]
        for j in range(size):
            gaps[j] = squares[j] = 0.0
        for code in range(len(sizes)):
            if code == other or (other == REST and code != own):
                rival, rival_scatter = means[code, panel], scatters[code, panel]
                rivals = sizes[code]
                count += rivals
                for j in range(size):
                    gap = mean[j] - rival[j]
                    gaps[j] += rivals * gap
                    squares[j] += rival_scatter[j] + rivals * gap * gap
        share, unbias, own_unbias = 1 / count, 1 / max(count - 1, 1), 1 / max(sizes[own] - 1, 1)
        weight, midpoint = weights[classifier], midpoints[classifier]
        for j in range(size):
            gap = gaps[j] * share
            noise = np.sqrt(max(squares[j] - gaps[j] * gap, 0.0) * unbias)
            noise += np.sqrt(scatter[j] * own_unbias)
            weight[j] = gap / max(noise, 1e-6 * abs(gap), 1e-300)
            midpoint[j] = mean[j] - gap / 2
    return weights, midpoints


@kernel
def _vote(x: Floats, weights: Floats, midpoints: Floats) -> Floats:
    strengths = np.empty((len(x), len(weights)))
    for classifier in range(len(weights)):
        weight, midpoint = weights[classifier], midpoints[classifier]
        for i in range(len(x)):
            sample, total, cast = x[i, classifier % x.shape[1]], 0.0, 0.0
            for j in range(len(sample)):
                vote = weight[j] * (sample[j] - midpoint[j])
                total += vote
                cast += abs(vote)
            strengths[i, classifier] = total / cast if cast > 0 else 0.0
    return strengths


class Neighbours(Classifier):
    """A binary classifier decides by its class's lead among its k nearest training samples."""

    title = "nearest neighbours"
    words = "the {k} nearest neighbours by {distance} distance"
    keys, binary = ("k", "distance", "multiclass"), True

    @classmethod
    def refuse(cls, options: StepOptions, shape: Shape) -> None:
        if options.k > shape.samples:
            raise InputError(f"k = {options.k} is more neighbours than there are samples.")

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        return super().seconds(options, shape) + shape.samples**2 * (1e-9 + 2e-11 * shape.size)

    @classmethod
    def scoring_seconds(cls, shape: Shape) -> float:
        return 1e-5 + 1e-9 * shape.samples * (300 + shape.samples * (1 + shape.size / 20))

    @classmethod
    def scorer(cls, options: StepOptions, x: Floats, design: Design) -> scorers.Scorer:
        return scorers.NeighbourScorer(x, design, options.k, options.distance == "correlation")

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        weights: Weights = {"samples": training.x, "labels": training.design.labels}
        return weights if training.panels is None else weights | {"panels": training.panels}

    def call(self, x: Floats) -> Calls:
        samples, labels = self.weights["samples"], self.weights["labels"]
        signs = signs_of(_scheme(self.options, self.n_classes), labels, self.n_classes)
        if "panels" in self.weights:
            classifiers = zip(self.weights["panels"], signs, strict=True)
            leads = np.hstack(
                [self._leads(x[:, own], samples[:, own], sign[None]) for own, sign in classifiers]
            )
        else:
            leads = self._leads(x, samples, signs)
        return _calls(leads, self.options, self.n_classes, "panels" not in self.weights)

    def check(self, features: int) -> None:
        if self.weights["samples"].shape != (len(self.weights["labels"]), features):
            raise ValueError("the neighbours do not fit their labels and features")
        super().check(features)

    def _leads(self, x: Floats, samples: Floats, signs: Floats) -> Floats:
        if self.options.distance == "correlation":
            x, samples = _unit(x), _unit(samples)
        remoteness = np.einsum("ij,ij->i", samples, samples) - 2 * (x @ samples.T)
        return _poll(remoteness, signs, self.options.k)


def _scheme(options: StepOptions, n_classes: int) -> Multiclass:
    return "ova" if n_classes == 2 else options.multiclass


def _calls(leads: Floats, options: StepOptions, n_classes: int, one_panel: bool) -> Calls:
    scheme = _scheme(options, n_classes)
    scores, calls, lead = combine(leads, scheme, n_classes)
    share, probabilities = (lead + 1) / 2, None
    if scheme == "ova" and (one_panel or n_classes == 2):
        probabilities = (scores + 1) / 2
    return Calls(scores, calls, share, share >= _CONFIDENT_SHARE - 1e-9, probabilities)


def _unit(x: Floats) -> Floats:
    """Rows centred and of length 1: their distances then rank as correlations do."""
    centred = x - x.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    return np.asarray(centred / np.where(lengths > 0, lengths, 1.0)[:, None])


@kernel
def _poll(remoteness: Floats, signs: Floats, k: int) -> Floats:
    """The mean sign of each binary classifier's k nearest samples; ties go to the first."""
    leads = np.empty((len(remoteness), len(signs)))
    nearest, votes = np.empty(k), np.empty(k)
    for i in range(len(remoteness)):
        for classifier in range(len(signs)):
            count = 0
            for j in range(signs.shape[1]):
                if (count == k and remoteness[i, j] >= nearest[k - 1]) or signs[classifier, j] == 0:
                    continue
                count = min(count + 1, k)
                at = count - 1
                while at > 0 and nearest[at - 1] > remoteness[i, j]:
                    nearest[at], votes[at] = nearest[at - 1], votes[at - 1]
                    at -= 1
                nearest[at], votes[at] = remoteness[i, j], signs[classifier, j]
            total = 0.0
            for j in range(count):
                total += votes[j]
            leads[i, classifier] = total / count
    return leads
