"""Sums over training rows, and the kernels built on them: scaling and univariate ranking.

Every sum is of differences from one training row, the pivot. Squares then cannot cancel, a
constant feature sums to exactly zero, and no held-out value touches even the rounding.
A split is an `order` of rows, sorted by class, with each class between two `bounds`.
"""

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.jit import helper, kernel
from panelforge.methods.simd import LANES, larger, load, pointer, splat, store
from panelforge.methods.simd_masks import first_lane, lanes_above

F, T, S2N = range(3)
REST = -1

# A tile of all samples stays in a core's own cache while every split passes over it.
_TILE_CELLS = 50_000
_ROUNDING = 1e-13


def arrange(labels: Ints, trains: Bools, n_classes: int) -> tuple[Ints, Ints]:
    """Each split's order and bounds, from training masks. Held-out rows come last."""
    codes = np.where(trains, labels, n_classes)
    cells = codes + (n_classes + 2) * np.arange(len(codes))[:, None] + 1
    counts = np.bincount(cells.ravel(), minlength=len(codes) * (n_classes + 2))
    bounds = counts.reshape(len(codes), -1)[:, :-1].cumsum(axis=1)
    return np.argsort(codes, axis=1, kind="stable"), bounds


def tile_width(samples: int) -> int:
    return min(max(_TILE_CELLS // samples // 32 * 32, 96), 512)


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
def _filling(
    values: Floats, rows: Ints, column: int, floor: float, median: bool, seen: Floats
) -> float:
    """What stands in for a column's missing values; 0 if the rows have no other."""
    count, total = 0, 0.0
    for row in rows:
        value = values[row, column]
        if value == value:
            seen[count] = floor if value < floor else value
            total += seen[count] - seen[0]
            count += 1
    if count == 0:
        return max(0.0, floor)
    return _median(seen, count) if median else float(seen[0] + total / count)


@helper
def _sum_tile(
    values: Floats,
    order: Ints,
    bounds: Ints,
    start: int,
    floor: float,
    median: bool,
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
        pivot[j] = _filling(values, order[: bounds[classes]], start + j, floor, median, seen)
        total[j] = total_squares[j] = 0.0
        for code in range(classes):
            rows = order[bounds[code] : bounds[code + 1]]
            added, squared = _add_column(values, rows, start + j, floor, pivot[j], 0.0)
            sums[code, j], squares[code, j] = added, squared
            total[j] += added
            total_squares[j] += squared


@helper
def _scatter(total: float, squares: float, share: float) -> float:
    """The sum of squared deviations; `share` is one over the count."""
    scatter = squares - total * total * share
    return scatter if scatter > _ROUNDING * squares else 0.0


@kernel
def _class_moments(
    stack: Floats,
    orders: Ints,
    bounds: Ints,
    floors: Floats,
    median: bool,
    width: int,
    means: Floats,
    scatters: Floats,
) -> None:
    splits, classes, features = means.shape
    pivots, seen = np.empty(width), np.empty(orders.shape[1])
    sums, squares = np.empty((classes + 1, width)), np.empty((classes + 1, width))
    for start in range(0, features, width):
        pivot = pivots[: min(width, features - start)]
        for i in range(splits):
            values, edges = stack[i % len(stack)], bounds[i]
            _sum_tile(
                values, orders[i], edges, start, floors[i], median, pivot, sums, squares, seen
            )
            for code in range(classes):
                share = 1.0 / max(edges[code + 1] - edges[code], 1)
                mean, scatter = means[i, code, start:], scatters[i, code, start:]
                own, own_squares = sums[code], squares[code]
                for j in range(len(pivot)):
                    mean[j] = pivot[j] + own[j] * share
                    scatter[j] = _scatter(own[j], own_squares[j], share)


def class_moments(
    values: Floats, orders: Ints, bounds: Ints, floors: Floats | None = None, median: bool = False
) -> tuple[Floats, Floats]:
    """Means and sums of squared deviations, each as splits × classes × features.

    `values` is one matrix for all the splits, or a stack with one for each.
    """
    stack = frozen(values[None] if values.ndim == 2 else values)
    floors = np.full(len(orders), -np.inf) if floors is None else floors
    means, scatters = np.empty((2, len(orders), bounds.shape[1] - 1, stack.shape[2]))
    width = tile_width(stack.shape[1])
    _class_moments(stack, orders, bounds, floors, median, width, means, scatters)
    return means, scatters


def moments_of(x: Floats, labels: Ints, n_classes: int) -> tuple[Floats, Floats]:
    """The same, as classes × features, for all the rows of one matrix."""
    bounds = np.zeros((1, n_classes + 1), dtype=np.int64)
    np.cumsum(np.bincount(labels, minlength=n_classes), out=bounds[0, 1:])
    means, scatters = class_moments(x, np.argsort(labels, kind="stable")[None], bounds)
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
def fillings(values: Floats, rows: Ints, columns: Ints, floor: float, median: bool) -> Floats:
    seen, fill = np.empty(len(rows)), np.empty(len(columns))
    for j in range(len(columns)):
        fill[j] = _filling(values, rows, columns[j], floor, median, seen)
    return fill


@helper
def _scale_row(
    sample: Floats, floor: float, fill: Floats, centre: Floats, gain: Floats, scaled: Floats
) -> None:
    for j in range(len(scaled)):
        value, filling = sample[j], fill[j]
        value = floor if value < floor else value
        scaled[j] = ((value if value == value else filling) - centre[j]) * gain[j]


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
    whole = len(columns) == values.shape[1]
    for j in range(len(columns)):
        whole &= columns[j] == j
    gathered = np.empty(len(columns))
    for i in range(len(rows)):
        sample, scaled = values[rows[i]], out[i]
        if not whole:
            for j in range(len(columns)):
                gathered[j] = sample[np.uint64(columns[j])]
            _scale_row(gathered, floor, fill, centre, gain, scaled)
        else:
            _scale_row(sample, floor, fill, centre, gain, scaled)


@kernel
def scale_panels(
    values: Floats,
    orders: Ints,
    bounds: Ints,
    panels: Ints,
    floors: Floats,
    median: bool,
    standardize: bool,
) -> Floats:
    """Gather each split's columns, then floor, fill and standardise them. Splits have one class."""
    samples, size = len(values), panels.shape[1]
    stack = np.empty((len(panels), samples, size))
    pivot, fill, row, seen = np.empty(size), np.empty(size), np.empty(size), np.empty(samples)
    sums, squares = np.empty((2, size)), np.empty((2, size))
    centre, gain = np.zeros(size), np.ones(size)
    for split in range(len(panels)):
        panel, floor, count = stack[split], floors[split], bounds[split, 1]
        gaps = False
        for i in range(samples):
            for j in range(size):
                panel[i, j] = value = values[i, np.uint64(panels[split, j])]
                gaps |= value != value
        order = orders[split]
        _sum_tile(panel, order, bounds[split], 0, floor, median, pivot, sums, squares, seen)
        for j in range(size if standardize else 0):
            scatter = _scatter(sums[0, j], squares[0, j], 1.0 / count)
            centre[j] = pivot[j] + sums[0, j] / count
            gain[j] = np.sqrt((count - 1) / scatter) if scatter > 0 else 1.0
        for j in range(size):
            fill[j] = _filling(panel, order[:count], j, floor, median, seen) if gaps else 0.0
        for i in range(samples):
            _scale_row(panel[i], floor, fill, centre, gain, row)
            for j in range(size):
                panel[i, j] = row[j]
    return stack


@helper
def _score_f(sums: Floats, squares: Floats, bounds: Ints, scores: Floats) -> None:
    """The share of variance between classes, which ranks features as F and |t| do."""
    classes = len(bounds) - 1
    total, total_squares, share = sums[classes], squares[classes], 1.0 / bounds[classes]
    for j in range(len(scores)):
        scores[j] = -total[j] * total[j] * share
    for code in range(classes):
        own, own_share = sums[code], 1.0 / max(bounds[code + 1] - bounds[code], 1)
        for j in range(len(scores)):
            scores[j] += own[j] * own[j] * own_share
    for j in range(len(scores)):
        scatter = total_squares[j] - total[j] * total[j] * share
        scores[j] = scores[j] / scatter if scatter > 0 else -1e300


@helper
def _score_contrast(
    sums: Floats,
    squares: Floats,
    bounds: Ints,
    contrast: Ints,
    statistic: int,
    signed: bool,
    scores: Floats,
) -> None:
    """S2N of one class against another or the rest, or a score that ranks as their t does."""
    classes, code, other = len(bounds) - 1, contrast[0], contrast[1]
    n1 = bounds[code + 1] - bounds[code]
    n0 = bounds[classes] - n1 if other == REST else bounds[other + 1] - bounds[other]
    overlap, other = (1.0, classes) if other == REST else (0.0, other)
    s1, q1, s0, q0, varied = (
        sums[code],
        squares[code],
        sums[other],
        squares[other],
        squares[classes],
    )
    share1, share0 = 1.0 / max(n1, 1), 1.0 / max(n0, 1)
    unbias1, unbias0, weight = 1.0 / max(n1 - 1, 1), 1.0 / max(n0 - 1, 1), n1 * n0 / (n1 + n0)
    for j in range(len(scores)):
        rest, rest_squares = s0[j] - overlap * s1[j], q0[j] - overlap * q1[j]
        gap = s1[j] * share1 - rest * share0
        scatter1, scatter0 = _scatter(s1[j], q1[j], share1), _scatter(rest, rest_squares, share0)
        if statistic == S2N:
            score = gap / (np.sqrt(scatter1 * unbias1) + np.sqrt(scatter0 * unbias0) + 1e-150)
        else:
            score = gap * abs(gap) * weight / (scatter1 + scatter0 + gap * gap * weight + 1e-300)
        score = score if signed else abs(score)
        scores[j] = score if varied[j] > 0 else -1e300


@helper
def _keep_best(scores: Floats, start: int, barred: Bools, best: Floats, columns: Ints) -> None:
    """Offer a tile's scores to a heap whose root is the worst kept; ties keep the first."""
    for base in range(0, len(scores), LANES):
        # The scores' buffer is whole vectors long, so a load past their end stays inside it.
        lanes = lanes_above(load(pointer(scores, 0), base), splat(best[0]))
        while lanes:
            j = base + first_lane(lanes)
            lanes &= lanes - 1
            score = _rounded(scores[j]) if j < len(scores) and not barred[start + j] else -np.inf
            if score > best[0]:
                _replace_root(best, columns, score, start + j)


@helper
def _rounded(score: float) -> float:
    """To ten digits, so that the order of a sum does not decide between equal features."""
    bits = np.float64(score).view(np.int64)
    return float(np.int64((bits + 2**18) >> 19 << 19).view(np.float64))


@helper
def _replace_root(best: Floats, columns: Ints, score: float, column: int) -> None:
    at = 0
    while 2 * at + 1 < len(best):
        child = 2 * at + 1
        if child + 1 < len(best):
            left, right = best[child], best[child + 1]
            child += (right < left) | ((right == left) & (columns[child + 1] > columns[child]))
        if best[child] >= score:
            break
        best[at], columns[at] = best[child], columns[child]
        at = child
    best[at], columns[at] = score, column


@kernel
def sweep(
    values: Floats,
    orders: Ints,
    bounds: Ints,
    floors: Floats,
    median: bool,
    barred: Bools,
    statistic: int,
    contrasts: Ints,
    signed: bool,
    width: int,
    best: Floats,
    columns: Ints,
    constant: Ints,
) -> None:
    """The best columns of every split and contrast, unsorted, in one pass over the matrix.

    `best` (splits × contrasts × size) starts at minus infinity. Constant features rank last and
    are counted for each split. `barred` marks those that are filtered out, in a row for each split
    or one for all.
    """
    classes, features = bounds.shape[1] - 1, values.shape[1]
    pivots, tile_scores, seen = np.empty(width), np.empty(width), np.empty(orders.shape[1])
    sums, squares = np.empty((classes + 1, width)), np.empty((classes + 1, width))
    varied = squares[classes]
    for start in range(0, features, width):
        count = min(width, features - start)
        pivot, scores = pivots[:count], tile_scores[:count]
        for split in range(len(orders)):
            edges, floor, own_barred = bounds[split], floors[split], barred[split % len(barred)]
            _sum_tile(
                values, orders[split], edges, start, floor, median, pivot, sums, squares, seen
            )
            flat = 0
            for j in range(count):
                flat += varied[j] == 0
            constant[split] += flat
            for i in range(len(contrasts)):
                if statistic == F:
                    _score_f(sums, squares, edges, scores)
                else:
                    _score_contrast(sums, squares, edges, contrasts[i], statistic, signed, scores)
                _keep_best(scores, start, own_barred, best[split, i], columns[split, i])
