"""An exact soft-margin SVM solver that can leave samples out of a fit.

The dual is: minimise ½βᵀKβ − yᵀβ with Σβ = 0 and 0 ≤ yβ ≤ C. An active-set method moves one
coefficient at a time while the *free* ones (those between their bounds) keep their samples on
the margin. The free samples stay affinely independent, so a singular Gram matrix or a duplicate
sample needs no ridge: a dependent sample has no curvature, and moves until a bound stops it.
"""

from typing import Any

from panelforge.methods.jit import helper
from panelforge.methods.kernels.inlined.product_form import (
    CENTRING,
    COST,
    FAR,
    FIRST,
    FREE,
    KEPT,
    LAST,
    SAVED_FREE,
    SCALE,
    STATE_ROWS,
    Svm,
    copy,
    is_free,
    next_pivot,
    push_pivot,
    refactor,
    set_at,
    subtract,
    sweep_out,
    swept_row,
    tidy,
)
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


@helper
def _bound(m: Svm, sample: int, side: float) -> float:
    """The bound that a coefficient rests on when it may only move towards `side`."""
    return float(m.sign[sample] * m.scalars[COST]) if m.sign[sample] * side < 0 else 0.0


@helper
def _coefficient(m: Svm, sample: int) -> float:
    return float(m.value[sample]) if is_free(m, sample) else _bound(m, sample, m.side[sample])


@helper
def _set_free(m: Svm, sample: int, coefficient: float) -> None:
    set_at(m.value, sample, coefficient)
    set_at(m.low, sample, _bound(m, sample, 1.0))
    set_at(m.high, sample, _bound(m, sample, -1.0))
    set_at(m.side, sample, 0.0)
    m.counters[FREE] += 1


@helper
def _set_fixed(m: Svm, sample: int, side: float) -> None:
    """A free sample, which is on the margin, stops being free."""
    set_at(m.value, sample, 0.0)
    set_at(m.low, sample, -FAR)
    set_at(m.high, sample, FAR)
    set_at(m.side, sample, side)
    m.counters[FREE] -= 1


@helper
def _anchor(m: Svm, sample: int, coefficient: float) -> None:
    """With no free sample left, shift the intercept to put this one on the margin."""
    residual = m.value[sample]
    for other in range(m.size):
        m.value[other] -= residual
    m.value[m.size] += residual
    _set_free(m, sample, coefficient)
    refactor(m)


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
        subtract(m, m.value, partial, m.moving)
        coefficient += partial
        _set_fixed(m, blocker, 1.0 if falls else -1.0)
        if m.counters[FREE] > 0:
            row = sweep_out(m, blocker)
            subtract(m, m.moving, row[sample] * m.inverses[m.counters[LAST] - 1], row)
        elif side != 0:
            _anchor(m, sample, coefficient)
            return
        elif _anchor_against(m, step):
            swept_row(m, sample, m.moving)
        else:  # only rounding was left to move
            _anchor(m, blocker, _coefficient(m, blocker))
            return
    subtract(m, m.value, step, m.moving)
    if reaches_margin:
        copy(next_pivot(m), m.moving, m.width)
        push_pivot(m, sample, curvature, 1.0)
        _set_free(m, sample, coefficient + step)
    else:
        set_at(m.side, sample, side)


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
        tidy(m, m.counters[FREE] + 8)
        swept_row(m, sample, m.moving)
        _move(m, sample, _bound(m, sample, side), _bound(m, sample, -side), -side)
    m.scalars[CENTRING] = _centring(m)


@helper
def _centring(m: Svm) -> float:
    """With every coefficient on a bound the intercept has a range: the shift to its middle."""
    cost = m.scalars[COST]
    rise, fall = FAR, -FAR
    for sample in range(m.size):
        residual, side = m.value[sample], m.side[sample]
        if is_free(m, sample):
            size = abs(residual)
            if 1e-10 * min(cost, 1.0) < size < cost * (1 - 1e-10):
                return 0.0
            residual, side = 0.0, m.sign[sample] * (1.0 if size < cost / 2 else -1.0)
        if side > 0:
            fall = max(fall, residual)
        elif side < 0:
            rise = min(rise, residual)
    return (rise + fall) / 2 if rise < FAR and fall > -FAR else 0.0


@helper
def fit(m: Svm, gram: Any, stride: int, members: Any, cost: float) -> None:
    """Fit on the `members` rows of `gram`, whose signs are already in `m.sign`."""
    trace = 0.0
    for sample in range(m.size):
        trace += gram[members[sample] * (stride + 1)]
    scale = m.size / trace if trace > 0 else 1.0
    m.scalars[COST], m.scalars[SCALE] = cost / scale, scale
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
        store(m.low, at, splat(-FAR))
        store(m.high, at, splat(FAR))
    m.counters[KEPT] = m.counters[FREE] = 0
    _anchor(m, 0, 0.0)
    optimise(m)


@helper
def leave_out(m: Svm, sample: int) -> None:
    """Take a coefficient to zero for good; `optimise` then finishes the refit."""
    coefficient = _coefficient(m, sample)
    tidy(m, m.counters[FREE] + 8)
    if not is_free(m, sample):
        set_at(m.side, sample, 0.0)
        if coefficient == 0:
            return
        swept_row(m, sample, m.moving)
    else:
        _set_fixed(m, sample, 0.0)
        if m.counters[FREE] > 0:
            row = sweep_out(m, sample)
            factor = -m.inverses[m.counters[LAST] - 1]
            for at in range(0, m.width, LANES):
                store(m.moving, at, put(splat(factor) * load(row, at), sample - at, factor))
        else:
            if not _anchor_against(m, -coefficient):
                _anchor_against(m, 1.0 if coefficient >= 0 else -1.0)
            swept_row(m, sample, m.moving)
    _move(m, sample, coefficient, 0.0, 0.0)


@helper
def save(m: Svm) -> None:
    tidy(m, 5)
    copy(m.saved, m.value, STATE_ROWS * m.width)
    m.counters[KEPT], m.counters[SAVED_FREE] = m.counters[LAST], m.counters[FREE]


@helper
def restore(m: Svm) -> None:
    """Take back every sample that was left out since `save`."""
    copy(m.value, m.saved, STATE_ROWS * m.width)
    m.counters[FIRST], m.counters[LAST] = 0, m.counters[KEPT]
    m.counters[FREE] = m.counters[SAVED_FREE]


@helper
def weight(m: Svm, sample: int) -> float:
    """A sample's coefficient, on the scale of the Gram matrix that was given."""
    return float(_coefficient(m, sample) * m.scalars[SCALE])


@helper
def intercept(m: Svm) -> float:
    return float(m.value[m.size] + m.scalars[CENTRING])


@helper
def left_out_decision(m: Svm, sample: int) -> float:
    return float(m.sign[sample] - m.value[sample] + m.scalars[CENTRING])
