"""What classifiers need from all the features, for many splits, without scaling the whole matrix.

Each tile is scaled by a split's training rows and used up while it is still in cache. Arrays of
samples are in the split's order: the training rows, then the held-out ones.
"""

from typing import Any

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints, aligned
from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels import moments
from panelforge.methods.kernels.inlined.simd import LANES, load, pointer, splat, total
from panelforge.methods.kernels.inlined.sums import learn_scale, scale_row, scatter_of, sum_tile
from panelforge.methods.preprocess.scaling import Profiles
from panelforge.methods.resampling.design import Design

MOST_SAMPLES = 1500
"""With more, the BLAS multiplies a scaled copy of the matrix as fast as `inner_products` can."""

_WIDTH = 256
# Rows are multiplied two by three, so a tile and its products have spare rows.
_SPARE = 2


def inner_products(
    profiles: Profiles, trains: Bools, *, among_training: bool
) -> tuple[Floats, Ints]:
    """Splits × samples × samples, and each split's count of constant features.

    Unless `among_training`, it gives only the training samples' squares and their products with
    the held-out ones.
    """
    samples = trains.shape[1]
    products = np.zeros((len(trains), samples + _SPARE, samples + _SPARE))
    constant = np.zeros(len(trains), dtype=np.int64)
    splits = _splits(profiles, np.zeros(samples, dtype=np.int64), 1, trains)
    tile = aligned((samples + _SPARE, _WIDTH))
    _inner_products(*splits, among_training, tile, products, constant)
    lower = products[:, :samples, :samples]
    return np.where(np.tri(samples, dtype=bool), lower, lower.mT), constant


def diagonal_scores(
    profiles: Profiles, design: Design, trains: Bools
) -> tuple[Floats, Floats, Floats, Ints]:
    """DLDA's scores of the held-out samples, split after split, as samples × classes.

    They come in two parts: from the features that vary within classes, and from those that do not,
    as if their variance were 1. Then come each split's least variance and its constant features.
    """
    held_out = (~trains).sum(axis=1)
    rows, classes = held_out.max() + _SPARE, design.n_classes + _SPARE
    scores, least = np.zeros((len(trains), 2, rows, classes)), np.ones(len(trains))
    constant = np.zeros(len(trains), dtype=np.int64)
    splits = _splits(profiles, design.labels, design.n_classes, trains)
    tiles = aligned((rows, _WIDTH)), aligned((classes, _WIDTH))
    _diagonal_scores(*splits, *tiles, scores, least, constant)
    used = np.arange(rows) < held_out[:, None]
    varying, flat = (scores[:, part, :, :-_SPARE][used] for part in range(2))
    return varying, flat, least, constant


def _splits(
    profiles: Profiles, labels: Ints, n_classes: int, trains: Bools
) -> tuple[Floats, Ints, Ints, Floats, bool, bool]:
    median = profiles.has_missing and profiles.recipe.impute == "median"
    orders, bounds = moments.arrange(labels, trains, n_classes)
    floors, standardize = profiles.floors(trains), profiles.recipe.standardize
    return moments.frozen(profiles.values), orders, bounds, floors, median, standardize


@helper
def _add_six(left: Any, right: Any, out: Any, stride: int) -> None:
    """Add the products of two rows with three: as many sums as narrow registers hold."""
    a0 = a1 = a2 = b0 = b1 = b2 = splat(0.0)
    for at in range(0, _WIDTH, LANES):
        a, b = load(left, at), load(left, _WIDTH + at)
        x, y, z = load(right, at), load(right, _WIDTH + at), load(right, 2 * _WIDTH + at)
        a0, a1, a2 = a0 + a * x, a1 + a * y, a2 + a * z
        b0, b1, b2 = b0 + b * x, b1 + b * y, b2 + b * z
    for column, (upper, lower) in enumerate(((a0, b0), (a1, b1), (a2, b2))):
        out[column] += total(upper)
        out[stride + column] += total(lower)


@helper
def _add_products(left: Floats, rows: range, right: Floats, other: int, out: Floats) -> None:
    """Add the products of some rows of `left` with the three of `right` from `other` on."""
    stride = out.shape[1]
    for row in range(rows.start, rows.stop, 2):
        cell = pointer(out, row * stride + other)
        _add_six(pointer(left, row * _WIDTH), pointer(right, other * _WIDTH), cell, stride)


@helper
def _dot(left: Floats, right: Floats) -> float:
    product = 0.0
    for j in range(_WIDTH):
        product += left[j] * right[j]
    return product


