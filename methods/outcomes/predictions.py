"""What a model says of some samples, with a row for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Bools, Floats, Ints

NEW_CLUSTER = "new cluster"
"""How a call of −1, for no class at all, is written."""
CONFIDENT_PROBABILITY = 0.9


@dataclass(frozen=True, eq=False)
class Predictions:
    scores: Floats
    """Samples × outputs: a class each, larger where likelier and minus infinity for a class never
    trained on; or one output, which is a log relative hazard or a value."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def take(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, **{name: array[rows] for name, array in self.arrays().items()})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        each = [part.arrays() for part in parts]
        shared = [name for name in each[0] if all(name in arrays for arrays in each)]
        return cls(**{name: np.concatenate([arrays[name] for arrays in each]) for name in shared})


@dataclass(frozen=True, eq=False)
class Risks(Predictions):
    """Of an event. Calibration adds what a Cox model's scores alone cannot say."""

    event_free: Floats
    """The chance of no event up to the horizon."""
    high_risk: Bools


@dataclass(frozen=True, eq=False)
class Calls(Predictions):
    predicted: Ints
    """A class code, or −1 for a new cluster."""
    confidence: Floats
    high_confidence: Bools
    probabilities: Floats | None = None
    """Samples × classes. A classifier's own are replaced by calibrated ones before any is shown."""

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
        confident = confidence >= CONFIDENT_PROBABILITY
        return cls(leads, shifted.argmax(axis=1), confidence, confident, odds / total)

    def among(self, present: Ints, n_classes: int) -> "Calls":
        """Calls among the classes that were `present`, as calls among all."""
        if len(present) == n_classes:
            return self

        def widen(columns: Floats, absent: float) -> Floats:
            wide = np.full((len(columns), n_classes), absent)
            wide[:, present] = columns
            return wide

        return replace(
            self,
            scores=widen(self.scores, -np.inf),
            predicted=np.where(self.predicted < 0, -1, present[self.predicted]),
            probabilities=None if self.probabilities is None else widen(self.probabilities, 0.0),
        )
