"""Fit any model by name, and predict with it."""

from dataclasses import dataclass, replace

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.base import Calls, Classifier, Predictor, Training, Weights
from panelforge.methods.classifiers.registry import model_class
from panelforge.methods.options import StepOptions
from panelforge.methods.outcomes.predictions import Predictions


class _OneClass(Classifier):
    """Stands in when the training samples are all of one class."""

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        return {}

    def call(self, x: Floats) -> Calls:
        """A call with no rival deserves no confidence."""
        zeros = np.zeros((len(x), 1))
        return Calls(zeros, np.zeros(len(x), np.int64), zeros[:, 0], zeros[:, 0] > 0, zeros + 1)


@dataclass(frozen=True, eq=False)
class Fitted:
    model: Predictor
    present: Ints
    """The outputs that it was trained on. A class that was absent is never called."""
    outputs: int

    @classmethod
    def of(cls, options: StepOptions, training: Training, present: Ints, outputs: int) -> "Fitted":
        """`training` numbers only the classes that are `present`."""
        weights = _kind(options, present, outputs).learn(options, training)
        return cls.restored(options, weights, present, outputs)

    @classmethod
    def restored(
        cls, options: StepOptions, weights: Weights, present: Ints, outputs: int
    ) -> "Fitted":
        model = _kind(options, present, outputs)(options, len(present), weights)
        return cls(model, present, outputs)

    def predict(self, x: Floats) -> Predictions:
        own = self.model.call(x)
        if not isinstance(own, Calls):
            return own
        return own.among(self.present, self.outputs)

    def pruned(self) -> tuple[Ints | None, "Fitted"]:
        """The columns that it reads, or None for all, and the same fit on just those."""
        whole, pruned = self.model, self.model.prune()
        if pruned is None:
            return None, self
        slim = type(whole)(whole.options, whole.n_classes, pruned[1])
        return pruned[0], replace(self, model=slim)


def _kind(options: StepOptions, present: Ints, outputs: int) -> type[Predictor]:
    return _OneClass if len(present) == 1 < outputs else model_class(str(options.classifier))
