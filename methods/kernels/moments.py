"""Moments and scaling from training rows, for many splits at once."""

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints, aligned
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.inlined.simd import LANES
from panelforge.methods.kernels.inlined.sums import (
    MEAN,
    copy_tile,
    filling_of,
    learn_scale,
    scale_row,
    scatter_of,
    sum_tile,
)
from panelforge.methods.matrix import Matrix, in_memory

# A tile of all samples stays in a core's own cache while every split passes over it.
_TILE_CELLS = 50_000
_NO_TILE = np.empty((0, 0))


def arrange(labels: Ints, trains: Bools, n_classes: int) -> tuple[Ints, Ints]:
    """Each split's order and bounds, from training masks. Held-out rows come last."""
    codes = np.where(trains, labels, n_classes)
    cells = codes + (n_classes + 2) * np.arange(len(codes))[:, None] + 1
    counts = np.bincount(cells.ravel(), minlength=len(codes) * (n_classes + 2))
    bounds = counts.reshape(len(codes), -1)[:, :-1].cumsum(axis=1)
    return np.argsort(codes, axis=1, kind="stable"), bounds


def _tile_width(samples: int) -> int:
    return min(max(_TILE_CELLS // samples // 32 * 32, 96), 512)


def new_tile(samples: int) -> Floats:
    """Aligned space for some columns of every sample, and one vector more."""
    return aligned((samples, _tile_width(samples) + LANES), zeros=False)


@kernel
def _class_moments(
    stack: Floats,
    orders: Ints,
    bounds: Ints,
    floors: Floats,
    impute: int,
    width: int,
    tile: Floats,
    means: Floats,
    scatters: Floats,
) -> None:
    splits, classes, features = means.shape
    pivots, seen = np.empty(width), np.empty(orders.shape[1])
    sums, squares = np.empty((classes + 1, width)), np.empty((classes + 1, width))
    for start in range(0, features, width):
        pivot = pivots[: min(width, features - start)]
        if len(tile):
            copy_tile(stack[0], start, len(pivot), tile)
        for i in range(splits):
            values, first = (tile, 0) if len(tile) else (stack[i % len(stack)], start)
            edges = bounds[i]
            sum_tile(values, orders[i], edges, first, floors[i], impute, pivot, sums, squares, seen)
            for code in range(classes):
                share = 1.0 / max(edges[code + 1] - edges[code], 1)
                mean, scatter = means[i, code, start:], scatters[i, code, start:]
                own, own_squares = sums[code], squares[code]
                for j in range(len(pivot)):
                    mean[j] = pivot[j] + own[j] * share
                    scatter[j] = scatter_of(own[j], own_squares[j], share)


def class_moments(
    values: Floats, orders: Ints, bounds: Ints, floors: Floats | None = None, impute: int = MEAN
) -> tuple[Floats, Floats]:
    """Means and sums of squared deviations, each as splits × classes × features.

    `values` is one matrix for all the splits, or a stack with one for each.
    """
    stack = frozen(values[None] if values.ndim == 2 else values)
    floors = np.full(len(orders), -np.inf) if floors is None else floors
    means, scatters = np.empty((2, len(orders), bounds.shape[1] - 1, stack.shape[2]))
    width = _tile_width(stack.shape[1])
    tile = new_tile(stack.shape[1]) if len(orders) > len(stack) else _NO_TILE
    _class_moments(stack, orders, bounds, floors, impute, width, tile, means, scatters)
    return means, scatters


def moments_of(x: Matrix, labels: Ints, n_classes: int) -> tuple[Floats, Floats]:
    """The same, as classes × features, for all the rows of one matrix."""
    bounds = np.zeros((1, n_classes + 1), dtype=np.int64)
    np.cumsum(np.bincount(labels, minlength=n_classes), out=bounds[0, 1:])
    order, found = np.argsort(labels, kind="stable")[None], np.empty((2, n_classes, x.shape[1]))
    for columns, block in in_memory(x):
        found[0, :, columns], found[1, :, columns] = class_moments(block, order, bounds)
    return found[0], found[1]


def moments_of_all(x: Matrix) -> tuple[Floats, Floats]:
    """Each feature's mean and sum of squared deviations."""
    means, scatters = moments_of(x, np.zeros(len(x), dtype=np.int64), 1)
    return means[0], scatters[0]


def frozen(values: Floats) -> Floats:
    """A read-only view in C order, as a memory map is, so that kernels compile only once."""
    view = np.ascontiguousarray(values, dtype=np.float64).view()
    view.flags.writeable = False
    return view


@kernel
def extremes(values: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """Each column's least and greatest value among the rows, missing values aside."""
    low, high = np.full(values.shape[1], np.inf), np.full(values.shape[1], -np.inf)
    for row in rows:
        sample = values[row]
        for j in range(len(sample)):
            low[j] = sample[j] if sample[j] < low[j] else low[j]
            high[j] = sample[j] if sample[j] > high[j] else high[j]
    return low, high


@kernel
def fillings(values: Floats, rows: Ints, columns: Ints, floor: float, impute: int) -> Floats:
    seen, fill = np.empty(len(rows)), np.empty(len(columns))
    for j in range(len(columns)):
        fill[j] = filling_of(values, rows, columns[j], floor, impute, seen)
    return fill


@kernel
def rescale(
    values: Floats,
    rows: Ints,
    columns: Ints,
    floor: float,
    fill: Floats,
    centre: Floats,
    gain: Floats,
    out: Floats,
) -> None:
    """Write `(value - centre) * gain` of some rows and columns, floored and with gaps filled."""
    adjacent = len(columns) > 0
    for j in range(len(columns)):
        adjacent &= columns[j] == columns[0] + j
    gathered = np.empty(len(columns))
    for i in range(len(rows)):
        sample, scaled = values[rows[i]], out[i]
        if adjacent:
            scale_row(sample[columns[0] :], floor, fill, centre, gain, scaled)
        else:
            for j in range(len(columns)):
                gathered[j] = sample[np.uint64(columns[j])]
            scale_row(gathered, floor, fill, centre, gain, scaled)


@kernel
def scale_panels(
    values: Floats,
    orders: Ints,
    bounds: Ints,
    panels: Ints,
    floors: Floats,
    impute: int,
    standardize: bool,
) -> Floats:
    """Gather each split's columns, then floor, fill and standardise them. Splits have one class."""
    samples, size = len(values), panels.shape[1]
    stack = np.empty((len(panels), samples, size))
    pivot, row, seen, scale = np.empty(size), np.empty(size), np.empty(samples), np.empty((3, size))
    sums, squares = np.empty((2, size)), np.empty((2, size))
    for split in range(len(panels)):
        panel, order, floor = stack[split], orders[split], floors[split]
        for i in range(samples):
            for j in range(size):
                panel[i, j] = values[i, np.uint64(panels[split, j])]
        sum_tile(panel, order, bounds[split], 0, floor, impute, pivot, sums, squares, seen)
        train, totals = order[: bounds[split, 1]], (pivot, sums[1], squares[1])
        learn_scale(panel, train, 0, floor, impute, standardize, totals, seen, scale)
        for i in range(samples):
            scale_row(panel[i], floor, scale[0], scale[1], scale[2], row)
            for j in range(size):
                panel[i, j] = row[j]
    return stack
