"""What selectors and models share: what they learn from, and what they say of themselves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.covariates import centred, term_means
from panelforge.methods.matrix import Matrix
from panelforge.methods.options import StepOptions
from panelforge.methods.outcomes.base import Kind, Samples
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream

Weights: TypeAlias = dict[str, NDArray[Any]]
EVERY_OUTCOME: tuple[Kind, ...] = ("classes", "survival", "value")


@dataclass(frozen=True, eq=False)
class Training:
    matrix: Matrix
    """Samples × features, scaled, with nothing missing."""
    samples: Samples
    """Any classes are all present, and there are two or more."""
    stream: Stream
    units: Floats | float = 1.0
    """What each feature was divided by."""
    panels: Ints | None = None
    """Binary classifiers × size: the columns of each, when they differ."""
    fitted: Weights | None = None
    """The selector's own fit on these columns, if it made one."""
    prepared: Sequence[Arrays] = ()
    """Work towards the selection that earlier shards have done."""
    progress: Callable[[str], None] = lambda text: None

    @cached_property
    def x(self) -> Floats:
        """The whole matrix as an array. Do not write to it."""
        return np.ascontiguousarray(self.matrix[:, :])

    @property
    def design(self) -> Design:
        return self.samples.design

    @property
    def covariates(self) -> Floats:
        """Samples × terms, centred and with gaps filled."""
        return centred(self.samples.covariates, term_means(self.samples.covariates))


@dataclass(frozen=True)
class Shape:
    """Of a training set, for what a step would cost and whether it could run."""

    samples: int
    features: int
    outputs: int
    size: int
    """Of the panel, or of the largest one."""

    @property
    def product_seconds(self) -> float:
        """For the panel's samples × samples or features × features, whichever is smaller."""
        return 2.5e-11 * self.samples * self.size * min(self.samples, self.size)


class Step:
    title: ClassVar[str] = "{classifier}"
    """Its plain name. Like `words`, it may name options in braces."""
    words: ClassVar[str] = "{classifier}"
    """For the methods paragraph, with its citation."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The options that it reads."""
    outcomes: ClassVar[tuple[Kind, ...]] = ("classes",)

    @classmethod
    def keys_in_use(cls, options: StepOptions) -> set[str]:
        return set(cls.keys)

    @classmethod
    def refuse(cls, options: StepOptions, shape: Shape) -> None:
        """Raise InputError, before any work, if it could not run."""
