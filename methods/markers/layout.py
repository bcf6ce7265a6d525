"""How the marker kernels want their arrays laid out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Floats, Ints, aligned

CELLS_AT_ONCE = 1 << 17
SLAB = 64
"""Samples whose table of partial sums fills the first-level cache."""


class Tiles(NamedTuple):
    values: Floats
    """Tiles × samples × width. NaN is missing; the last tile is padded with zeros."""
    constants: Floats
    """2 × tiles × width. For a linear model, each feature's gain and offset; otherwise how many
    values it has, and the mean that was taken off, on the scale of `values`."""
    classes: Ints
    """The classes to add up. Each is one contrast with the rest, except that F joins them."""
    scales: Floats
    """For a linear model, what turns each tested sum's square into a share of variance. Any
    later sums belong to covariates."""
    n_features: int
    kind: int
    gaps: bool
    floored: bool = False
    score_test: bool = False
    """The variance is that under the null, from which the tested share is not taken."""


class Members(NamedTuple):
    """A block of labellings: `masks` for one class, `rows` for several, or else `weights`."""

    starts: Ints
    """Labellings × (classes + 1): where each class starts among the samples in order of class."""
    rows: NDArray[np.int32]
    """Labellings × samples, in order of class."""
    masks: Ints
    """Slabs × labellings: a bit for each sample of the slab that is in the class."""
    weights: Floats
    """Fours × samples × 4: each labelling's regressors in turn, four at a time."""

    @classmethod
    def of_classes(cls, labellings: Ints, n_classes: int, summed: Ints) -> "Members":
        count, samples = labellings.shape
        rows, masks = np.empty((0, 0), dtype=np.int32), np.empty((0, 0), dtype=np.int64)
        sizes = np.zeros((count, n_classes + 1), dtype=np.int64)
        if len(summed) == 1:
            inside = np.zeros((count, -(-samples // SLAB) * SLAB), dtype=bool)
            np.equal(labellings, summed[0], out=inside[:, :samples])
            masks = np.packbits(inside, axis=1, bitorder="little").view("<i8").T.copy()
            sizes[:, summed[0] + 1] = np.count_nonzero(inside, axis=1)
        else:
            cells = labellings + np.arange(count)[:, None] * (n_classes + 1) + 1
            sizes[:] = np.bincount(cells.ravel(), minlength=sizes.size).reshape(sizes.shape)
            narrow = labellings.astype(np.min_scalar_type(n_classes))  # sorted by radix
            rows = np.argsort(narrow, axis=1, kind="stable").astype(np.int32)
        return cls(sizes.cumsum(axis=1), rows, masks, np.empty((0, 0, 0)))

    @classmethod
    def of_regressors(cls, orders: Ints, regressors: Floats) -> "Members":
        """`regressors` is samples × terms, and each row of `orders` rearranges its samples."""
        (count, samples), terms = orders.shape, regressors.shape[1]
        weights = np.zeros((-(-count * terms // 4), samples, 4))
        for term, regressor in enumerate(np.ascontiguousarray(regressors.T)):
            fours, places = np.divmod(np.arange(count) * terms + term, 4)
            weights[fours, :, places] = regressor[orders]
        unused = np.empty((0, 0), dtype=np.int32), np.empty((0, 0), dtype=np.int64)
        return cls(np.zeros((count, terms + 1), dtype=np.int64), *unused, weights)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)


class Scratch(NamedTuple):
    space: Floats
    """A row per class: one labelling's sums and statistics."""
    table: Floats
    """The sum of every subset of each four rows of a slab."""
    sums: Floats
    """Moments × labellings × width: the one class's sums (but for the last slab), squares and
    counts. For wide tiles, the rows hold each labelling's sums in turn."""
    reached: Ints
    """For each of those sums of a class, its next member."""
    loud: Ints
    """A bit for each labelling that has a square beyond its reach."""


class Targets(NamedTuple):
    """What the observed labels gave. A hypothesis is one contrast of one feature."""

    bars: Floats
    """Tiles × contrasts × width: the squared statistic that a permutation must exceed."""
    ranks: Ints
    """The same shape: each hypothesis's place among all, from the weakest."""
    weakest: Ints
    """Tiles × width: each feature's lowest rank. Features are sorted by it."""


class Accumulator(NamedTuple):
    hits: Floats
    """Shaped like `bars`: permutations that exceeded each."""
    pooled: Ints
    """The histogram of all squared statistics, under the block's first `n_pooled` labellings."""
    n_pooled: int
    best: Floats
    """The block's first labellings × sides × ranks: the highest signed squares, descending."""
    reach: Floats
    """For each labelling, its largest square among hypotheses weaker than all those to come."""
    event_places: Ints
    """Rows of (labelling, rank): the few null statistics that can matter to step-down maxT."""
    event_squares: Floats


def tiled(
    features: Ints, samples: int, width: int, prepare: Callable[[Ints], tuple[Floats, Floats]]
) -> tuple[Floats, Floats]:
    """The `values` and `constants` of `Tiles`. `prepare` gives them for a few features."""
    n_tiles = -(-len(features) // width)
    values, constants = aligned((n_tiles, samples, width)), aligned((2, n_tiles, width))
    stride = max(1, CELLS_AT_ONCE // (samples * width)) * width
    for start in range(0, len(features), stride):
        block, own = prepare(features[start : start + stride])
        constants.reshape(2, -1)[:, start : start + stride][:, : own.shape[1]] = own
        if spare := -block.shape[1] % width:
            block = np.pad(block, ((0, 0), (0, spare)))
        part = slice(start // width, (start + stride) // width)
        values[part] = block.reshape(samples, -1, width).transpose(1, 0, 2)
    return values, constants
