"""Sums over training rows, a tile of features at a time.

Every sum is of differences from one training row, the pivot. Squares then cannot cancel, a
constant feature sums to exactly zero, and no held-out value touches even the rounding.
A split is an `order` of rows, sorted by class, with each class between two `bounds`.
"""

from typing import Any

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import helper
from panelforge.methods.kernels.inlined.simd import (
    LANES,
    larger,
    load,
    pointer,
    splat,
    store,
)

MEAN, MEDIAN, LOW, HIGH = range(4)
"""What fills a gap. The last two are one unit beyond the least or the greatest value."""
_ROUNDING = 1e-13


@helper
def _add_rows(
    values: Floats,
    rows: Ints,
    start: int,
    floor: float,
    pivot: Floats,
    sums: Floats,
    squares: Floats,
) -> None:
    """Sums and sums of squares of the columns from `start`. A missing value makes them NaN."""
    width, stride, lowest = len(pivot), values.shape[1], splat(floor)
    cells, pivots, whole = pointer(values, start), pointer(pivot, 0), width - width % (2 * LANES)
    for j in range(0, whole, 2 * LANES):
        left_pivot, right_pivot = load(pivots, j), load(pivots, j + LANES)
        left = right = left_squares = right_squares = splat(0.0)
        for row in rows:
            a = larger(lowest, load(cells, row * stride + j)) - left_pivot
            b = larger(lowest, load(cells, row * stride + j + LANES)) - right_pivot
            left, left_squares = left + a, left_squares + a * a
            right, right_squares = right + b, right_squares + b * b
        store(pointer(sums, 0), j, left)
        store(pointer(sums, LANES), j, right)
        store(pointer(squares, 0), j, left_squares)
        store(pointer(squares, LANES), j, right_squares)
    for j in range(whole, width):
        sums[j], squares[j] = _add_column(values, rows, start + j, floor, pivot[j], np.nan)


@helper
def _add_column(
    values: Floats, rows: Ints, column: int, floor: float, pivot: float, gap: float
) -> tuple[float, float]:
    """The same for one column, in which a missing value adds `gap`."""
    added = squared = 0.0
    for i in range(len(rows)):
        value = values[np.uint64(rows[i]), np.uint64(column)]
        step = (floor if value < floor else value) - pivot if value == value else gap
        added += step
        squared += step * step
    return added, squared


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
    width, classes = len(pivot), len(bounds) - 1
    first = values[order[0], start:]
    total, total_squares = sums[classes], squares[classes]
    for j in range(width):
        pivot[j] = floor if first[j] < floor else first[j]
        total[j] = 0.0
        total_squares[j] = 0.0
    gaps = 0
    for code in range(classes):
        own, own_squares = sums[code], squares[code]
        rows = order[bounds[code] : bounds[code + 1]]
        _add_rows(values, rows, start, floor, pivot, own, own_squares)
        for j in range(width):
            total[j] += own[j]
            total_squares[j] += own_squares[j]
            gaps += own[j] != own[j]
    for j in range(width if gaps else 0):
        if total[j] == total[j]:
            continue
        pivot[j] = filling_of(values, order[: bounds[classes]], start + j, floor, impute, seen)
        total[j] = total_squares[j] = 0.0
        for code in range(classes):
            rows = order[bounds[code] : bounds[code + 1]]
            added, squared = _add_column(values, rows, start + j, floor, pivot[j], 0.0)
            sums[code, j], squares[code, j] = added, squared
            total[j] += added
            total_squares[j] += squared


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
