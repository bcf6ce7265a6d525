"""An exact soft-margin SVM solver that can leave samples out of a fit.

The dual is: minimise ½βᵀKβ − yᵀβ with Σβ = 0 and 0 ≤ yβ ≤ C. An active-set method moves one
coefficient at a time while the *free* ones (those between their bounds) keep their samples on
the margin. The free samples stay affinely independent, so a singular Gram matrix or a duplicate
sample needs no ridge: a dependent sample has no curvature, and moves until a bound stops it.

The KKT matrix swept on the free set is kept in product form, as the Gram matrix less one outer
product per pivot. Leaving a sample out appends a few pivots, and undoing that drops them.
"""

from typing import Any, NamedTuple

from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels.inlined.simd import (
    LANES,
    larger,
    largest,
    load,
    pointer,
    put,
    splat,
    store,
    tag_of,
    tagged,
    where_positive,
)

_TOLERANCE = 1e-7  # on a decision value
_NO_CURVATURE = 1e-11  # the Gram matrix is scaled to a mean diagonal of 1
_FAR = 1e200
_STATE_ROWS = 4
# Slots of Svm.counters. Pivots FIRST..LAST are in force; those below KEPT must survive.
_FIRST, _LAST, _KEPT, _FREE, _SAVED_FREE = range(5)
COUNTERS = 5
# Slots of Svm.scalars.
_COST, _SCALE, _CENTRING = range(3)


class Svm(NamedTuple):
    """One binary SVM's memory. Rows are `width` long; position `size` is the intercept's."""

    size: int
    width: int
    counters: Any
    scalars: Any
    sign: Any
    value: Any
    """The coefficient of a free sample; the residual y − f of any other."""
    low: Any
    high: Any
    """Bounds on `value`: far away unless the sample is free."""
    side: Any
    """The way that a coefficient on its bound may move; 0 when free or left out."""
    saved: Any
    moving: Any
    gram: Any
    inverses: Any
    pivots: Any


@helper
def _capacity(size: int) -> int:
    """Pivots to make room for: a fit's, and a refit's with its longest run of exits."""
    return (5 * size + 40) // LANES * LANES + LANES


@helper
def _width(size: int) -> int:
    return size // LANES * LANES + LANES


@kernel
def memory_needed(size: int) -> int:
    rows = 3 + 2 * _STATE_ROWS + size + 1 + _capacity(size)
    return rows * _width(size) + _capacity(size)


@helper
def svm_at(size: int, start: Any, counters: Any) -> Svm:
    width = _width(size)
    inverses = pointer(start, (12 + size) * width)
    return Svm(
        size,
        width,
        counters,
        start,
        pointer(start, width),
        pointer(start, 2 * width),
        pointer(start, 3 * width),
        pointer(start, 4 * width),
        pointer(start, 5 * width),
        pointer(start, 6 * width),
        pointer(start, 10 * width),
        pointer(start, 11 * width),
        inverses,
        pointer(inverses, _capacity(size)),
    )


@helper
def _set(row: Any, position: int, value: float) -> None:
    """`row[position] = value`, as a whole vector: a narrower write stalls the next read."""
    at = position & -LANES
    store(row, at, put(load(row, at), position - at, value))


@helper
def _subtract(m: Svm, target: Any, factor: float, row: Any) -> None:
    for at in range(0, m.width, LANES):
        store(target, at, load(target, at) - splat(factor) * load(row, at))


@helper
def _copy(target: Any, source: Any, length: int) -> None:
    for at in range(0, length, LANES):
        store(target, at, load(source, at))


@helper
def _swept_row(m: Svm, sample: int, out: Any) -> None:
    """How every value answers a move of `sample`. A free sample's own entry is 2 too high."""
    first, last = m.counters[_FIRST], m.counters[_LAST]
    for at in range(0, m.width, 2 * LANES):
        # Two vectors share each factor. Past a row's end the second is read but not stored.
        left = load(m.gram, sample * m.width + at)
        right = load(m.gram, sample * m.width + at + LANES)
        for pivot in range(first, last):
            row = pointer(m.pivots, pivot * m.width)
            factor = splat(row[sample] * m.inverses[pivot])
            left = left - factor * load(row, at)
            right = right - factor * load(row, min(at + LANES, m.width - LANES))
        store(out, at, left)
        if at + LANES < m.width:
            store(out, at + LANES, right)


@helper
def _next_pivot(m: Svm) -> Any:
    return pointer(m.pivots, m.counters[_LAST] * m.width)


@helper
def _push_pivot(m: Svm, sample: int, diagonal: float, sense: float) -> None:
    """Sweep `sample` in (sense 1) or out (−1); its row is already in the next pivot's place."""
    _set(_next_pivot(m), sample, diagonal - sense)
    m.inverses[m.counters[_LAST]] = 1.0 / diagonal
    m.counters[_LAST] += 1


@helper
def _sweep_out(m: Svm, sample: int) -> Any:
    row = _next_pivot(m)
    _swept_row(m, sample, row)
    _push_pivot(m, sample, row[sample] - 2.0, -1.0)
    return row


