"""What an outcome must provide, and the samples that carry one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from panelforge.core.measure import Measure
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.lasso.families import Response
from panelforge.methods.outcomes.calibration import Calibration, CallRule, OutOfFold
from panelforge.methods.outcomes.estimate import Accumulator, Estimate, HeldOut
from panelforge.methods.outcomes.predictions import Predictions
from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.permutations import donors
from panelforge.methods.streams import Stream

Kind: TypeAlias = Literal["classes", "survival", "value"]
Columns: TypeAlias = dict[str, NDArray[Any]]


class Outcome(ABC):
    """Each sample's truth, and all that depends on what kind of truth it is."""

    kind: ClassVar[Kind]
    noun: ClassVar[str]
    model: ClassVar[str]
    """What a pipeline takes when it names none."""
    criteria: ClassVar[Mapping[str, float]]
    """The measures that choose among panels, the main one first, each with the shortfall that
    still counts as about as good."""
    headline: ClassVar[tuple[str, ...]]
    split_measure: ClassVar[str]
    """The measure that a single split is given."""
    chance: ClassVar[float]
    """Of the main measure."""
    predictions: ClassVar[type[Predictions]] = Predictions
    """What its models return."""
    accumulator: ClassVar[type[Accumulator]]
    outputs: int = 1

    @property
    def measure(self) -> str:
        return next(iter(self.criteria))

    def headline_of(self, measures: Mapping[str, Measure]) -> dict[str, Measure]:
        return {name: measures[name] for name in self.headline if name in measures}

    @abstractmethod
    def take(self, rows: Ints) -> Self: ...

    @abstractmethod
    def strata(self) -> Ints:
        """Codes from 0 that splits spread evenly."""

    @abstractmethod
    def levels(self) -> Ints:
        """Codes that are equal where the truth is."""

    @abstractmethod
    def can_learn(self, trains: Bools) -> Bools:
        """For each mask of samples: is there anything in it to tell apart?"""

    @abstractmethod
    def response(self, *, balanced: bool = False) -> Response:
        """As a penalised regression takes it; `balanced` weighs any classes equally."""

    def residuals(self, covariates: Floats) -> Floats | None:
        """Where one number can stand for a sample's truth: what the covariates leave of it."""
        return None

    def compact(self) -> tuple[Self, Ints]:
        """Without the outputs that no sample has, and the positions of those that remain."""
        return self, np.arange(self.outputs)

    @abstractmethod
    def fit_calibration(self, held: OutOfFold) -> tuple[Calibration, Floats]:
        """The outcome's regression on the scores and covariates, with its standard errors."""

    def calibrate(self, held: OutOfFold, rule: CallRule) -> Calibration:
        return self.fit_calibration(held)[0]

    @abstractmethod
    def restate(
        self, own: Any, sets: Ints, covariates: Floats, calibration: Calibration, rule: CallRule
    ) -> Predictions:
        """A model's `own` predictions after calibration; `sets` gives each row's."""

    @abstractmethod
    def accumulate(self, held: HeldOut, predictions: Any) -> tuple[Accumulator, Floats]:
        """The sums, and each split's `split_measure`."""

    @abstractmethod
    def quick_measure(self, held: HeldOut, scores: Floats) -> float:
        """The main measure's value alone; NaN where the splits do not define it."""

    @abstractmethod
    def estimate(self, design: Design, sums: Any, scheme: str) -> Estimate: ...

    @abstractmethod
    def truth_columns(self, rows: Ints) -> Columns: ...

    @abstractmethod
    def columns(self, predictions: Any) -> Columns:
        """Predictions as a table's columns. Those named in `vocabulary` hold codes."""

    @property
    def vocabulary(self) -> Mapping[str, list[str]]:
        return {}


@dataclass(frozen=True, eq=False)
class Samples:
    """All that is known of some samples but their features."""

    outcome: Outcome
    design: Design
    covariates: Floats
    """Samples × terms, of which there may be none; NaN is missing."""

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        groups: Any = None,
        batches: Any = None,
        covariates: Floats | None = None,
    ) -> "Samples":
        strata = outcome.strata()
        count = max(outcome.outputs, int(strata.max()) + 1)
        design = Design.of(strata, groups, batches).relabel(strata, count)
        return cls(
            outcome, design, np.empty((len(strata), 0)) if covariates is None else covariates
        )

    def __len__(self) -> int:
        return len(self.design)

    def take(self, rows: Ints) -> "Samples":
        return Samples(self.outcome.take(rows), self.design.take(rows), self.covariates[rows])

    def shuffled(self, stream: Stream) -> "Samples":
        """Outcomes move with their covariates, so only their tie to the features is cut."""
        rows = donors(self.design, self.outcome.levels(), stream)
        design = self.design.relabel(self.design.labels[rows])
        return Samples(self.outcome.take(rows), design, self.covariates[rows])

    def compact(self) -> tuple["Samples", Ints]:
        outcome, present = self.outcome.compact()
        if outcome is self.outcome:
            return self, present
        return replace(self, outcome=outcome, design=self.design.compact()[0]), present
