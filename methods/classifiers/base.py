"""What a classifier must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream

NEW_CLUSTER = "new cluster"
"""How a call of −1, for no class at all, is written."""
SURE_PROBABILITY = 0.9

Weights: TypeAlias = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Calls:
    """A row per sample."""

    scores: Floats
    """Samples × classes, larger where likelier. Minus infinity for a class never trained on."""
    predicted: Ints
    """A class code, or −1 for a new cluster."""
    confidence: Floats
    sure: Bools
    """High-confidence calls, by the classifier's own rule."""
    probabilities: Floats | None = None

    @classmethod
    def from_log_odds(cls, scores: Floats) -> "Calls":
        """Scores are log posteriors, up to a constant for each sample."""
        shifted = scores - scores.max(axis=1, keepdims=True)
        odds = np.exp(shifted)
        total = odds.sum(axis=1, keepdims=True)
        # Unlike a posterior, the lead over the best rival does not round to 1 when it is large.
        runner_up = np.sort(shifted, axis=1)[:, -2:-1]
        unopposed = runner_up == -np.inf  # the only class trained on, which says nothing
        leads = np.where(shifted == 0, np.where(unopposed, 0.0, -runner_up), shifted)
        confidence = np.where(unopposed, 0.0, 1 / total)[:, 0]
        sure = confidence >= SURE_PROBABILITY
        return cls(leads, shifted.argmax(axis=1), confidence, sure, odds / total)

    @classmethod
    def join(cls, parts: "list[Calls]") -> "Calls":
        if len(parts) == 1:
            return parts[0]
        names = ["scores", "predicted", "confidence", "sure"]
        if all(part.probabilities is not None for part in parts):
            names.append("probabilities")
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})


@dataclass(frozen=True, eq=False)
class Training:
    x: Floats
    """Samples × features, scaled, with nothing missing."""
    design: Design
    """It has two classes or more, all present."""
    stream: Stream
    panels: Ints | None = None
    """Machines × size: the columns of each binary classifier, when they differ."""


@dataclass(frozen=True, eq=False)
class Products:
    """Inner products of scaled samples: those that `design` describes, then those to be called."""

    matrix: Floats
    features: int
    design: Design
    """It has two classes or more, all present."""


class Classifier(ABC):
    """All that is learnt is in `weights`, finite arrays by name, which a model file stores."""

    def __init__(self, options: ClassifierOptions, n_classes: int, weights: Weights) -> None:
        self.options = options
        self.n_classes = n_classes
        self.weights = weights

    @classmethod
    @abstractmethod
    def learn(cls, options: ClassifierOptions, training: Training) -> Weights: ...

    @abstractmethod
    def call(self, x: Floats) -> Calls: ...

    @classmethod
    def call_from_products(cls, options: ClassifierOptions, products: Products) -> Calls:
        """Learn and call at once, if the classifier needs no more than inner products."""
        raise NotImplementedError

    def stored(self) -> Weights:
        """The weights for a model file, where another form is briefer but slower to make."""
        return self.weights

    def check(self, features: int) -> None:
        """Raise ValueError unless weights read from a file fit so many features.

        Kernels check no bounds, so a classifier that hands its weights to one extends this.
        """
        if not all(np.isfinite(array).all() for array in self.weights.values()):
            raise ValueError("a weight is not a number")
        panels = self.weights.get("panels", np.zeros(1, dtype=np.int64))
        if panels.dtype != np.int64 or not 0 <= panels.min() <= panels.max() < features:
            raise ValueError("a panel names a feature that is not there")
        if self.call(np.zeros((1, features))).scores.shape != (1, self.n_classes):
            raise ValueError("the weights do not fit the classes")

    def prune(self) -> tuple[Ints, Weights] | None:
        """If it selects features of its own accord: their columns, and its weights on them."""
        return None
