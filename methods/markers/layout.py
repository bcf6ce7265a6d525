"""How the marker kernels want their arrays laid out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Floats, Ints


class Tiles(NamedTuple):
    values: Floats
    """Tiles × samples × width. NaN is missing; the last tile is padded with zeros."""
    sizes: Floats
    """Tiles × width: how many values each feature has."""
    centres: Floats
    """Tiles × width: the mean that was taken off, on the scale of `values`."""
    classes: Ints
    """The classes to add up. Each is one contrast with the rest, except that F joins them."""
    n_features: int
    kind: int
    gaps: bool
    floored: bool


class Members(NamedTuple):
    """A block of labellings: `rows` where several classes are added up, else `masks`."""

    starts: Ints
    """Labellings × (classes + 1): where each class starts among the samples in order of class."""
    rows: NDArray[np.int32]
    """Labellings × samples, in order of class."""
    masks: NDArray[np.uint32]
    """Slabs × labellings: a bit for each sample of the slab that is in the class."""


class Scratch(NamedTuple):
    space: Floats
    """A row per class: one labelling's sums and statistics."""
    table: Floats
    """The sum of every subset of each four rows of a slab."""
    sums: Floats
    """Moments × labellings × width: the one class's sums, squares and counts."""


class Targets(NamedTuple):
    """What the observed labels gave. A hypothesis is one contrast of one feature."""

    bars: Floats
    """Tiles × contrasts × width: the squared statistic that a permutation must exceed."""
    ranks: Ints
    """The same shape: each hypothesis's place among all, from the weakest."""
    weakest: Ints
    """Tiles × width: each feature's lowest rank. Features are sorted by it."""


class Tally(NamedTuple):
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
