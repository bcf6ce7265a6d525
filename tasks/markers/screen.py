"""What every way of testing all the features provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from panelforge.core.errors import InputError, listing
from panelforge.core.shards import Arrays, Progress
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.markers.hypotheses import Hypotheses
from panelforge.methods.markers.max_t import Counts, PermutationTest, Shuffles
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.markers.measurements import Measurements
from panelforge.tasks.markers.spec import MarkersSpec


class Note(IntEnum):
    NONE, CONSTANT, TOO_FEW, DETECTION = range(4)


NOTES = ("", "constant", "too few values", "detection")


@dataclass(frozen=True, eq=False)
class Scores:
    """Each array is contrasts × features, or can be broadcast to that."""

    strength: Floats
    """The size of the statistic that was permuted, which orders the table; NaN if untested."""
    columns: Mapping[str, NDArray[Any]]
    """Of `markers.csv`, from `statistic` to `n`."""
    classes: Ints
    """Places in `Screen.class_names`."""
    signs: Floats
    notes: Ints
    extras: Mapping[str, Floats] = field(default_factory=dict)
    """Columns that follow `note`."""


class Screen(ABC):
    outcome: ClassVar[Literal["classes", "time", "value"]] = "classes"

    def __init__(self, context: Context, spec: MarkersSpec, stream: Stream) -> None:
        self.context = context
        self.spec = spec
        self.stream = stream
        self.measurements = Measurements(context)

    def check(self) -> None:
        """Raise InputError for a study that cannot be tested in this way."""
        if self.outcome == "classes":
            lone = np.array(self.context.study.classes)[self.context.design.class_sizes == 1]
            if len(lone):
                raise InputError(
                    f"markers needs two samples of each class, and there is only one of "
                    f"{listing(map(repr, lone.tolist()))}. Correct the label if it is misspelt, "
                    "or name the classes to keep in data.classes (--classes)."
                )

    @property
    @abstractmethod
    def shuffles(self) -> Shuffles: ...

    @property
    def labellings(self) -> Shuffles:
        """The distinct outcomes that the shuffles give, of which there may be fewer."""
        return self.shuffles

    @property
    @abstractmethod
    def hypotheses(self) -> Hypotheses: ...

    @property
    @abstractmethod
    def seconds_each(self) -> float:
        """The cost of a permutation."""

    @abstractmethod
    def scores(self, counts: Counts, fitted: Sequence[Arrays]) -> Scores:
        """`fitted` holds what `fit` gave for each run of parts."""

    @abstractmethod
    def warnings(self) -> list[str]: ...

    @property
    def seconds_to_fit(self) -> float:
        """For each part, where the effects take long enough to be shards of their own."""
        return 0.0

    @property
    def parts_to_fit(self) -> int:
        return 0

    def fit(self, parts: range, progress: Progress) -> Arrays:
        return {}

    @property
    def joint(self) -> bool:
        return self.spec.statistic in ("f", "moderated_f")

    @property
    def contrasts(self) -> int:
        classes = len(self.context.study.classes)
        return 1 if classes <= 2 or self.joint else classes

    @property
    def class_names(self) -> list[str]:
        study = self.context.study
        return study.classes if study.positive is None else [study.positive]

    @property
    def side_names(self) -> list[str]:
        """By `Hypotheses.sides`."""
        return self.context.study.classes

    @property
    def tested_features(self) -> Ints:
        """The study's column for each of the test's."""
        return self.measurements.features

    @property
    def covariates(self) -> list[str]:
        return []

    @property
    def parametric(self) -> bool:
        """The FDR comes from the statistic's own distribution."""
        return False

    @cached_property
    def test(self) -> PermutationTest:
        # The study and one copy of it may be held, and a transform has already made the copy.
        study, spec = self.context.study, self.spec
        room = study.values.size // 2 if self.measurements.as_given else 0
        return PermutationTest(
            self.hypotheses, self.shuffles, self.stream, spec.permutations, spec.ranks, room
        )


def require_shuffles(total: int) -> None:
    if total == 1:
        raise InputError(
            "markers: no label can be shuffled without splitting a group or leaving a batch, "
            "so the outcome cannot be told from them. Check data.group and data.batch."
        )