@kernel
def _inner_products(
    values: Floats,
    orders: Ints,
    bounds: Ints,
    floors: Floats,
    median: bool,
    standardize: bool,
    among_training: bool,
    tile: Floats,
    products: Floats,
    constant: Ints,
) -> None:
    samples, features = values.shape
    pivots, seen, scale = np.empty(_WIDTH), np.empty(samples), np.empty((3, _WIDTH))
    sums, squares = np.empty((2, _WIDTH)), np.empty((2, _WIDTH))
    for start in range(0, features, _WIDTH):
        width = min(_WIDTH, features - start)
        pivot, fill, centre, gain = pivots[:width], scale[0], scale[1], scale[2]
        tile[:, width:] = 0.0
        for split in range(len(orders)):
            order, floor, out = orders[split], floors[split], products[split]
            sum_tile(values, order, bounds[split], start, floor, median, pivot, sums, squares, seen)
            train = order[: bounds[split, 1]]
            totals = (pivot, sums[1], squares[1])
            constant[split] += learn_scale(
                values, train, start, floor, median, standardize, totals, seen, scale
            )
            for row in range(samples):
                scale_row(values[order[row], start:], floor, fill, centre, gain, tile[row, :width])
            first = 0 if among_training else len(train)
            for row in range(first):
                out[row, row] += _dot(tile[row], tile[row])
            for other in range(0, samples if among_training else first, 3):
                _add_products(tile, range(max(first, other), samples), tile, other, out)


@helper
def _pool_variances(
    sums: Floats, squares: Floats, bounds: Ints, gain: Floats, variance: Floats
) -> None:
    classes, present = len(bounds) - 1, 0
    for j in range(len(variance)):
        variance[j] = 0.0
    for code in range(classes):
        own, own_squares, size = sums[code], squares[code], bounds[code + 1] - bounds[code]
        share = 1.0 / max(size, 1)
        present += size > 0
        for j in range(len(variance)):
            variance[j] += scatter_of(own[j], own_squares[j], share)
    share = 1.0 / max(bounds[classes] - present, 1)
    for j in range(len(variance)):
        variance[j] *= gain[j] * gain[j] * share


@kernel
def _diagonal_scores(
    values: Floats,
    orders: Ints,
    bounds: Ints,
    floors: Floats,
    median: bool,
    standardize: bool,
    tile: Floats,
    weights: Floats,
    scores: Floats,
    least: Floats,
    constant: Ints,
) -> None:
    """Samples and class means are measured from the pivot."""
    (samples, features), classes = values.shape, bounds.shape[1] - 1
    pivots, seen, scale = np.empty(_WIDTH), np.empty(samples), np.empty((3, _WIDTH))
    sums, squares = np.empty((classes + 1, _WIDTH)), np.empty((classes + 1, _WIDTH))
    variances, precision = np.empty(_WIDTH), np.empty(_WIDTH)
    for start in range(0, features, _WIDTH):
        width = min(_WIDTH, features - start)
        pivot, variance, fill, gain = pivots[:width], variances[:width], scale[0], scale[2]
        weights[:, width:] = 0.0
        for split in range(len(orders)):
            order, edges, floor = orders[split], bounds[split], floors[split]
            train, held_out = order[: edges[classes]], order[edges[classes] :]
            sum_tile(values, order, edges, start, floor, median, pivot, sums, squares, seen)
            totals = (pivot, sums[classes], squares[classes])
            constants = learn_scale(
                values, train, start, floor, median, standardize, totals, seen, scale
            )
            constant[split] += constants
            for row in range(len(held_out)):
                sample = values[held_out[row], start:]
                scale_row(sample, floor, fill, pivot, gain, tile[row, :width])
            _pool_variances(sums, squares, edges, gain, variance)
            flat, lowest = 0, least[split]
            for j in range(width):
                flat += variance[j] == 0
                lowest = variance[j] if 0 < variance[j] < lowest else lowest
            least[split] = lowest
            for part in range(2 if flat > constants else 1):
                out = scores[split, part]
                for j in range(width):
                    precision[j] = 1 / variance[j] if variance[j] > 0 else 0.0
                for j in range(width * part):
                    precision[j] = variance[j] == 0
                for code in range(classes):
                    own, weight, length = sums[code], weights[code], 0.0
                    share = 1.0 / max(edges[code + 1] - edges[code], 1)
                    for j in range(width):
                        offset = own[j] * share * gain[j]
                        weight[j] = offset * precision[j]
                        length += weight[j] * offset
                    for row in range(len(held_out)):
                        out[row, code] -= length / 2
                for code in range(0, classes, 3):
                    _add_products(tile, range(len(held_out)), weights, code, out)
