"""Sums over training rows, a tile of features at a time.

Every sum is of differences from one training row, the pivot. Squares then cannot cancel, a
constant feature sums to exactly zero, and no held-out value touches even the rounding.
A split is an `order` of rows, sorted by class, with each class between two `bounds`.
"""

from typing import Any

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import helper, step
from panelforge.methods.kernels.inlined.simd import (
    LANES,
    lanes_above,
    larger,
    load,
    pointer,
    splat,
    store,
)

MEAN, MEDIAN, LOW, HIGH = range(4)
"""What fills a gap. The last two are one unit beyond the least or the greatest value."""
_ROUNDING = 1e-13
_EVERY_LANE = (1 << LANES) - 1


@step
def _lifted(cells: Any, lowest: Any, floored: bool) -> Any:
    """Four vectors, at the floor or above it."""
    a, b, c, d = load(cells, 0), load(cells, LANES), load(cells, 2 * LANES), load(cells, 3 * LANES)
    if floored:
        return larger(lowest, a), larger(lowest, b), larger(lowest, c), larger(lowest, d)
    return a, b, c, d


@step
def _plus(left: Any, right: Any) -> Any:
    return left[0] + right[0], left[1] + right[1], left[2] + right[2], left[3] + right[3]


@step
def _put(out: Any, vectors: Any) -> None:
    for part, vector in enumerate(vectors):
        store(out, part * LANES, vector)


@step
def _add_rows(cells: Any, stride: int, rows: Any, count: int, pivot: Any, floor: float) -> Any:
    """Sums and sums of squares of four vectors of columns. A missing value makes them NaN."""
    zero, lowest = splat(0.0), splat(floor)
    sums = squares = (zero, zero, zero, zero)
    for i in range(count):
        a, b, c, d = _lifted(pointer(cells, rows[i] * stride), lowest, floor > -np.inf)
        a, b, c, d = a - pivot[0], b - pivot[1], c - pivot[2], d - pivot[3]
        sums, squares = _plus(sums, (a, b, c, d)), _plus(squares, (a * a, b * b, c * c, d * d))
    return sums, squares


@helper
def _add_classes(
    values: Floats,
    order: Ints,
    bounds: Ints,
    column: int,
    floor: float,
    pivot: float,
    gap: float,
    sums: Floats,
    squares: Floats,
    j: int,
) -> None:
    """Fill place `j` of the sums from one column, in which a missing value adds `gap`."""
    classes = len(bounds) - 1
    sums[classes, j] = squares[classes, j] = 0.0
    for code in range(classes):
        added = squared = 0.0
        for i in range(bounds[code], bounds[code + 1]):
            value = values[np.uint64(order[np.uint64(i)]), np.uint64(column)]
            offset = (floor if value < floor else value) - pivot if value == value else gap
            added += offset
            squared += offset * offset
        sums[code, j], squares[code, j] = added, squared
        sums[classes, j] += added
        squares[classes, j] += squared


@helper
def _median(seen: Floats, count: int) -> float:
    """Of the first `count` values, which it reorders (Hoare's selection)."""
    middle, low, high = count // 2, 0, count - 1
    while low < high:
        split, i, j = seen[middle], low, high
        while i <= j:
            while seen[i] < split:
                i += 1
            while split < seen[j]:
                j -= 1
            if i <= j:
                seen[i], seen[j] = seen[j], seen[i]
                i += 1
                j -= 1
        low = i if j < middle else low
        high = j if middle < i else high
    below = seen[middle] if count % 2 else seen[0]
    for i in range(middle):
        below = max(below, seen[i])
    return float((below + seen[middle]) / 2)


@helper
def filling_of(
    values: Floats, rows: Ints, column: int, floor: float, impute: int, seen: Floats
) -> float:
    """What stands in for a column's missing values; 0 if the rows have no other."""
    count, total, least, most = 0, 0.0, np.inf, -np.inf
    for row in rows:
        value = values[row, column]
        if value == value:
            seen[count] = floor if value < floor else value
            total += seen[count] - seen[0]
            least, most = min(least, seen[count]), max(most, seen[count])
            count += 1
    if count == 0:
        return max(0.0, floor)
    if impute in (LOW, HIGH):
        return least - 1 if impute == LOW else most + 1
    return _median(seen, count) if impute == MEDIAN else float(seen[0] + total / count)