@helper
def _is_free(m: Svm, sample: int) -> bool:
    return bool(m.low[sample] > -_FAR)


@helper
def _refactor(m: Svm) -> None:
    """Start the product form again, with a pivot per free sample and the intercept's."""
    m.counters[_FIRST] = m.counters[_LAST] = m.counters[_KEPT]
    for sample in range(m.size + 1):
        if sample == m.size or _is_free(m, sample):
            row = _next_pivot(m)
            _swept_row(m, sample, row)
            _push_pivot(m, sample, row[sample], 1.0)


@helper
def _bound(m: Svm, sample: int, side: float) -> float:
    """The bound that a coefficient rests on when it may only move towards `side`."""
    return float(m.sign[sample] * m.scalars[_COST]) if m.sign[sample] * side < 0 else 0.0


@helper
def _coefficient(m: Svm, sample: int) -> float:
    return float(m.value[sample]) if _is_free(m, sample) else _bound(m, sample, m.side[sample])


@helper
def _set_free(m: Svm, sample: int, coefficient: float) -> None:
    _set(m.value, sample, coefficient)
    _set(m.low, sample, _bound(m, sample, 1.0))
    _set(m.high, sample, _bound(m, sample, -1.0))
    _set(m.side, sample, 0.0)
    m.counters[_FREE] += 1


@helper
def _set_fixed(m: Svm, sample: int, side: float) -> None:
    """A free sample, which is on the margin, stops being free."""
    _set(m.value, sample, 0.0)
    _set(m.low, sample, -_FAR)
    _set(m.high, sample, _FAR)
    _set(m.side, sample, side)
    m.counters[_FREE] -= 1


@helper
def _anchor(m: Svm, sample: int, coefficient: float) -> None:
    """With no free sample left, shift the intercept to put this one on the margin."""
    residual = m.value[sample]
    for other in range(m.size):
        m.value[other] -= residual
    m.value[m.size] += residual
    _set_free(m, sample, coefficient)
    _refactor(m)


@helper
def _anchor_against(m: Svm, way: float) -> bool:
    """Anchor on the sample that is readiest to make up for a move in direction `way`."""
    best = -1
    for sample in range(m.size):
        if m.side[sample] * way < 0 and (best < 0 or (m.value[sample] - m.value[best]) * way < 0):
            best = sample
    if best >= 0:
        _anchor(m, best, _coefficient(m, best))
    return best >= 0


@helper
def _most_urgent(m: Svm, step: float) -> float:
    """The largest move of a free coefficient over its room to move, tagged with the sample."""
    worst = splat(0.0)
    for at in range(0, m.width, LANES):
        value, fall = load(m.value, at), splat(step) * load(m.moving, at)
        room = where_positive(fall, value - load(m.low, at), load(m.high, at) - value)
        urgency = larger(fall, splat(0.0) - fall) / larger(room, splat(1e-14))
        worst = larger(worst, tagged(urgency, at))
    return float(largest(worst))


@helper
def _move(m: Svm, sample: int, coefficient: float, end: float, side: float) -> None:
    """Take a coefficient, whose swept row is in `m.moving`, towards `end`.

    It becomes free if its sample reaches the margin first, and otherwise rests with `side`.
    With a side of 0 the sample is being left out, and goes all the way.
    """
    while True:
        step, curvature = end - coefficient, m.moving[sample]
        reaches_margin = (
            side != 0 and curvature > _NO_CURVATURE and abs(m.value[sample]) < curvature * abs(step)
        )
        if reaches_margin:
            step = m.value[sample] / curvature
        urgency = _most_urgent(m, step)
        if urgency <= 1.0:
            break
        blocker = tag_of(urgency)
        falls = step * m.moving[blocker] > 0
        room = m.value[blocker] - (m.low[blocker] if falls else m.high[blocker])
        partial = room / m.moving[blocker]
        _subtract(m, m.value, partial, m.moving)
        coefficient += partial
        _set_fixed(m, blocker, 1.0 if falls else -1.0)
        if m.counters[_FREE] > 0:
            row = _sweep_out(m, blocker)
            _subtract(m, m.moving, row[sample] * m.inverses[m.counters[_LAST] - 1], row)
        elif side != 0:
            _anchor(m, sample, coefficient)
            return
        elif _anchor_against(m, step):
            _swept_row(m, sample, m.moving)
        else:  # only rounding was left to move
            _anchor(m, blocker, _coefficient(m, blocker))
            return
    _subtract(m, m.value, step, m.moving)
    if reaches_margin:
        _copy(_next_pivot(m), m.moving, m.width)
        _push_pivot(m, sample, curvature, 1.0)
        _set_free(m, sample, coefficient + step)
    else:
        _set(m.side, sample, side)


@helper
def _tidy(m: Svm, spare_pivots: int) -> None:
    if m.counters[_LAST] - m.counters[_FIRST] > m.counters[_FREE] + spare_pivots:
        _refactor(m)


