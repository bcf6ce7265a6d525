"""The marker statistics, and the loop that puts them through permutations.

Features are centred and have a sum of squares of 1, so the rest's sums follow from the class's.
Each squared statistic is kept as a fraction and compared by cross-multiplying, which spares the
division.
"""

from typing import Any

import numpy as np

from panelforge.methods.arrays import Floats, Ints, aligned
from panelforge.methods.jit import helper, kernel, step
from panelforge.methods.kernels.inlined.class_sums import (
    BOTTOM,
    COUNTS,
    LINEAR_F,
    LINEAR_T,
    PAIRED,
    SPACE,
    SPARE,
    SQUARES,
    TOP,
    WELCH,
    WIDE,
    WILCOXON,
    F,
    T,
    add_block,
    add_classes,
    load_row,
)
from panelforge.methods.kernels.inlined.simd import (
    LANES,
    first_lane,
    lanes_above,
    larger,
    load,
    pointer,
    root,
    splat,
    store,
    where_positive,
)
from panelforge.methods.markers.layout import SLAB, Accumulator, Members, Scratch, Targets, Tiles

LARGEST = 1e6
"""Stands for infinity, where the classes differ and nothing varies within them."""
_ROUNDING = 1e-13
_SD_FLOOR = 0.2

# The pooled null's histogram has 256 bins an octave: the leading bits of statistic² + offset.
BIN_OFFSET, BIN_SHIFT = 2.0**-10, 44
FIRST_BIN = int(np.float64(BIN_OFFSET).view(np.int64)) >> BIN_SHIFT
BINS = 51 * 256


@step
def _from_sums(kind: int, s: Any, n1: Any, n: Any) -> Any:
    """t², paired t² on values centred within pairs, or the rank sum's z² on ranks."""
    one, product, between = splat(1.0), n1 * (n - n1), n * s * s
    if kind == T:
        return product, (n - one - one) * between, product - between
    if kind == PAIRED:
        return product, (n1 - one) * between, product - between
    return product, splat(12.0) * s * s, product * (n + one)


@step
def _from_squares(kind: int, floored: bool, moments: Any, n: Any, centre: Any) -> Any:
    """Welch's t² or S2N², with both sides multiplied by n₁² n₀² (n₁ − 1)(n₀ − 1)."""
    s, q, n1 = load(moments, 0), load(moments, SQUARES), load(moments, COUNTS)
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
        s, count = load(moments, place * SPACE), load(moments, place * SPACE + COUNTS)
        between = between + s * s / larger(count, one)
        present = present + where_positive(count, one, zero)
    return present - one, between * (n - present), (one - between) * (present - one)


@step
def _from_share(tiles: Tiles, share: Any, gain: Any, offset: Any) -> Any:
    """A moderated t² or F, or a score's z², from the share of variance that is explained."""
    return gain, gain * share, offset - splat(0.0 if tiles.score_test else 1.0) * share


@step
def _put_linear(tiles: Tiles, space: Any, gain: Any, offset: Any) -> None:
    tested, share = len(tiles.scales), splat(0.0)
    for place in range(tested, len(tiles.classes)):
        s = load(space, place * SPACE)
        offset = offset - s * s
    for place in range(tested):
        s = load(space, place * SPACE)
        own = s * s * splat(tiles.scales[place])
        share = share + own
        if tiles.kind == LINEAR_T:
            _put_fraction(pointer(space, place * SPACE), _from_share(tiles, own, gain, offset))
    if tiles.kind == LINEAR_F:
        _put_fraction(space, _from_share(tiles, share, gain, offset))


@step
def _constants(tiles: Tiles, tile: int, lane: int) -> Any:
    _, n_tiles, width = tiles.constants.shape
    first = pointer(tiles.constants, tile * width + lane)
    return load(first, 0), load(first, n_tiles * width)


@step
def _bounded(fraction: Any) -> Any:
    defined, top, bottom = fraction
    top = where_positive(defined, top, splat(0.0))
    return top, larger(bottom, top * splat(LARGEST**-2) + splat(1e-100))


@step
def _put_fraction(out: Any, fraction: Any) -> None:
    top, bottom = _bounded(fraction)
    store(out, TOP, top)
    store(out, BOTTOM, bottom)


@step
def _evaluate(tiles: Tiles, tile: int, members: Members, labelling: int, scratch: Scratch) -> None:
    """Put each contrast's squared statistics (F itself) in `space`; 0 where undefined."""
    add_classes(tiles, tile, members, labelling, scratch)
    space = pointer(scratch.space, 0)
    kind, width, end = tiles.kind, tiles.values.shape[2], len(tiles.classes) * SPACE
    for lane in range(0, width, LANES):
        n, centre = constants = _constants(tiles, tile, lane)
        if kind < T:
            _put_linear(tiles, pointer(space, lane), constants[0], constants[1])
        elif kind < F:
            for at in range(lane, end, SPACE):
                s, n1 = load(space, at), load(space, at + COUNTS)
                _put_fraction(pointer(space, at), _from_sums(kind, s, n1, n))
        elif kind == F:
            first = pointer(space, lane)
            _put_fraction(first, _from_all_classes(len(tiles.classes), first, n))
        else:
            for at in range(lane, end, SPACE):
                cell = pointer(space, at)
                _put_fraction(cell, _from_squares(kind, tiles.floored, cell, n, centre))