@helper
def copy_tile(values: Floats, start: int, count: int, tile: Floats) -> None:
    """Some columns into aligned rows, which repays itself when several splits read them."""
    for row in range(len(values)):
        source, target = values[row, start:], tile[row]
        for j in range(count):
            target[j] = source[j]


@helper
def sum_tile(
    values: Floats,
    order: Ints,
    bounds: Ints,
    start: int,
    floor: float,
    impute: int,
    pivot: Floats,
    sums: Floats,
    squares: Floats,
    seen: Floats,
) -> None:
    """Each class's sums in one tile, and their totals in the last row.

    A column with a missing value is summed again, around its filling, which becomes its pivot.
    """
    width, classes, stride = len(pivot), len(bounds) - 1, values.shape[1]
    edges, whole, zero = pointer(bounds, 0), width - width % (4 * LANES), splat(0.0)
    known = _EVERY_LANE
    for j in range(0, whole, 4 * LANES):
        cells = pointer(values, start + j)
        pivots = _lifted(pointer(cells, pointer(order, 0)[0] * stride), splat(floor), True)
        added = squared = (zero, zero, zero, zero)
        for code in range(classes):
            members, count = pointer(order, edges[code]), edges[code + 1] - edges[code]
            own, own_squares = _add_rows(cells, stride, members, count, pivots, floor)
            _put(pointer(sums, code * sums.shape[1] + j), own)
            _put(pointer(squares, code * sums.shape[1] + j), own_squares)
            added, squared = _plus(added, own), _plus(squared, own_squares)
        _put(pointer(pivot, j), pivots)
        _put(pointer(sums, classes * sums.shape[1] + j), added)
        _put(pointer(squares, classes * sums.shape[1] + j), squared)
        known &= lanes_above(squared[0] + squared[1] + squared[2] + squared[3], splat(-1.0))
    for j in range(whole, width):
        pivot[j] = max(floor, values[order[0], start + j])
        _add_classes(values, order, bounds, start + j, floor, pivot[j], np.nan, sums, squares, j)
    for j in range(whole if known == _EVERY_LANE else 0, width):
        if sums[classes, j] != sums[classes, j]:
            pivot[j] = filling_of(values, order[: bounds[classes]], start + j, floor, impute, seen)
            _add_classes(values, order, bounds, start + j, floor, pivot[j], 0.0, sums, squares, j)


@helper
def scatter_of(total: float, squares: float, share: float) -> float:
    """The sum of squared deviations; `share` is one over the count."""
    scatter = squares - total * total * share
    return scatter if scatter > _ROUNDING * squares else 0.0


@helper
def learn_scale(
    values: Floats,
    rows: Ints,
    start: int,
    floor: float,
    impute: int,
    standardize: bool,
    totals: tuple[Floats, Floats, Floats],
    seen: Floats,
    scale: Floats,
) -> int:
    """Fill the rows of `scale` with a tile's fillings, centres and gains, from the pivots, sums
    and squares of `rows`. Returns how many of its features are constant.
    """
    pivot, sums, squares = totals
    fill, centre, gain = scale[0], scale[1], scale[2]
    constant, share = 0, 1.0 / len(rows)
    for j in range(len(pivot)):
        scatter = scatter_of(sums[j], squares[j], share)
        constant += scatter == 0
        fill[j] = pivot[j] + sums[j] * share
        centre[j] = fill[j] if standardize else 0.0
        gain[j] = np.sqrt((len(rows) - 1) / scatter) if standardize & (scatter > 0) else 1.0
    for j in range(len(pivot) if impute != MEAN else 0):
        fill[j] = filling_of(values, rows, start + j, floor, impute, seen)
    return constant


@helper
def scale_row(
    sample: Floats, floor: float, fill: Floats, centre: Floats, gain: Floats, scaled: Any
) -> None:
    for j in range(len(scaled)):
        value, filling = sample[j], fill[j]
        value = floor if value < floor else value
        scaled[j] = ((value if value == value else filling) - centre[j]) * gain[j]
