"""What a permutation test needs to know of a statistic."""

from abc import ABC, abstractmethod

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.kernels import markers as kernels
from panelforge.methods.kernels.inlined import class_sums
from panelforge.methods.markers.layout import CELLS_AT_ONCE, Members, Tiles

LARGEST_BLOCK = 512


class Hypotheses(ABC):
    """One statistic for each contrast of each feature."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Samples and features."""

    @property
    @abstractmethod
    def joint(self) -> bool:
        """The statistic is an F over all classes, which has no sign and is not squared."""

    @property
    @abstractmethod
    def summed(self) -> Ints:
        """The classes that are set against the rest. A measured outcome counts as class 1."""

    @abstractmethod
    def tiles(self, features: Ints) -> Tiles:
        """These features, in this order, as the kernels take them."""

    @abstractmethod
    def members(self, labellings: Ints) -> Members:
        """Rows of shuffles as the kernels take them."""

    @abstractmethod
    def observed(self) -> Members:
        """The outcome as it is."""

    @property
    def single(self) -> bool:
        """There is one contrast: F, or class 1 against class 0."""
        return self.joint or len(self.summed) == 1

    @property
    def sides(self) -> Ints:
        """The class whose markers each side of the rank-wise test holds; −1 for F."""
        if self.joint:
            return np.array([-1])
        return np.array([self.summed[0], 1 - self.summed[0]]) if self.single else self.summed

    @property
    def block(self) -> int:
        """Permutations whose members, or whose sums, stay in the second-level cache."""
        if len(self.summed) == 1:
            return int(np.clip((1 << 22) // self.shape[0], 128, LARGEST_BLOCK))
        return int(
            np.clip(min((1 << 16) // self.shape[0], 1024 // len(self.summed)), 64, LARGEST_BLOCK)
        )

    def squares(self) -> Floats:
        """Summed classes (one row for F) × features: statistic², signed; 0 where undefined."""
        n_samples, n_features = self.shape
        squares = np.empty((1 if self.single else len(self.summed), n_features))
        observed = self.observed()
        stride = (4 * CELLS_AT_ONCE // (n_samples * class_sums.WIDE) + 1) * class_sums.WIDE
        for start in range(0, n_features, stride):
            tiles = self.tiles(np.arange(start, min(start + stride, n_features)))
            out = np.empty((len(tiles.values), len(squares), tiles.values.shape[2]))
            kernels.score(tiles, observed, kernels.scratch_for(tiles, 1), out)
            rows = out.transpose(1, 0, 2).reshape(len(squares), -1)
            squares[:, start : start + stride] = rows[:, : tiles.n_features]
        return squares

    def from_squares(self, squares: Floats) -> Floats:
        return squares if self.joint else np.copysign(np.abs(squares) ** 0.5, squares)

    def scores(self, squares: Floats) -> Floats:
        """The statistics that `squares` stand for. With one contrast, it is class 1 against 0."""
        flipped = self.single and self.sides[0] == 0
        return self.from_squares(-squares if flipped else squares) + 0.0
