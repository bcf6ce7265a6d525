"""The marker statistics, and the loop that puts them through permutations.

A tile of features stays in cache while every permutation of a block adds up its classes' rows,
in float64 throughout. Features are centred and have a sum of squares of 1, so the rest's sums
follow from the class's. Each squared statistic is kept as a fraction and compared by
cross-multiplying, which spares the division.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.simd import LANES, larger, load, pointer, splat, store, where_positive
from panelforge.methods.simd_masks import first_lane, lanes_above, root, where_known

# Inlined by LLVM, so that vectors stay in registers and arrays are not counted in and out.
step: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(
    forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
)

T, PAIRED, WILCOXON, F, WELCH, S2N = range(6)

# Features in a tile: as many as leave their sums in registers.
WIDE, NARROW = 4 * LANES, 2 * LANES
# A class's scratch space holds its sums, then its sums of squares, then its counts.
_SQUARES, _COUNTS, _MOMENTS = WIDE, 2 * WIDE, 3 * WIDE

LARGEST = 1e6
"""Stands for infinity, where the classes differ and nothing varies within them."""
_ROUNDING = 1e-13
_SD_FLOOR = 0.2

# The pooled null's histogram has 512 bins an octave: the leading bits of statistic² + offset.
BIN_OFFSET, BIN_SHIFT = 2.0**-10, 43
FIRST_BIN = int(np.float64(BIN_OFFSET).view(np.int64)) >> BIN_SHIFT
BINS = 51 * 512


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
    """Labellings, each as its samples in order of class."""

    rows: NDArray[np.int32]
    starts: Ints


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


@step
def _add_values(tile: Any, rows: Any, count: int, out: Any) -> None:
    a = b = c = d = splat(0.0)
    for member in range(count):
        row = pointer(tile, rows[member] * WIDE)
        a, b = a + load(row, 0), b + load(row, LANES)
        c, d = c + load(row, 2 * LANES), d + load(row, 3 * LANES)
    for part, total in enumerate((a, b, c, d)):
        store(out, part * LANES, total)
        store(out, _COUNTS + part * LANES, splat(float(count)))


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
    for at, left, right in ((0, a, b), (_SQUARES, aa, bb), (_COUNTS, seen_a, seen_b)):
        store(out, at, left)
        store(out, at + LANES, right)


@step
def _add_classes(tiles: Tiles, tile: int, members: Members, labelling: int, out: Any) -> None:
    _, n_samples, width = tiles.values.shape
    values = pointer(tiles.values, tile * n_samples * width)
    for place in range(len(tiles.classes)):
        start = members.starts[labelling, tiles.classes[place]]
        count = members.starts[labelling, tiles.classes[place] + 1] - start
        rows = pointer(members.rows, labelling * n_samples + start)
        if width == WIDE:
            _add_values(values, rows, count, pointer(out, place * _MOMENTS))
        else:
            _add_moments(values, rows, count, tiles.gaps, pointer(out, place * _MOMENTS))


@step
def _from_sums(kind: int, moments: Any, n: Any) -> Any:
    """t², paired t² on values centred within pairs, or the rank sum's z² on ranks."""
    s, n1, one = load(moments, 0), load(moments, _COUNTS), splat(1.0)
    product, between = n1 * (n - n1), n * s * s
    if kind == T:
        return product, (n - one - one) * between, product - between
    if kind == PAIRED:
        return product, (n1 - one) * between, product - between
    return product, splat(12.0) * s * s, product * (n + one)


@step
def _from_squares(kind: int, floored: bool, moments: Any, n: Any, centre: Any) -> Any:
    """Welch's t² or S2N², with both sides multiplied by n₁² n₀² (n₁ − 1)(n₀ − 1)."""
    s, q, n1 = load(moments, 0), load(moments, _SQUARES), load(moments, _COUNTS)
    zero, one = splat(0.0), splat(1.0)
    n0, ss = n - n1, s * s
    freedom = (n1 - one) * (n0 - one)
    weight1, weight0 = n0 * n0 * (n0 - one), n1 * n1 * (n1 - one)
    # A class of equal values must have a variance of exactly 0, or its root breaks ties.
    v1 = larger(n1 * (q - splat(_ROUNDING)) - ss, zero) * weight1
    v0 = larger(n0 * (splat(1 - _ROUNDING) - q) - ss, zero) * weight0
    top = ss * n * n * freedom
    if kind == WELCH:
        return freedom, top, v1 + v0
    v1, v0 = v1 * n1, v0 * n0
    if floored:
        least1, least0 = (n1 * centre + s) * n0, (n0 * centre - s) * n1
        scale = splat(_SD_FLOOR**2) * freedom
        v1, v0 = larger(v1, least1 * least1 * scale), larger(v0, least0 * least0 * scale)
    return freedom, top, v1 + v0 + splat(2.0) * root(v1 * v0)


@step
def _from_all_classes(n_classes: int, moments: Any, n: Any) -> Any:
    """F over the classes that have values."""
    zero, one = splat(0.0), splat(1.0)
    between = present = zero
    for place in range(n_classes):
        s, count = load(moments, place * _MOMENTS), load(moments, place * _MOMENTS + _COUNTS)
        between = between + s * s / larger(count, one)
        present = present + where_positive(count, one, zero)
    return present - one, between * (n - present), (one - between) * (present - one)


