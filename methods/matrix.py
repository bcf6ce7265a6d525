"""Samples × features read a block at a time, so that no step needs a second copy of a study."""

from collections.abc import Iterator
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Floats, Ints, aligned

Part: TypeAlias = slice | Ints

_CELLS_IN_CACHE, _MOST_CELLS = 1 << 18, 1 << 22
_WIDTH_FOR_PRODUCTS = 256


class Matrix(Protocol):
    """An array, or something that works its cells out as they are read."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows_and_columns: tuple[Part, Part], /) -> Floats:
        """One of the two must be a slice. Do not write to the result."""


def blocks(length: int, breadth: int) -> Iterator[slice]:
    """Of a matrix that is `length` in the direction that they cut."""
    breadth = max(breadth, 1)
    step = max(_CELLS_IN_CACHE // breadth, min(_WIDTH_FOR_PRODUCTS, _MOST_CELLS // breadth), 1)
    return (slice(start, start + step) for start in range(0, max(length, 1), step))


def by_columns(x: Matrix, rows: Part = slice(None)) -> Iterator[tuple[slice, Floats]]:
    samples = len(range(len(x))[rows] if isinstance(rows, slice) else rows)
    return ((columns, x[rows, columns]) for columns in blocks(x.shape[1], samples))


def in_memory(x: Matrix) -> Iterator[tuple[slice, Floats]]:
    """`by_columns`, for a kernel that cuts its own tiles and so can take an array whole."""
    return iter([(slice(0, None), x)]) if isinstance(x, np.ndarray) else by_columns(x)


def by_rows(x: Matrix, columns: Part = slice(None)) -> Iterator[tuple[slice, Floats]]:
    width = len(range(x.shape[1])[columns] if isinstance(columns, slice) else columns)
    return ((rows, x[rows, columns]) for rows in blocks(len(x), width))


def weighted_sums(weights: NDArray[np.floating], x: Matrix) -> Floats:
    """`weights @ x`."""
    return np.concatenate([weights @ block for _, block in by_columns(x)], axis=-1)


def centred_gram(x: Matrix) -> Floats:
    """Samples × samples: the inner products of their deviations from the mean sample."""
    gram = np.zeros((len(x), len(x)))
    for _, block in by_columns(x):
        gram += block @ block.T
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    return gram


def centred_columns(x: Matrix) -> Floats:
    """A copy as features × samples, with each feature's mean taken off."""
    columns = aligned(x.shape[::-1], zeros=False)
    for part, block in by_columns(x):
        np.subtract(block.T, block.mean(axis=0)[:, None], out=columns[part])
    return columns
