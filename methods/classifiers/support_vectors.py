"""SVMs, one versus all or all pairs, on shared features or on each one's own."""

from typing import ClassVar

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Calls, Classifier, Training, Weights
from panelforge.methods.classifiers.binary import combine, signs_of, solving_seconds
from panelforge.methods.genetic.scorers import Scorer, SvmScorer
from panelforge.methods.kernels.svm import Kernel, check_samples, fit_svms
from panelforge.methods.options import Multiclass, StepOptions
from panelforge.methods.resampling.design import Design
from panelforge.methods.steps import Shape


def _kernel(options: StepOptions) -> Kernel:
    return Kernel(options.kernel, options.gamma, options.degree)


class SupportVectors(Classifier):
    """A linear SVM is stored as a weight per feature, and any other as its support vectors."""

    keys, binary = ("c", "kernel", "gamma", "degree"), True
    multiclass: ClassVar[Multiclass]
    confident_margin: ClassVar[float]

    @classmethod
    def keys_in_use(cls, options: StepOptions) -> set[str]:
        idle = {"linear": {"gamma", "degree"}, "rbf": {"degree"}}.get(options.kernel, set())
        return set(cls.keys) - idle

    @classmethod
    def scheme(cls, options: StepOptions) -> Multiclass:
        return cls.multiclass

    @classmethod
    def is_linear(cls, options: StepOptions) -> bool:
        return options.kernel == "linear"

    @classmethod
    def refuse(cls, options: StepOptions, shape: Shape) -> None:
        check_samples(shape.samples)

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        products = (
            4e-11 * shape.samples**2 * shape.size * (shape.outputs if options.per_classifier else 1)
        )
        return super().seconds(options, shape) + products + solving_seconds(cls.multiclass, shape)

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        x, panels, kernel = training.x, training.panels, _kernel(options)
        signs = signs_of(cls.multiclass, training.design.labels, training.design.n_classes)
        if panels is None:
            coefficients, intercepts = fit_svms(kernel.matrix(x, x), signs, options.c)
        else:
            coefficients, intercepts = np.zeros(signs.shape), np.empty(len(signs))
            for svm, panel in enumerate(panels):
                members = np.flatnonzero(signs[svm])
                own, own_signs = x.take(panel, axis=1)[members], signs[svm, members][None]
                fit = fit_svms(kernel.matrix(own, own), own_signs, options.c)
                coefficients[svm, members], intercepts[svm] = fit[0][0], fit[1][0]
        learnt: Weights = {"intercepts": intercepts, "coefficients": coefficients, "vectors": x}
        return learnt if panels is None else learnt | {"panels": panels}

    def stored(self) -> Weights:
        if "weights" in self.weights:
            return self.weights
        kept = dict(self.weights)
        coefficients, x = kept.pop("coefficients"), kept.pop("vectors")
        if self.options.kernel != "linear":
            support = coefficients.any(axis=0)
            return kept | {"coefficients": coefficients[:, support], "vectors": x[support]}
        weights = coefficients @ x
        if "panels" in kept:
            weights = np.take_along_axis(weights, kept["panels"], axis=1)
        return kept | {"weights": weights}

    def call(self, x: Floats) -> Calls:
        decisions = self._outputs(x) + self.weights["intercepts"]
        scores, calls, margin = combine(decisions, self.multiclass, self.n_classes)
        return Calls(scores, calls, margin, margin > self.confident_margin)

    def _outputs(self, x: Floats) -> Floats:
        panels, kernel = self.weights.get("panels"), _kernel(self.options)
        if "weights" in self.weights:
            weights = self.weights["weights"]
            if panels is None:
                return np.asarray(x @ weights.T)
            svms = zip(panels, weights, strict=True)
            return np.column_stack([x[:, own] @ weight for own, weight in svms])
        vectors, coefficients = self.weights["vectors"], self.weights["coefficients"]
        if panels is None:
            return np.asarray(kernel.matrix(x, vectors) @ coefficients.T)
        svms = zip(panels, coefficients, strict=True)
        return np.column_stack([kernel.matrix(x[:, own], vectors[:, own]) @ a for own, a in svms])


class OneVersusAll(SupportVectors):
    title = "one-versus-all SVMs"
    words = "one-versus-all support vector machines ({kernel} kernel, C = {c:g}; Vapnik 1998)"
    multiclass, confident_margin = "ova", 0.0


class AllPairs(SupportVectors):
    title = "all-pairs SVMs"
    words = "all-pairs support vector machines ({kernel} kernel, C = {c:g}; Vapnik 1998)"
    multiclass, confident_margin = "ap", 0.5

    @classmethod
    def scoring_seconds(cls, shape: Shape) -> float:
        pair = 2 * shape.samples / shape.outputs
        decisions = (shape.outputs - 1) * (150 + 10 * pair) * (1 + pair / 300)
        return 1e-5 + 1e-9 * shape.samples * (decisions + shape.samples * shape.size / 15)

    @classmethod
    def scorer(cls, options: StepOptions, x: Floats, design: Design) -> Scorer:
        return SvmScorer(x, design, options.c, _kernel(options))
