"""Any estimator with scikit-learn's interface, as a classifier.

Its fitted state could only be kept by pickling. The weights are therefore its training panel and
seed, from which it is fitted again when first used.
"""

import warnings
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers import registry
from panelforge.methods.classifiers.base import (
    Calls,
    Classifier,
    Training,
    Weights,
)
from panelforge.methods.options import StepOptions
from panelforge.methods.outcomes.predictions import CONFIDENT_PROBABILITY
from panelforge.methods.steps import Shape
from panelforge.methods.streams import Stream


class Foreign(Classifier):
    title = "{classifier}"
    words = "{classifier} with the parameters {parameters}"
    keys = ("parameters",)

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        return 0.02 + 2e-7 * shape.samples * shape.size

    @classmethod
    def refuse(cls, options: StepOptions, shape: Shape) -> None:
        """An estimator checks its parameters only when fitted, so fit it on a little noise."""
        labels = np.arange(min(shape.samples, 50 * shape.outputs)) % shape.outputs
        noise = Stream(0).generator().random((len(labels), min(shape.size, 100)))
        weights: Weights = {"samples": noise, "labels": labels, "seed": np.array(0)}
        cls(options, shape.outputs, weights).call(noise[:1])

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        seed = np.array(training.stream.key % 2**32)
        return {"samples": training.x, "labels": training.design.labels, "seed": seed}

    @cached_property
    def _estimator(self) -> Any:
        from sklearn.exceptions import ConvergenceWarning

        name, parameters = str(self.options.classifier), self.options.parameters
        try:
            estimator = resolve_name(registry.target(name))(**parameters)
            if estimator.get_params().get("random_state", 0) is None:
                estimator.set_params(random_state=int(self.weights["seed"]))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # held-out calls judge the fit
                return estimator.fit(self.weights["samples"], self.weights["labels"])
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be fitted as given: {error}") from None

    def call(self, x: Floats) -> Calls:
        estimator = self._estimator
        try:
            calls = np.asarray(estimator.predict(x), dtype=np.int64)
        except ValueError as error:
            raise InputError(f"{self.options.classifier} cannot make calls: {error}") from None
        called = (np.arange(len(x)), calls)
        if hasattr(estimator, "predict_proba"):
            shares = np.nan_to_num(estimator.predict_proba(x), nan=1 / self.n_classes)
            shares = shares.astype(np.float64)
            return Calls(
                shares, calls, shares[called], shares[called] >= CONFIDENT_PROBABILITY, shares
            )
        scores = np.eye(self.n_classes)[calls]
        if hasattr(estimator, "decision_function"):
            outputs = estimator.decision_function(x)
            outputs = np.column_stack([-outputs, outputs]) if outputs.ndim == 1 else outputs
            scores = outputs if outputs.shape == scores.shape else scores
        return Calls(scores, calls, scores[called], scores[called] > 0)