@step
def _signed_top(kind: int, cell: Any) -> Any:
    top = load(cell, TOP)
    if kind == F or kind == LINEAR_F:  # noqa: SIM109
        return top
    return where_positive(load(cell, 0), top, splat(0.0) - top)


@kernel
def score(tiles: Tiles, members: Members, scratch: Scratch, out: Floats) -> None:
    """Fill `out`, tiles × contrasts × width, with the first labelling's signed squares."""
    n_tiles, n_contrasts, width = out.shape
    for tile in range(n_tiles):
        add_block(tiles, tile, members, scratch)
        _evaluate(tiles, tile, members, 0, scratch)
        for contrast in range(n_contrasts):
            for lane in range(0, width, LANES):
                cell = pointer(scratch.space, contrast * SPACE + lane)
                square = _signed_top(tiles.kind, cell) / load(cell, BOTTOM)
                store(pointer(out, (tile * n_contrasts + contrast) * width), lane, square)


@step
def _count(targets: Targets, hits: Floats, at: int, top: Any, bottom: Any, reach: float) -> Any:
    """Count the squares that exceed their bars. Returns the lanes that exceed `reach`."""
    count, margin = load(pointer(hits, at), 0), top - load(pointer(targets.bars, at), 0) * bottom
    store(pointer(hits, at), 0, where_positive(margin, count + splat(1.0), count))
    return lanes_above(top, splat(reach) * bottom)


@step
def _count_evaluated(targets: Targets, hits: Floats, tile: int, reach: float, space: Any) -> bool:
    _, n_contrasts, width = hits.shape
    at, beyond = tile * n_contrasts * width, 0
    for contrast in range(n_contrasts):
        for lane in range(0, width, LANES):
            cell = pointer(space, contrast * SPACE + lane)
            beyond |= _count(targets, hits, at, load(cell, TOP), load(cell, BOTTOM), reach)
            at += LANES
    return beyond != 0


@step
def _share_limits(tiles: Tiles, targets: Targets, tile: int, lane: int, bend: Any) -> Any:
    """The gain and offset, and the share of variance at which a square passes its bar."""
    gain, offset = _constants(tiles, tile, lane)
    if tiles.kind != LINEAR_T:
        n = float(tiles.values.shape[1])
        own = n - 2 if tiles.kind == T else n / 2 - 1 if tiles.kind == PAIRED else 12 / (n * n + n)
        gain, offset = splat(own), splat(1.0)
    bar = load(pointer(targets.bars, tile * WIDE), lane)
    return gain, offset, bar * offset / (gain + bar * bend)


@step
def _hit(hits: Any, share: Any, limits: Any) -> Any:
    return where_positive(share - limits[2], hits + splat(1.0), hits)


@step
def _passes(share: Any, limits: Any, reach: Any, bent: Any) -> Any:
    return lanes_above(share * (limits[0] + bent), reach * limits[1])


@helper
def _count_quiet(
    tiles: Tiles,
    tile: int,
    members: Members,
    targets: Targets,
    totals: Accumulator,
    sums: Any,
    first: int,
) -> int:
    """Count straight from one sum for each labelling, in registers, from the `first` until one
    has a square beyond its reach. Returns that labelling, uncounted.
    """
    n, block = tiles.values.shape[1], len(members.starts)
    bend = splat(0.0 if tiles.score_test or tiles.kind == WILCOXON else 1.0)
    of_a = _share_limits(tiles, targets, tile, 0, bend)
    of_b = _share_limits(tiles, targets, tile, LANES, bend)
    of_c = _share_limits(tiles, targets, tile, 2 * LANES, bend)
    of_d = _share_limits(tiles, targets, tile, 3 * LANES, bend)
    out = pointer(totals.hits, tile * WIDE)
    hits, size, labelling = load_row(out), -1, first
    scale = splat(tiles.scales[0] if tiles.kind == LINEAR_T else 0.0)
    while labelling < block:
        if tiles.kind != LINEAR_T and size != members.starts[labelling, -1]:
            size = members.starts[labelling, -1]
            scale = splat(n / (size * (n - size)) if 0 < size < n else 0.0)
        a, b, c, d = load_row(pointer(sums, labelling * WIDE))
        a, b, c, d = a * a * scale, b * b * scale, c * c * scale, d * d * scale
        reach = splat(totals.reach[labelling])
        bent = reach * bend
        beyond = _passes(a, of_a, reach, bent) | _passes(b, of_b, reach, bent)
        if beyond | _passes(c, of_c, reach, bent) | _passes(d, of_d, reach, bent):
            break
        low = _hit(hits[0], a, of_a), _hit(hits[1], b, of_b)
        hits = low[0], low[1], _hit(hits[2], c, of_c), _hit(hits[3], d, of_d)
        labelling += 1
    for part, total in enumerate(hits):
        store(out, part * LANES, total)
    return labelling


