"""How large the differences between classes are, whatever their significance."""

from dataclasses import dataclass

import numpy as np

from panelforge.methods.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """Classes × features, over the values that are there. An empty class has a NaN mean."""

    counts: Floats
    means: Floats
    squares: Floats
    """Sums of squared distances from the class's mean."""

    @classmethod
    def of(cls, values: Floats, labels: Ints, n_classes: int) -> "ClassMoments":
        counts, means, squares = np.empty((3, n_classes, values.shape[1]))
        for code in range(n_classes):
            block = values[labels == code]
            known = ~np.isnan(block)
            counts[code] = known.sum(axis=0)
            means[code] = _ratio(block.sum(axis=0, where=known), counts[code])
            block -= means[code]
            squares[code] = np.square(block, out=block).sum(axis=0, where=known)
        return cls(counts, means, squares)

    def rests(self) -> "ClassMoments":
        """For each class, the moments of all the others together."""
        counts = self.counts.sum(axis=0) - self.counts
        offsets = self._offsets()
        rest_offsets = -_ratio(self.counts * offsets, counts)
        about_mean = self.squares + self.counts * offsets**2
        squares = about_mean.sum(axis=0) - about_mean - counts * rest_offsets**2
        squares[squares < 1e-13 * about_mean.sum(axis=0)] = 0.0
        return ClassMoments(counts, self._overall() + rest_offsets, squares)

    def cohens_d(self, other: "ClassMoments") -> Floats:
        """The difference of means in pooled standard deviations."""
        variance = _ratio(self.squares + other.squares, self.counts + other.counts - 2)
        return _ratio(self.means - other.means, np.sqrt(variance))

    def eta_squared(self) -> Floats:
        """Each feature's share of variance that lies between the classes."""
        between = (self.counts * self._offsets() ** 2).sum(axis=0)
        return _ratio(between, between + self.squares.sum(axis=0))

    def _overall(self) -> Floats:
        return _ratio(np.nansum(self.counts * self.means, axis=0), self.counts.sum(axis=0))

    def _offsets(self) -> Floats:
        return np.nan_to_num(self.means - self._overall())


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)
