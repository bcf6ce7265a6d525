"""SVMs, one versus all or all pairs, on shared features or on each machine's own."""

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Calls, Classifier, Products, Training, Weights
from panelforge.methods.classifiers.binary import combine, signs_of
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.kernels.svm import Kernel, fit_machines

_SURE_MARGIN = {"ova": 0.0, "ap": 0.5}


def _kernel(options: ClassifierOptions) -> Kernel:
    return Kernel(options.kernel, options.gamma, options.degree)


def _calls(decisions: Floats, options: ClassifierOptions, n_classes: int) -> Calls:
    scores, calls, margin = combine(decisions, options.scheme, n_classes)
    return Calls(scores, calls, margin, margin > _SURE_MARGIN[options.scheme])


class SupportVectors(Classifier):
    """A linear machine is stored as a weight per feature, and any other as its support vectors."""

    @classmethod
    def learn(cls, options: ClassifierOptions, training: Training) -> Weights:
        x, panels, kernel = training.x, training.panels, _kernel(options)
        signs = signs_of(options.scheme, training.design)
        if panels is None:
            coefficients, intercepts = fit_machines(kernel.matrix(x, x), signs, options.c)
        else:
            coefficients, intercepts = np.zeros(signs.shape), np.empty(len(signs))
            for machine, panel in enumerate(panels):
                members = np.flatnonzero(signs[machine])
                own, own_signs = x.take(panel, axis=1)[members], signs[machine, members][None]
                fit = fit_machines(kernel.matrix(own, own), own_signs, options.c)
                coefficients[machine, members], intercepts[machine] = fit[0][0], fit[1][0]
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
        return _calls(self._outputs(x) + self.weights["intercepts"], self.options, self.n_classes)

    @classmethod
    def call_from_products(cls, options: ClassifierOptions, products: Products) -> Calls:
        design, squares = products.design, np.diagonal(products.matrix)
        seen, gram = len(design), products.matrix[:, : len(design)]
        if options.kernel != "linear":
            parts = (gram, squares[:, None], squares[:seen], products.features)
            gram = _kernel(options).of_products(*parts)
        signs = signs_of(options.scheme, design)
        coefficients, intercepts = fit_machines(gram[:seen], signs, options.c)
        return _calls(gram[seen:] @ coefficients.T + intercepts, options, design.n_classes)

    def _outputs(self, x: Floats) -> Floats:
        panels, kernel = self.weights.get("panels"), _kernel(self.options)
        if "weights" in self.weights:
            weights = self.weights["weights"]
            if panels is None:
                return np.asarray(x @ weights.T)
            machines = zip(panels, weights, strict=True)
            return np.column_stack([x[:, own] @ weight for own, weight in machines])
        vectors, coefficients = self.weights["vectors"], self.weights["coefficients"]
        if panels is None:
            return np.asarray(kernel.matrix(x, vectors) @ coefficients.T)
        machines = zip(panels, coefficients, strict=True)
        return np.column_stack(
            [kernel.matrix(x[:, own], vectors[:, own]) @ a for own, a in machines]
        )
