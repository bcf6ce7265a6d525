"""What a model must provide. `learn` and `call` are enough; the rest has defaults."""

from abc import ABC, abstractmethod

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.genetic.scorers import Scorer
from panelforge.methods.options import Multiclass, StepOptions
from panelforge.methods.outcomes.predictions import Calls, Predictions
from panelforge.methods.resampling.design import Design
from panelforge.methods.steps import Shape, Step, Training, Weights

__all__ = ["Calls", "Classifier", "Predictor", "Training", "Weights"]


class Predictor(Step, ABC):
    """All that is learnt is in `weights`, finite arrays by name, which a model file stores."""

    binary = False
    """It is made of binary classifiers, each of which can have its own features."""
    standardize = True
    """False if it works on amplitudes, which must then not be standardised."""
    selects = False
    """It drops features of its own accord; see `prune`."""
    needs_own_fit = False
    """It only applies what the selector of the same name has fitted."""

    def __init__(self, options: StepOptions, n_classes: int, weights: Weights) -> None:
        """`n_classes` is 1 for a time or a value."""
        self.options = options
        self.n_classes = n_classes
        self.weights = weights

    @classmethod
    @abstractmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights: ...

    @abstractmethod
    def call(self, x: Floats) -> Predictions: ...

    def stored(self) -> Weights:
        """The weights for a model file, where another form is briefer but slower to make."""
        return self.weights

    def check(self, features: int) -> None:
        """Raise ValueError unless weights read from a file fit so many features.

        Kernels check no bounds, so a model that hands its weights to one extends this.
        """
        if not all(np.isfinite(array).all() for array in self.weights.values()):
            raise ValueError("a weight is not a number")
        panels = self.weights.get("panels", np.zeros(1, dtype=np.int64))
        if panels.dtype != np.int64 or not 0 <= panels.min() <= panels.max() < features:
            raise ValueError("a panel names a feature that is not there")
        if self.call(np.zeros((1, features))).scores.shape != (1, self.n_classes):
            raise ValueError("the weights do not fit the classes")

    def prune(self) -> tuple[Ints, Weights] | None:
        """If it `selects`: the columns that it reads, and its weights on them."""
        return None

    @classmethod
    def seconds(cls, options: StepOptions, shape: Shape) -> float:
        """Roughly, to fit and to predict on one core. It sizes shards and the time remaining."""
        return 1.5e-4 + 2e-9 * shape.samples * shape.size

    @classmethod
    def scheme(cls, options: StepOptions) -> Multiclass:
        """How its binary classifiers, and those of RFE, share out the classes."""
        return options.multiclass

    @classmethod
    def call_stack(cls, stack: Floats, design: Design, trains: Bools) -> Calls | None:
        """Optionally, the held-out calls of splits × samples × features, all at once."""
        return None

    @classmethod
    def scorer(cls, options: StepOptions, x: Floats, design: Design) -> Scorer | None:
        """Optionally, its leave-one-out calls for many panels, for the genetic search."""
        return None

    @classmethod
    def scoring_seconds(cls, shape: Shape) -> float | None:
        """What its `scorer` takes for one panel. None if it has no scorer."""
        return None

    @classmethod
    def is_linear(cls, options: StepOptions) -> bool:
        """Whether features whose means differ are what it needs, as the search's guide assumes."""
        return True

    @classmethod
    def usual_sizes(cls, shape: Shape) -> tuple[int, int]:
        """The range that a search tries by default."""
        return 1, 40

    @classmethod
    def smallest_panel(cls) -> int:
        return 1


class Classifier(Predictor):
    @abstractmethod
    def call(self, x: Floats) -> Calls: ...
