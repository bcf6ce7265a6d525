"""The loop that puts the marker statistics through permutations."""

from typing import Any

import numpy as np

from panelforge.methods.arrays import Floats, Ints, aligned
from panelforge.methods.jit import helper, kernel, step
from panelforge.methods.kernels.inlined.class_sums import (
    BOTTOM,
    LINEAR_F,
    LINEAR_T,
    NARROW,
    PAIRED,
    SPACE,
    SPARE,
    TOP,
    WIDE,
    WILCOXON,
    F,
    T,
    add_block,
    sums_to_slab,
)
from panelforge.methods.kernels.inlined.simd import (
    LANES,
    first_lane,
    lanes_above,
    larger,
    load,
    pointer,
    smaller,
    splat,
    store,
    where_positive,
)
from panelforge.methods.kernels.inlined.statistics import constants_of, evaluate
from panelforge.methods.markers.layout import SLAB, Accumulator, Members, Scratch, Targets, Tiles

# The pooled null's histogram has 256 bins an octave: the leading bits of statistic² + offset.
BIN_OFFSET, BIN_SHIFT = 2.0**-10, 44
FIRST_BIN = int(np.float64(BIN_OFFSET).view(np.int64)) >> BIN_SHIFT
BINS = 51 * 256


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
        evaluate(tiles, tile, members, 0, scratch)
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
    gain, offset = constants_of(tiles, tile, lane)
    if tiles.kind != LINEAR_T:
        n = float(tiles.values.shape[1])
        own = n - 2 if tiles.kind == T else n / 2 - 1 if tiles.kind == PAIRED else 12 / (n * n + n)
        gain, offset = splat(own), splat(1.0)
    bar = load(pointer(targets.bars, tile * tiles.values.shape[2]), lane)
    return gain, offset, bar * offset / (gain + bar * bend)


@step
def _excess(share: Any, limits: Any, reach: Any, bend: Any) -> Any:
    return share * (limits[0] + reach * bend) - reach * limits[1]


@helper
def _count_from_sums(
    tiles: Tiles,
    tile: int,
    lane: int,
    members: Members,
    targets: Targets,
    totals: Accumulator,
    scratch: Scratch,
    first: int,
) -> None:
    """Count two vectors of features straight from one sum for each labelling from the `first`,
    in registers, and mark the labellings that are loud."""
    (_, n, width), last_slab = tiles.values.shape, len(members.masks) - 1
    bend = splat(0.0 if tiles.score_test or tiles.kind == WILCOXON else 1.0)
    of_a = _share_limits(tiles, targets, tile, lane, bend)
    of_b = _share_limits(tiles, targets, tile, lane + LANES, bend)
    out, sums = pointer(totals.hits, tile * width + lane), pointer(scratch.sums, lane)
    hits_a, hits_b, one, size = load(out, 0), load(out, LANES), splat(1.0), -1
    columns, fixed = members.starts.shape[1], tiles.kind == LINEAR_T
    sizes, reaches = pointer(members.starts, columns - 1), pointer(totals.reach, 0)
    scale = splat(tiles.scales[0] if fixed else 0.0)
    for at in range(first, len(members.starts)):
        if size != sizes[at * columns]:
            size = sizes[at * columns]
            scale = scale if fixed else splat(n / (size * (n - size)) if 0 < size < n else 0.0)
        if last_slab < 0:
            a, b = load(sums, at * WIDE), load(sums, at * WIDE + LANES)
        else:
            a, b = sums_to_slab(tiles, members, scratch, last_slab, at, at)
        a, b, reach = a * a * scale, b * b * scale, splat(reaches[at])
        hits_a = where_positive(a - of_a[2], hits_a + one, hits_a)
        hits_b = where_positive(b - of_b[2], hits_b + one, hits_b)
        if lanes_above(
            larger(_excess(a, of_a, reach, bend), _excess(b, of_b, reach, bend)), splat(0.0)
        ):
            scratch.loud[at >> 6] |= 1 << (at & 63)
    store(out, 0, hits_a)
    store(out, LANES, hits_b)


@step
def _record(
    targets: Targets, totals: Accumulator, tile: int, labelling: int, space: Any, events: int
) -> int:
    """Add the squares that no weaker hypothesis has outdone to the events; return their number."""
    _, n_contrasts, width = targets.ranks.shape
    reach, reach_rank = totals.reach[labelling], -1
    for contrast in range(n_contrasts):
        cell, lanes = pointer(space, contrast * SPACE), 0
        for at in range(0, width, LANES):
            least = splat(totals.reach[labelling]) * load(cell, BOTTOM + at)
            lanes |= lanes_above(load(cell, TOP + at), least) << at
        while lanes:
            lane = first_lane(lanes)
            lanes &= lanes - 1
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
def _insert(kept: Any, length: int, square: float) -> None:
    """Into descending values, whose least drops out. No branch depends on where it lands."""
    while length > LANES:
        length -= LANES
        moved = smaller(load(kept, length - 1), splat(square))
        store(kept, length, larger(load(kept, length), moved))
    for place in range(length - 1, 0, -1):
        kept[place] = max(kept[place], min(kept[place - 1], square))
    kept[0] = max(kept[0], square)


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
            lane = first_lane(lanes)
            lanes &= lanes - 1
            _insert(kept, n_ranks, cell[SPARE + lane] / cell[BOTTOM + lane])


@step
def _next_to_evaluate(first: int, in_full: int, loud: Ints) -> int:
    """All up to `in_full`, then the loud ones, whose marks it clears."""
    if first < in_full:
        return first
    for word in range(first >> 6, len(loud)):
        marks = loud[word]
        if marks != 0:
            loud[word] = marks & (marks - 1)
            return int(64 * word + first_lane(marks))
    return 64 * len(loud)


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
    block, events = len(members.starts), 0
    space, bits = pointer(scratch.space, 0), pointer(scratch.space.view(np.int64), 0)
    plain = len(tiles.classes) == 1 and tiles.kind < F and tiles.kind != LINEAR_F and not tiles.gaps
    for tile in range(first, n_tiles):
        if events + block * n_contrasts * width > len(totals.event_squares):
            return tile, events
        add_block(tiles, tile, members, scratch)
        in_full = max(totals.n_pooled, len(totals.best)) if plain else block
        for lane in range(0, width if in_full < block else 0, NARROW):
            _count_from_sums(tiles, tile, lane, members, targets, totals, scratch, in_full)
        labelling = _next_to_evaluate(0, in_full, scratch.loud)
        while labelling < block:
            evaluate(tiles, tile, members, labelling, scratch)
            reach = totals.reach[labelling]
            if labelling >= in_full or _count_evaluated(targets, totals.hits, tile, reach, space):
                events = _record(targets, totals, tile, labelling, space, events)
            if labelling < totals.n_pooled:
                _pool(totals.pooled, n_contrasts, width, space, bits)
            if labelling < len(totals.best):
                _keep_best(tiles, tile, n_contrasts, totals.best, labelling, space)
            labelling = _next_to_evaluate(labelling + 1, in_full, scratch.loud)
    return n_tiles, events


def scratch_for(tiles: Tiles, block: int) -> Scratch:
    """What `score` and `scan` work in, for up to `block` labellings."""
    terms = len(tiles.classes)
    shapes = (terms, SPACE), (SLAB // 4, 16, NARROW), (max(2, terms), block + 3, WIDE)
    space, table, sums = map(aligned, shapes)
    reached, loud = (np.zeros(size, dtype=np.int64) for size in (terms * block, -(-block // 64)))
    return Scratch(space, table, sums, reached, loud)
