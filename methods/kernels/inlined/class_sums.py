"""The sums behind the marker statistics, for a tile of features and a block of labellings.

The tile stays in cache while every labelling adds up its classes' rows, in float64 throughout; for
two classes, four rows at a time from a table of their partial sums. A linear model with covariates
or a measured outcome takes products with its regressors instead.
"""

from typing import Any

import numpy as np

from panelforge.methods.jit import helper, step
from panelforge.methods.kernels.inlined.simd import (
    LANES,
    load,
    pointer,
    splat,
    store,
    where_known,
)
from panelforge.methods.markers.layout import SLAB, Members, Scratch, Tiles

LINEAR_T, LINEAR_F, T, PAIRED, WILCOXON, F, WELCH, S2N = range(8)

# Features in a tile: as many as leave their sums in registers.
WIDE, NARROW = 4 * LANES, 2 * LANES
# Where things lie in a class's scratch space, which starts with its sums.
SQUARES, COUNTS, TOP, BOTTOM, SPARE, SPACE = range(WIDE, 7 * WIDE, WIDE)

_WEIGHTED_SLAB = 96


@step
def _add_row(row: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return (
        a + load(row, 0),
        b + load(row, LANES),
        c + load(row, 2 * LANES),
        d + load(row, 3 * LANES),
    )


@step
def _add_values(tile: Any, rows: Any, count: int, out: Any) -> None:
    a = b = c = d = splat(0.0)
    for member in range(count):
        a, b, c, d = _add_row(pointer(tile, rows[member] * WIDE), a, b, c, d)
    for part, total in enumerate((a, b, c, d)):
        store(out, part * LANES, total)
        store(out, COUNTS + part * LANES, splat(float(count)))


@step
def _add_moments(tile: Any, rows: Any, count: int, gaps: bool, out: Any) -> None:
    a = b = aa = bb = splat(0.0)
    seen_a = seen_b = splat(0.0 if gaps else float(count))
    for member in range(count):
        row = pointer(tile, rows[member] * NARROW)
        x, y = load(row, 0), load(row, LANES)
        if gaps:
            seen_a = seen_a + where_known(x, splat(1.0))
            seen_b = seen_b + where_known(y, splat(1.0))
            x, y = where_known(x, x), where_known(y, y)
        a, b, aa, bb = a + x, b + y, aa + x * x, bb + y * y
    for at, left, right in ((0, a, b), (SQUARES, aa, bb), (COUNTS, seen_a, seen_b)):
        store(out, at, left)
        store(out, at + LANES, right)


@step
def _tabulate(rows: Any, count: int, moment: int, table: Any) -> None:
    """Fill the table from `count` rows' values (moment 0), squares (1) or presence (2)."""
    for sample in range(SLAB):
        subsets, without = pointer(table, (sample >> 2) * 16 * WIDE), (1 << (sample & 3)) * WIDE
        for lane in range(0, WIDE, LANES):
            term = splat(0.0)
            if sample < count:
                x = load(rows, sample * WIDE + lane)
                term = where_known(x, x if moment == 0 else x * x if moment == 1 else splat(1.0))
            for at in range(lane, without, WIDE):
                store(subsets, without + at, load(subsets, at) + term)


@helper
def _add_subsets(tiles: Tiles, tile: int, members: Members, scratch: Scratch) -> None:
    """Fill `scratch.sums` for the whole block, where there is one class to add up."""
    n_samples, table = tiles.values.shape[1], pointer(scratch.table, 0)
    for moment in range(3):
        if (moment == 1 and tiles.kind < F) or (moment == 2 and not tiles.gaps):
            continue
        for slab in range(len(members.masks)):
            rows = pointer(tiles.values, (tile * n_samples + slab * SLAB) * WIDE)
            _tabulate(rows, n_samples - slab * SLAB, moment, table)
            for labelling in range(members.masks.shape[1]):
                out = pointer(scratch.sums, (moment * scratch.sums.shape[1] + labelling) * WIDE)
                mask = np.int64(members.masks[slab, labelling])
                a = b = c = d = splat(0.0)
                if slab:
                    a, b, c, d = _add_row(out, a, b, c, d)
                for four in range(SLAB // 4):
                    row = pointer(table, (16 * four + (mask >> 4 * four & 15)) * WIDE)
                    a, b, c, d = _add_row(row, a, b, c, d)
                for part, total in enumerate((a, b, c, d)):
                    store(out, part * LANES, total)


@step
def load_row(row: Any) -> Any:
    return load(row, 0), load(row, LANES), load(row, 2 * LANES), load(row, 3 * LANES)


@step
def _add_multiple(sums: Any, row: Any, weight: float) -> Any:
    w = splat(weight)
    return sums[0] + row[0] * w, sums[1] + row[1] * w, sums[2] + row[2] * w, sums[3] + row[3] * w


@helper
def _add_weighted(tiles: Tiles, tile: int, members: Members, scratch: Scratch) -> None:
    """Fill `scratch.sums` with the tile's products with every regressor of the block."""
    n_samples, zero = tiles.values.shape[1], splat(0.0)
    for first in range(0, n_samples, _WEIGHTED_SLAB):
        rows = pointer(tiles.values, (tile * n_samples + first) * WIDE)
        for four in range(len(members.weights)):
            out = pointer(scratch.sums, 4 * four * WIDE)
            weights = pointer(members.weights, 4 * (four * n_samples + first))
            a = b = c = d = (zero, zero, zero, zero)
            if first:
                a, b = load_row(out), load_row(pointer(out, WIDE))
                c, d = load_row(pointer(out, 2 * WIDE)), load_row(pointer(out, 3 * WIDE))
            for sample in range(min(_WEIGHTED_SLAB, n_samples - first)):
                row, own = load_row(pointer(rows, sample * WIDE)), pointer(weights, 4 * sample)
                a, b = _add_multiple(a, row, own[0]), _add_multiple(b, row, own[1])
                c, d = _add_multiple(c, row, own[2]), _add_multiple(d, row, own[3])
            for part, total in enumerate(a + b + c + d):
                store(out, part * LANES, total)


@helper
def add_block(tiles: Tiles, tile: int, members: Members, scratch: Scratch) -> None:
    if len(members.weights):
        _add_weighted(tiles, tile, members, scratch)
    elif len(members.masks):
        _add_subsets(tiles, tile, members, scratch)


@step
def add_classes(
    tiles: Tiles, tile: int, members: Members, labelling: int, scratch: Scratch
) -> None:
    _, n_samples, width = tiles.values.shape
    values = pointer(tiles.values, tile * n_samples * width)
    for place in range(len(tiles.classes)):
        start = members.starts[labelling, tiles.classes[place]]
        count = members.starts[labelling, tiles.classes[place] + 1] - start
        out = pointer(scratch.space, place * SPACE)
        rows = pointer(members.rows, labelling * n_samples + start)
        if len(members.weights):
            sums = pointer(scratch.sums, (labelling * len(tiles.classes) + place) * WIDE)
            for lane in range(0, WIDE, LANES):
                store(out, lane, load(sums, lane))
        elif len(members.masks):
            sums, moment = pointer(scratch.sums, labelling * WIDE), scratch.sums.shape[1] * WIDE
            for lane in range(0, WIDE, LANES):
                store(out, lane, load(sums, lane))
                if tiles.kind > F:
                    store(out, SQUARES + lane, load(sums, moment + lane))
                seen = load(sums, 2 * moment + lane) if tiles.gaps else splat(float(count))
                store(out, COUNTS + lane, seen)
        elif width == WIDE:
            _add_values(values, rows, count, out)
        else:
            _add_moments(values, rows, count, tiles.gaps, out)