@step
def _fraction(tiles: Tiles, feature: int, moments: Any) -> Any:
    """The squared statistic (F itself) of `LANES` features as top and bottom; 0 if undefined."""
    n = load(pointer(tiles.sizes, 0), feature)
    if tiles.kind < F:
        defined, top, bottom = _from_sums(tiles.kind, moments, n)
    elif tiles.kind == F:
        defined, top, bottom = _from_all_classes(len(tiles.classes), moments, n)
    else:
        centre = load(pointer(tiles.centres, 0), feature)
        defined, top, bottom = _from_squares(tiles.kind, tiles.floored, moments, n, centre)
    top = where_positive(defined, top, splat(0.0))
    return top, larger(bottom, top * splat(LARGEST**-2) + splat(1e-100))


@step
def _signed(square: Any, sums: Any) -> Any:
    return where_positive(sums, square, splat(0.0) - square)


@kernel
def score(tiles: Tiles, members: Members, moments: Floats, out: Floats) -> None:
    """Fill `out`, tiles × contrasts × width, with the first labelling's signed squares."""
    n_tiles, n_contrasts, width = out.shape
    for tile in range(n_tiles):
        _add_classes(tiles, tile, members, 0, pointer(moments, 0))
        for contrast in range(n_contrasts):
            for lane in range(0, width, LANES):
                sums = pointer(moments, contrast * _MOMENTS + lane)
                top, bottom = _fraction(tiles, tile * width + lane, sums)
                square = top / bottom if tiles.kind == F else _signed(top / bottom, load(sums, 0))
                store(pointer(out, (tile * n_contrasts + contrast) * width), lane, square)


@step
def _keep_best(best: Any, ranks: int, top: Any, bottom: Any, live: int, spare: Any) -> None:
    lanes = lanes_above(top, splat(best[ranks - 1]) * bottom) & live
    if lanes:
        store(spare, 0, top / bottom)
    while lanes:
        square, place = spare[first_lane(lanes)], ranks - 1
        lanes &= lanes - 1
        if square > best[place]:
            while place and square > best[place - 1]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = square


@kernel
def scan(
    tiles: Tiles, members: Members, targets: Targets, tally: Tally, moments: Floats, first: int
) -> tuple[int, int]:
    """Tally a block of labellings from tile `first` on, until the events might not fit.

    Returns the next tile and the number of events. A null statistic cannot matter to step-down
    maxT once a weaker hypothesis has had a larger one, which leaves a few dozen per labelling.
    """
    n_tiles, n_contrasts, width = targets.bars.shape
    n_ranked, n_sides, n_ranks = tally.best.shape
    block, events = len(members.rows), 0
    spare = pointer(moments, len(tiles.classes) * _MOMENTS)
    spare_bits = moments[len(tiles.classes) * _MOMENTS :].view(np.int64)
    for tile in range(first, n_tiles):
        if events + block * n_contrasts * width > len(tally.event_squares):
            return tile, events
        live_in_tile = (1 << min(tiles.n_features - tile * width, width)) - 1
        for labelling in range(block):
            _add_classes(tiles, tile, members, labelling, pointer(moments, 0))
            reach, reach_rank = tally.reach[labelling], -1
            gate = splat(reach)
            for cell in range(n_contrasts * width // LANES):
                contrast = cell >> (2 if width == WIDE else 1)
                lane = cell * LANES - contrast * width
                at = tile * n_contrasts * width + cell * LANES
                sums, live = pointer(moments, contrast * _MOMENTS + lane), live_in_tile >> lane
                top, bottom = _fraction(tiles, tile * width + lane, sums)

                hits, margin = pointer(tally.hits, at), load(pointer(targets.bars, at), 0) * bottom
                count = load(hits, 0)
                store(hits, 0, where_positive(top - margin, count + splat(1.0), count))

                lanes = lanes_above(top, gate * bottom) & live
                if lanes:
                    store(spare, 0, top / bottom)
                while lanes:
                    found = first_lane(lanes)
                    lanes &= lanes - 1
                    square, rank = spare[found], targets.ranks[tile, contrast, lane + found]
                    if square > reach or rank < reach_rank:
                        tally.event_places[events, 0] = labelling
                        tally.event_places[events, 1] = rank
                        tally.event_squares[events] = square
                        events += 1
                        if square > reach and rank == targets.weakest[tile, lane + found]:
                            reach, reach_rank = square, rank

                if labelling < tally.n_pooled:
                    store(spare, 0, top / bottom + splat(BIN_OFFSET))
                    for found in range(LANES):
                        tally.pooled[np.uint64((spare_bits[found] >> BIN_SHIFT) - FIRST_BIN)] += 1

                if labelling < n_ranked:
                    best = pointer(tally.best, (labelling * n_sides + contrast) * n_ranks)
                    rising = top if tiles.kind == F else _signed(top, load(sums, 0))
                    _keep_best(best, n_ranks, rising, bottom, live, spare)
                    if n_sides > n_contrasts:
                        falling = splat(0.0) - rising
                        _keep_best(pointer(best, n_ranks), n_ranks, falling, bottom, live, spare)
            tally.reach[labelling] = reach
    return n_tiles, events


def scratch(tiles: Tiles) -> Floats:
    """The `moments` that `score` and `scan` work in."""
    return aligned((len(tiles.classes) * _MOMENTS + LANES,))


def aligned(shape: tuple[int, ...]) -> Floats:
    """Zeros that start on a cache line; a vector that straddles two takes twice as long."""
    size = int(np.prod(shape))
    padded = np.zeros(size + LANES)
    start = -padded.ctypes.data // 8 % LANES
    return padded[start : start + size].reshape(shape)
