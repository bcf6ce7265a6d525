"""What a selector must provide. `path` and `seconds` are enough; the rest has defaults."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.classifiers.base import Predictor
from panelforge.methods.classifiers.registry import model_class
from panelforge.methods.options import StepOptions
from panelforge.methods.preprocess.profiles import Profiles
from panelforge.methods.resampling.design import Design
from panelforge.methods.steps import Shape, Step, Training, Weights


@dataclass(frozen=True, eq=False)
class Panel:
    columns: Ints
    """Of the training matrix, best first where that means anything."""
    by_classifier: Ints | None = None
    """Binary classifiers × size: positions in `columns`, where each has its own."""
    fitted: Weights | None = None
    """The selector's own linear fit."""
    evaluations: int = 0
    """How many candidate panels it scored to find this one."""

    @classmethod
    def leading(cls, ranking: Ints, size: int) -> "Panel":
        """From one ranking, or from a row for each binary classifier."""
        if ranking.ndim == 1:
            return cls(ranking[:size])
        return cls(*np.unique(ranking[:, :size], return_inverse=True))


class Selector(Step, ABC):
    sizes: ClassVar[tuple[int, ...] | None] = (10, 30, 100)
    """The default. None if, unless given sizes, it settles its own."""
    takes_sizes: ClassVar[bool] = True
    own_model: ClassVar[str | None] = None
    """What follows it by default, if not the outcome's usual model."""
    takes_covariates: ClassVar[bool] = False
    """If not, it is given features with the covariates regressed out."""
    wraps_model: ClassVar[bool] = False
    """It sees the features as the model will, standardised or not."""
    caveat: ClassVar[str | None] = None
    """What any figure that it earns must be read with."""

    def __init__(self, options: StepOptions) -> None:
        self.options = options

    @property
    def model(self) -> type[Predictor]:
        return model_class(str(self.options.classifier))

    @abstractmethod
    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        """A panel for each of the ascending sizes, none more than there are features. Panels
        need not be nested. With no sizes, one panel of the selector's choosing."""

    @abstractmethod
    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        """Roughly, for `path` on one core."""

    def signature(self, features: Sequence[str]) -> Ints | None:
        """Columns of the study to which it is bound, whatever the filters would say."""
        return None

    def prefers_own_features(self) -> bool:
        """The default of `per_classifier`."""
        return False

    @property
    def ranks_splits(self) -> bool:
        return False

    def rank_splits(
        self, profiles: Profiles, design: Design, trains: Bools, barred: Bools | None, size: int
    ) -> tuple[Ints, Ints]:
        """If it `ranks_splits`: nested panels for many splits of classes at once, from unscaled
        profiles, as splits × size; and each split's count of constant features."""
        raise NotImplementedError
