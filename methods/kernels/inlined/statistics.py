"""The marker statistics of a tile of features under one labelling.

Features are centred and have a sum of squares of 1, so the rest's sums follow from the class's.
Each squared statistic is kept as a fraction and compared by cross-multiplying, which spares the
division.
"""

from typing import Any

from panelforge.methods.jit import step
from panelforge.methods.kernels.inlined.class_sums import (
    BOTTOM,
    COUNTS,
    FACTORS,
    LINEAR_F,
    LINEAR_T,
    NARROW,
    PAIRED,
    SPACE,
    SQUARES,
    TOP,
    WELCH,
    F,
    T,
    add_class,
)
from panelforge.methods.kernels.inlined.simd import (
    LANES,
    larger,
    load,
    pointer,
    root,
    splat,
    store,
    where_positive,
)
from panelforge.methods.markers.layout import Members, Scratch, Tiles

LARGEST = 1e6
"""Stands for infinity, where the classes differ and nothing varies within them."""
_ROUNDING = 1e-13
_SD_FLOOR = 0.2
# What Welch's t and S2N take from the counts alone, and the count that they were last taken from.
_GAP, _OWN_SQUARES, _OWN_SUM, _REST_SQUARES, _REST_SUM, _COUNTED = range(
    FACTORS, FACTORS + 6 * NARROW, NARROW
)


@step
def _from_sums(kind: int, s: Any, n1: Any, n: Any) -> Any:
    """t², paired t² on values centred within pairs, or the rank sum's z² on ranks."""
    one, product, between = splat(1.0), n1 * (n - n1), n * s * s
    if kind == T:
        return _where_defined(product, (n - one - one) * between, product - between)
    if kind == PAIRED:
        return _where_defined(product, (n1 - one) * between, product - between)
    return _where_defined(product, splat(12.0) * s * s, product * (n + one))


@step
def _put_factors(kind: int, cell: Any, n: Any) -> None:
    """Both sides of the fraction are multiplied by n₁² n₀² (n₁ − 1)(n₀ − 1)."""
    n1, one = load(cell, COUNTS), splat(1.0)
    n0 = n - n1
    freedom = (n1 - one) * (n0 - one)
    own, rest = n0 * n0 * (n0 - one), n1 * n1 * (n1 - one)
    if kind != WELCH:
        own, rest = own * n1, rest * n0
    store(cell, _GAP, larger(freedom, splat(0.0)) * n * n)
    store(cell, _OWN_SQUARES, own * n1)
    store(cell, _OWN_SUM, own)
    store(cell, _REST_SQUARES, rest * n0)
    store(cell, _REST_SUM, rest)
    store(cell, _COUNTED, n1)


@step
def _from_squares(tiles: Tiles, cell: Any, constants: Any) -> Any:
    """Welch's t² or S2N²."""
    s, q, zero = load(cell, 0), load(cell, SQUARES), splat(0.0)
    # A class of equal values must have a variance of exactly 0, or its root breaks ties.
    ss, own, rest = s * s, q - splat(_ROUNDING), splat(1 - _ROUNDING) - q
    v1 = larger(own * load(cell, _OWN_SQUARES) - ss * load(cell, _OWN_SUM), zero)
    v0 = larger(rest * load(cell, _REST_SQUARES) - ss * load(cell, _REST_SUM), zero)
    if tiles.kind == WELCH:
        return ss * load(cell, _GAP), v1 + v0
    if tiles.floored:
        (n, centre), n1 = constants, load(cell, COUNTS)
        least1, least0 = (n1 * centre + s) * (n - n1), ((n - n1) * centre - s) * n1
        scale = splat(_SD_FLOOR**2) * (n1 - splat(1.0)) * (n - n1 - splat(1.0))
        v1, v0 = larger(v1, least1 * least1 * scale), larger(v0, least0 * least0 * scale)
    return ss * load(cell, _GAP), v1 + v0 + splat(2.0) * root(v1 * v0)


@step
def _from_all_classes(n_classes: int, moments: Any, n: Any) -> Any:
    """F over the classes that have values."""
    zero, one = splat(0.0), splat(1.0)
    between = present = zero
    for place in range(n_classes):
        s, count = load(moments, place * SPACE), load(moments, place * SPACE + COUNTS)
        between = between + s * s / larger(count, one)
        present = present + where_positive(count, one, zero)
    return _where_defined(present - one, between * (n - present), (one - between) * (present - one))


@step
def _from_share(tiles: Tiles, share: Any, gain: Any, offset: Any) -> Any:
    """A moderated t² or F, or a score's z², from the share of variance that is explained."""
    return _where_defined(
        gain, gain * share, offset - splat(0.0 if tiles.score_test else 1.0) * share
    )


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
def constants_of(tiles: Tiles, tile: int, lane: int) -> Any:
    _, n_tiles, width = tiles.constants.shape
    first = pointer(tiles.constants, tile * width + lane)
    return load(first, 0), load(first, n_tiles * width)


@step
def _where_defined(freedom: Any, top: Any, bottom: Any) -> Any:
    return where_positive(freedom, top, splat(0.0)), bottom


@step
def _put_fraction(out: Any, fraction: Any) -> None:
    top, bottom = fraction
    store(out, TOP, top)
    store(out, BOTTOM, larger(bottom, top * splat(LARGEST**-2) + splat(1e-100)))


@step
def evaluate(tiles: Tiles, tile: int, members: Members, labelling: int, scratch: Scratch) -> None:
    """Put each contrast's squared statistics (F itself) in `scratch.space`; 0 where undefined.

    For Welch's t and S2N, a tile's labellings must come in order from the first.
    """
    space, kind, width = pointer(scratch.space, 0), tiles.kind, tiles.values.shape[2]
    for place in range(len(tiles.classes)):
        # Each class is finished before the next is added up, so that roots and sums overlap.
        add_class(tiles, tile, members, labelling, place, scratch)
        own = pointer(space, place * SPACE)
        if kind > F:
            stale = tiles.gaps or not labelling or own[_COUNTED] != own[COUNTS]
            for lane in range(0, NARROW, LANES):
                cell, constants = pointer(own, lane), constants_of(tiles, tile, lane)
                if stale:
                    _put_factors(kind, cell, constants[0])
                _put_fraction(cell, _from_squares(tiles, cell, constants))
        elif T <= kind < F:
            for lane in range(0, width, LANES):
                s, n1, n = (
                    load(own, lane),
                    load(own, lane + COUNTS),
                    constants_of(tiles, tile, lane)[0],
                )
                _put_fraction(pointer(own, lane), _from_sums(kind, s, n1, n))
    for lane in range(0, width if kind < T or kind == F else 0, LANES):
        first, constants = pointer(space, lane), constants_of(tiles, tile, lane)
        if kind == F:
            _put_fraction(first, _from_all_classes(len(tiles.classes), first, constants[0]))
        else:
            _put_linear(tiles, first, constants[0], constants[1])