@helper
def optimise(m: Svm) -> None:
    """Move the worst violator until none is left. The cap only guards against rounding."""
    for _ in range(100 * m.size + 1000):
        worst = splat(0.0)
        for at in range(0, m.width, LANES):
            worst = larger(worst, tagged(load(m.value, at) * load(m.side, at), at))
        violation = largest(worst)
        if violation <= _TOLERANCE:
            break
        sample = tag_of(violation)
        side = m.side[sample]
        _tidy(m, m.counters[_FREE] + 8)
        _swept_row(m, sample, m.moving)
        _move(m, sample, _bound(m, sample, side), _bound(m, sample, -side), -side)
    m.scalars[_CENTRING] = _centring(m)


@helper
def _centring(m: Svm) -> float:
    """With every coefficient on a bound the intercept has a range: the shift to its middle."""
    cost = m.scalars[_COST]
    rise, fall = _FAR, -_FAR
    for sample in range(m.size):
        residual, side = m.value[sample], m.side[sample]
        if _is_free(m, sample):
            size = abs(residual)
            if 1e-10 * min(cost, 1.0) < size < cost * (1 - 1e-10):
                return 0.0
            residual, side = 0.0, m.sign[sample] * (1.0 if size < cost / 2 else -1.0)
        if side > 0:
            fall = max(fall, residual)
        elif side < 0:
            rise = min(rise, residual)
    return (rise + fall) / 2 if rise < _FAR and fall > -_FAR else 0.0


@helper
def fit(m: Svm, gram: Any, stride: int, members: Any, cost: float) -> None:
    """Fit on the `members` rows of `gram`, whose signs are already in `m.sign`."""
    trace = 0.0
    for sample in range(m.size):
        trace += gram[members[sample] * (stride + 1)]
    scale = m.size / trace if trace > 0 else 1.0
    m.scalars[_COST], m.scalars[_SCALE] = cost / scale, scale
    last = m.width - LANES
    for sample in range(m.size + 1):
        row = pointer(m.gram, sample * m.width)
        store(row, last, put(splat(0.0), m.size - last, 1.0 if sample < m.size else 0.0))
        if sample == m.size:
            for other in range(m.size):
                row[other] = 1.0
        else:
            # As Σβ = 0, adding 1 changes no solution, and it makes the first pivot positive.
            source = pointer(gram, members[sample] * stride)
            for other in range(m.size):
                row[other] = source[members[other]] * scale + 1.0
    store(
        m.sign,
        last,
        where_positive(load(m.gram, m.size * m.width + last), load(m.sign, last), splat(0.0)),
    )
    for at in range(0, m.width, LANES):
        store(m.value, at, load(m.sign, at))
        store(m.side, at, load(m.sign, at))
        store(m.low, at, splat(-_FAR))
        store(m.high, at, splat(_FAR))
    m.counters[_KEPT] = m.counters[_FREE] = 0
    _anchor(m, 0, 0.0)
    optimise(m)


@helper
def leave_out(m: Svm, sample: int) -> None:
    """Take a coefficient to zero for good; `optimise` then finishes the refit."""
    coefficient = _coefficient(m, sample)
    _tidy(m, m.counters[_FREE] + 8)
    if not _is_free(m, sample):
        _set(m.side, sample, 0.0)
        if coefficient == 0:
            return
        _swept_row(m, sample, m.moving)
    else:
        _set_fixed(m, sample, 0.0)
        if m.counters[_FREE] > 0:
            row = _sweep_out(m, sample)
            factor = -m.inverses[m.counters[_LAST] - 1]
            for at in range(0, m.width, LANES):
                store(m.moving, at, put(splat(factor) * load(row, at), sample - at, factor))
        else:
            if not _anchor_against(m, -coefficient):
                _anchor_against(m, 1.0 if coefficient >= 0 else -1.0)
            _swept_row(m, sample, m.moving)
    _move(m, sample, coefficient, 0.0, 0.0)


@helper
def save(m: Svm) -> None:
    _tidy(m, 5)
    _copy(m.saved, m.value, _STATE_ROWS * m.width)
    m.counters[_KEPT], m.counters[_SAVED_FREE] = m.counters[_LAST], m.counters[_FREE]


@helper
def restore(m: Svm) -> None:
    """Take back every sample that was left out since `save`."""
    _copy(m.value, m.saved, _STATE_ROWS * m.width)
    m.counters[_FIRST], m.counters[_LAST] = 0, m.counters[_KEPT]
    m.counters[_FREE] = m.counters[_SAVED_FREE]


@helper
def weight(m: Svm, sample: int) -> float:
    """A sample's coefficient, on the scale of the Gram matrix that was given."""
    return float(_coefficient(m, sample) * m.scalars[_SCALE])


@helper
def intercept(m: Svm) -> float:
    return float(m.value[m.size] + m.scalars[_CENTRING])


@helper
def left_out_decision(m: Svm, sample: int) -> float:
    return float(m.sign[sample] - m.value[sample] + m.scalars[_CENTRING])
