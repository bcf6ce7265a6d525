"""The sums behind the marker statistics, for a tile of features and a block of labellings.

The tile stays in cache while every labelling adds up its classes' rows, in float64 throughout; for
two classes, four rows at a time from a table of their partial sums. A linear model with covariates
or a measured outcome takes products with its regressors instead.
"""

from typing import Any

from panelforge.methods.jit import HAS_AVX512, helper, step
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

# Features in a tile: as many as leave their sums in registers, or a slab's table in the cache.
WIDE, NARROW = 4 * LANES, 2 * LANES
# Where things lie in a class's scratch space, which starts with its sums.
SQUARES, COUNTS, TOP, BOTTOM, SPARE, FACTORS = range(WIDE, 7 * WIDE, WIDE)
SPACE = FACTORS + 6 * NARROW + LANES

_WEIGHTED_SLAB, _ROWS_IN_CACHE = 96, 1024
_SUBSETS = 16 * NARROW
_SPAN = 4 if HAS_AVX512 else 1
"""Vectors of features whose products with four regressors all fit in the registers."""


@step
def _add_row(row: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return (
        a + load(row, 0),
        b + load(row, LANES),
        c + load(row, 2 * LANES),
        d + load(row, 3 * LANES),
    )


@helper
def _add_values(tiles: Tiles, tile: int, members: Members, scratch: Scratch) -> None:
    """Fill `scratch.sums` with each labelling's class sums, from as many rows at a time as stay
    in the cache. Each class's members ascend."""
    n_samples, zero = tiles.values.shape[1], splat(0.0)
    values = pointer(tiles.values, tile * n_samples * WIDE)
    for first in range(0, n_samples, _ROWS_IN_CACHE):
        for labelling in range(len(members.starts)):
            rows = pointer(members.rows, labelling * n_samples)
            starts = pointer(members.starts, labelling * members.starts.shape[1])
            for place in range(len(tiles.classes)):
                code, cell = (
                    pointer(tiles.classes, 0)[place],
                    labelling * len(tiles.classes) + place,
                )
                out, reached = pointer(scratch.sums, cell * WIDE), pointer(scratch.reached, cell)
                a, b, c, d = _load_row(out) if first else (zero, zero, zero, zero)
                member = reached[0] if first else starts[code]
                while member < starts[code + 1] and rows[member] < first + _ROWS_IN_CACHE:
                    a, b, c, d = _add_row(pointer(values, rows[member] * WIDE), a, b, c, d)
                    member += 1
                reached[0] = member
                for part, total in enumerate((a, b, c, d)):
                    store(out, part * LANES, total)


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
    for sample in range(min(count, SLAB)):
        subsets, without = pointer(table, (sample >> 2) * _SUBSETS), (1 << (sample & 3)) * NARROW
        for lane in range(0, NARROW, LANES):
            x = load(rows, sample * NARROW + lane)
            term = where_known(x, x if moment == 0 else x * x if moment == 1 else splat(1.0))
            for at in range(lane, without, NARROW):
                store(subsets, without + at, load(subsets, at) + term)


@step
def _look_up(table: Any, mask: int, count: int, a: Any, b: Any) -> Any:
    """Add the rows that the mask picks among a slab's first `count`."""
    for four in range(0, SLAB // 4, 4):
        if 4 * four < count:
            p = pointer(table, four * _SUBSETS + (mask >> 4 * four & 15) * NARROW)
            q = pointer(table, (four + 1) * _SUBSETS + (mask >> 4 * four + 4 & 15) * NARROW)
            r = pointer(table, (four + 2) * _SUBSETS + (mask >> 4 * four + 8 & 15) * NARROW)
            s = pointer(table, (four + 3) * _SUBSETS + (mask >> 4 * four + 12 & 15) * NARROW)
            a = a + (load(p, 0) + load(q, 0) + load(r, 0) + load(s, 0))
            b = b + (load(p, LANES) + load(q, LANES) + load(r, LANES) + load(s, LANES))
    return a, b


@step
def sums_to_slab(
    tiles: Tiles, members: Members, scratch: Scratch, slab: int, row: int, at: int
) -> Any:
    """The sums in a `row` of the scratch space, with labelling `at`'s from the tabulated slab."""
    a = b = splat(0.0)
    if slab:
        a, b = (
            load(pointer(scratch.sums, row * NARROW), 0),
            load(pointer(scratch.sums, row * NARROW), LANES),
        )
    mask, count = (
        pointer(members.masks, slab * members.masks.shape[1])[at],
        tiles.values.shape[1] - slab * SLAB,
    )
    return _look_up(pointer(scratch.table, 0), mask, count, a, b)


@helper
def _add_subsets(tiles: Tiles, tile: int, members: Members, scratch: Scratch) -> None:
    """Fill `scratch.sums` for the whole block, where there is one class to add up.

    The last slab's values are left in the table, so that their sums go straight to registers.
    """
    n_samples, (slabs, block) = tiles.values.shape[1], members.masks.shape
    for moment in range(2, -1, -1):
        if (moment == 1 and tiles.kind < F) or (moment == 2 and not tiles.gaps):
            continue
        for slab in range(slabs):
            rows = pointer(tiles.values, (tile * n_samples + slab * SLAB) * NARROW)
            _tabulate(rows, n_samples - slab * SLAB, moment, pointer(scratch.table, 0))
            for labelling in range(block if moment or slab < slabs - 1 else 0):
                row = moment * block + labelling
                a, b = sums_to_slab(tiles, members, scratch, slab, row, labelling)
                store(pointer(scratch.sums, row * NARROW), 0, a)
                store(pointer(scratch.sums, row * NARROW), LANES, b)


@step
def _load_row(row: Any) -> Any:
    return load(row, 0), load(row, LANES), load(row, 2 * LANES), load(row, 3 * LANES)


@step
def _store_span(out: Any, sums: Any) -> None:
    """The compiler drops the loads and sums of whatever is not stored."""
    store(out, 0, sums[0])
    if _SPAN == 4:
        store(out, LANES, sums[1])
        store(out, 2 * LANES, sums[2])
        store(out, 3 * LANES, sums[3])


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
            weights = pointer(members.weights, 4 * (four * n_samples + first))
            for lane in range(0, WIDE, _SPAN * LANES):
                out = pointer(scratch.sums, 4 * four * WIDE + lane)
                a = b = c = d = (zero, zero, zero, zero)
                if first:
                    a, b = _load_row(out), _load_row(pointer(out, WIDE))
                    c, d = _load_row(pointer(out, 2 * WIDE)), _load_row(pointer(out, 3 * WIDE))
                for sample in range(min(_WEIGHTED_SLAB, n_samples - first)):
                    row = _load_row(pointer(rows, sample * WIDE + lane))
                    own = pointer(weights, 4 * sample)
                    a, b = _add_multiple(a, row, own[0]), _add_multiple(b, row, own[1])
                    c, d = _add_multiple(c, row, own[2]), _add_multiple(d, row, own[3])
                _store_span(out, a)
                _store_span(pointer(out, WIDE), b)
                _store_span(pointer(out, 2 * WIDE), c)
                _store_span(pointer(out, 3 * WIDE), d)


@helper
def add_block(tiles: Tiles, tile: int, members: Members, scratch: Scratch) -> None:
    if len(members.weights):
        _add_weighted(tiles, tile, members, scratch)
    elif len(members.masks):
        _add_subsets(tiles, tile, members, scratch)
    elif tiles.values.shape[2] == WIDE:
        _add_values(tiles, tile, members, scratch)


@step
def add_class(
    tiles: Tiles, tile: int, members: Members, labelling: int, place: int, scratch: Scratch
) -> None:
    """Fill the class's row of `scratch.space`, once `add_block` has seen the tile."""
    _, n_samples, width = tiles.values.shape
    values = pointer(tiles.values, tile * n_samples * width)
    starts = pointer(members.starts, labelling * members.starts.shape[1])
    code = pointer(tiles.classes, 0)[place]
    count, out = starts[code + 1] - starts[code], pointer(scratch.space, place * SPACE)
    rows = pointer(members.rows, labelling * n_samples + starts[code])
    if width == WIDE:
        sums = pointer(scratch.sums, (labelling * len(tiles.classes) + place) * WIDE)
        for lane in range(0, WIDE, LANES):
            store(out, lane, load(sums, lane))
            store(out, COUNTS + lane, splat(float(count)))
    elif len(members.masks):
        a, b = sums_to_slab(tiles, members, scratch, len(members.masks) - 1, labelling, labelling)
        store(out, 0, a)
        store(out, LANES, b)
        sums, moment = pointer(scratch.sums, labelling * NARROW), members.masks.shape[1] * NARROW
        for lane in range(0, NARROW, LANES):
            if tiles.kind > F:
                store(out, SQUARES + lane, load(sums, moment + lane))
            seen = load(sums, 2 * moment + lane) if tiles.gaps else splat(float(count))
            store(out, COUNTS + lane, seen)
    else:
        _add_moments(values, rows, count, tiles.gaps, out)
