"""Rank features by a univariate statistic, for many splits in one pass over the matrix."""

from typing import NamedTuple

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints, aligned
from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels import moments
from panelforge.methods.kernels.inlined.simd import (
    LANES,
    first_lane,
    lanes_above,
    load,
    pointer,
    splat,
    store,
    where_positive,
)
from panelforge.methods.kernels.inlined.sums import copy_tile, scatter_of, sum_tile
from panelforge.methods.matrix import Matrix, in_memory

F, T, S2N = range(3)
REST = -1


class Splits(NamedTuple):
    """The statistics do not depend on scaling, so `values` may be unscaled and have gaps."""

    values: Matrix
    labels: Ints
    n_classes: int
    trains: Bools
    floors: Floats | None = None
    impute: int = 0
    barred: Bools | None = None
    """The features that are filtered out of each split."""


def best_features(
    splits: Splits, statistic: int, contrasts: Ints, size: int, *, signed: bool
) -> tuple[Ints, Ints]:
    """Splits × contrasts × size, best first, and each split's count of constant features."""
    values, count = splits.values, len(splits.trains)
    orders, bounds = moments.arrange(splits.labels, splits.trains, splits.n_classes)
    floors = np.full(count, -np.inf) if splits.floors is None else splits.floors
    barred = np.zeros((1, values.shape[1]), bool) if splits.barred is None else splits.barred
    best = np.full((count, len(contrasts), size), -np.inf)
    columns, constant = np.zeros(best.shape, dtype=np.int64), np.zeros(count, dtype=np.int64)
    tile = moments.new_tile(len(values))
    space = aligned((2 * splits.n_classes + 4, tile.shape[1]))
    for part, block in in_memory(values):
        _sweep(
            values=moments.frozen(block),
            first=part.start,
            orders=orders,
            bounds=bounds,
            floors=floors,
            impute=splits.impute,
            barred=barred,
            statistic=statistic,
            contrasts=contrasts,
            signed=signed,
            tile=tile,
            space=space,
            best=best,
            columns=columns,
            constant=constant,
        )
    return np.take_along_axis(columns, np.lexsort((columns, -best)), axis=2), constant


@helper
def _score_f(sums: Floats, squares: Floats, bounds: Ints, shares: Floats, scores: Floats) -> None:
    """The share of variance between classes, which ranks features as F and |t| do."""
    classes = len(bounds) - 1
    stride, share = sums.shape[1], splat(1.0 / bounds[classes])
    cells, total_squares = pointer(sums, 0), pointer(squares, classes * stride)
    for j in range(0, len(scores), LANES):
        total = load(cells, classes * stride + j)
        common = total * total * share
        between = splat(0.0) - common
        for code in range(classes):
            own = load(cells, code * stride + j)
            between = between + own * own * splat(shares[code])
        scatter = load(total_squares, j) - common
        store(pointer(scores, 0), j, where_positive(scatter, between / scatter, splat(-1e300)))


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
        scatter1, scatter0 = (
            scatter_of(s1[j], q1[j], share1),
            scatter_of(rest, rest_squares, share0),
        )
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
def _sweep(
    values: Floats,
    first: int,
    orders: Ints,
    bounds: Ints,
    floors: Floats,
    impute: int,
    barred: Bools,
    statistic: int,
    contrasts: Ints,
    signed: bool,
    tile: Floats,
    space: Floats,
    best: Floats,
    columns: Ints,
    constant: Ints,
) -> None:
    """The best columns of every split and contrast, unsorted, so far as `values` go.

    They are the matrix's columns from `first` on. `best` (splits × contrasts × size) starts at
    minus infinity. Constant features rank last and are counted for each split. `barred` marks
    those that are filtered out, in a row for each split or one for all. `tile` is scratch space
    for some columns, and one vector more; `space` is as wide, with 2 × classes + 4 rows. Both
    should be aligned.
    """
    classes, features, width = bounds.shape[1] - 1, values.shape[1], tile.shape[1] - LANES
    pivots, tile_scores, seen = space[0], space[1], np.empty(orders.shape[1])
    sums, squares = space[2 : classes + 3], space[classes + 3 :]
    varied, shares = squares[classes], 1.0 / np.maximum(bounds[:, 1:] - bounds[:, :-1], 1)
    for start in range(0, features, width):
        count = min(width, features - start)
        pivot, scores = pivots[:count], tile_scores[:count]
        copy_tile(values, start, count, tile)
        for split in range(len(orders)):
            edges, floor, own_barred = bounds[split], floors[split], barred[split % len(barred)]
            sum_tile(tile, orders[split], edges, 0, floor, impute, pivot, sums, squares, seen)
            flat = 0
            for j in range(count):
                flat += varied[j] == 0
            constant[split] += flat
            for i in range(len(contrasts)):
                if statistic == F:
                    _score_f(sums, squares, edges, shares[split], scores)
                else:
                    _score_contrast(sums, squares, edges, contrasts[i], statistic, signed, scores)
                _keep_best(scores, first + start, own_barred, best[split, i], columns[split, i])