@step
def _record(
    targets: Targets, totals: Accumulator, tile: int, labelling: int, space: Any, events: int
) -> int:
    """Add the squares that no weaker hypothesis has outdone to the events; return their number."""
    _, n_contrasts, width = targets.ranks.shape
    reach, reach_rank = totals.reach[labelling], -1
    for contrast in range(n_contrasts):
        cell = pointer(space, contrast * SPACE)
        for lane in range(width):
            rank = targets.ranks[tile, contrast, lane]
            top, bottom = cell[TOP + lane], cell[BOTTOM + lane]
            bound = totals.reach[labelling] if rank < reach_rank else reach
            if top > bound * bottom and rank >= 0:
                totals.event_places[events, 0] = labelling
                totals.event_places[events, 1] = rank
                totals.event_squares[events] = top / bottom
                events += 1
                if top > reach * bottom and rank == targets.weakest[tile, lane]:
                    reach, reach_rank = top / bottom, rank
    totals.reach[labelling] = reach
    return events


@step
def _pool(pooled: Ints, n_contrasts: int, width: int, space: Any, bits: Any) -> None:
    """`bits` is `space` read as integers."""
    for start in range(0, n_contrasts * SPACE, SPACE):
        for at in range(start, start + width, LANES):
            square = load(space, at + TOP) / load(space, at + BOTTOM)
            store(space, at + SPARE, square + splat(BIN_OFFSET))
    bins = pointer(pooled, -FIRST_BIN)
    for start in range(SPARE, n_contrasts * SPACE, SPACE):
        for at in range(start, start + width):
            bins[bits[at] >> BIN_SHIFT] += 1


@step
def _keep_best(
    tiles: Tiles, tile: int, n_contrasts: int, best: Floats, labelling: int, space: Any
) -> None:
    """Insert each side's highest signed squares. Two classes are the two signs of one contrast."""
    _, n_sides, n_ranks = best.shape
    width = tiles.values.shape[2]
    live = (1 << min(tiles.n_features - tile * width, width)) - 1
    for side in range(n_sides):
        kept = pointer(best, (labelling * n_sides + side) * n_ranks)
        mirrored = side == n_contrasts
        cell, sign = pointer(space, 0 if mirrored else side * SPACE), 1.0 - 2.0 * mirrored
        lanes = 0
        for lane in range(0, width, LANES):
            top = _signed_top(tiles.kind, pointer(cell, lane)) * splat(sign)
            store(cell, SPARE + lane, top)
            lanes |= lanes_above(top, splat(kept[n_ranks - 1]) * load(cell, BOTTOM + lane)) << lane
        lanes &= live
        while lanes:
            lane, place = first_lane(lanes), n_ranks - 1
            lanes &= lanes - 1
            square = cell[SPARE + lane] / cell[BOTTOM + lane]
            if square > kept[place]:
                while place and square > kept[place - 1]:
                    kept[place] = kept[place - 1]
                    place -= 1
                kept[place] = square


@kernel
def scan(
    tiles: Tiles,
    members: Members,
    targets: Targets,
    totals: Accumulator,
    scratch: Scratch,
    first: int,
) -> tuple[int, int]:
    """Count a block of labellings from tile `first` on, until the events might not fit.

    Returns the next tile and the number of events. A null statistic cannot matter to step-down
    maxT once a weaker hypothesis has had a larger one, which leaves a few dozen per labelling.
    """
    n_tiles, n_contrasts, width = targets.bars.shape
    block, events, sums = len(members.starts), 0, pointer(scratch.sums, 0)
    space, bits = pointer(scratch.space, 0), pointer(scratch.space.view(np.int64), 0)
    plain = len(tiles.classes) == 1 and tiles.kind < F and tiles.kind != LINEAR_F and not tiles.gaps
    for tile in range(first, n_tiles):
        if events + block * n_contrasts * width > len(totals.event_squares):
            return tile, events
        add_block(tiles, tile, members, scratch)
        labelling = -1
        while (labelling := labelling + 1) < block:
            if plain and labelling >= max(totals.n_pooled, len(totals.best)):
                labelling = _count_quiet(tiles, tile, members, targets, totals, sums, labelling)
                if labelling == block:
                    break
            _evaluate(tiles, tile, members, labelling, scratch)
            if _count_evaluated(targets, totals.hits, tile, totals.reach[labelling], space):
                events = _record(targets, totals, tile, labelling, space, events)
            if labelling < totals.n_pooled:
                _pool(totals.pooled, n_contrasts, width, space, bits)
            if labelling < len(totals.best):
                _keep_best(tiles, tile, n_contrasts, totals.best, labelling, space)
    return n_tiles, events


def scratch_for(tiles: Tiles, block: int) -> Scratch:
    """What `score` and `scan` work in, for up to `block` labellings."""
    terms = len(tiles.classes)
    shapes = (terms, SPACE), (SLAB // 4, 16, WIDE), (max(3, terms), block + 3, WIDE)
    return Scratch(*map(aligned, shapes))
