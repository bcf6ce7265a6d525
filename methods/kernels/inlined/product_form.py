"""One SVM's memory, and the pivots by which its free set changes.

The KKT matrix swept on the free set is kept in product form, as the Gram matrix less one outer
product per pivot. Leaving a sample out appends a few pivots, and undoing that drops them.
"""

from typing import Any, NamedTuple

from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels.inlined.simd import LANES, load, pointer, put, splat, store

FAR = 1e200
STATE_ROWS = 4
# Slots of Svm.counters. Pivots FIRST..LAST are in force; those below KEPT must survive.
FIRST, LAST, KEPT, FREE, SAVED_FREE = range(5)
COUNTERS = 5
# Slots of Svm.scalars.
COST, SCALE, CENTRING = range(3)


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
    rows = 3 + 2 * STATE_ROWS + size + 1 + _capacity(size)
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
def set_at(row: Any, position: int, value: float) -> None:
    """`row[position] = value`, as a whole vector: a narrower write stalls the next read."""
    at = position & -LANES
    store(row, at, put(load(row, at), position - at, value))


@helper
def subtract(m: Svm, target: Any, factor: float, row: Any) -> None:
    for at in range(0, m.width, LANES):
        store(target, at, load(target, at) - splat(factor) * load(row, at))


@helper
def copy(target: Any, source: Any, length: int) -> None:
    for at in range(0, length, LANES):
        store(target, at, load(source, at))


@helper
def swept_row(m: Svm, sample: int, out: Any) -> None:
    """How every value answers a move of `sample`. A free sample's own entry is 2 too high."""
    first, last = m.counters[FIRST], m.counters[LAST]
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
def next_pivot(m: Svm) -> Any:
    return pointer(m.pivots, m.counters[LAST] * m.width)


@helper
def push_pivot(m: Svm, sample: int, diagonal: float, sense: float) -> None:
    """Sweep `sample` in (sense 1) or out (−1); its row is already in the next pivot's place."""
    set_at(next_pivot(m), sample, diagonal - sense)
    m.inverses[m.counters[LAST]] = 1.0 / diagonal
    m.counters[LAST] += 1


@helper
def sweep_out(m: Svm, sample: int) -> Any:
    row = next_pivot(m)
    swept_row(m, sample, row)
    push_pivot(m, sample, row[sample] - 2.0, -1.0)
    return row


@helper
def is_free(m: Svm, sample: int) -> bool:
    return bool(m.low[sample] > -FAR)


@helper
def refactor(m: Svm) -> None:
    """Start the product form again, with a pivot per free sample and the intercept's."""
    m.counters[FIRST] = m.counters[LAST] = m.counters[KEPT]
    for sample in range(m.size + 1):
        if sample == m.size or is_free(m, sample):
            row = next_pivot(m)
            swept_row(m, sample, row)
            push_pivot(m, sample, row[sample], 1.0)


@helper
def tidy(m: Svm, spare_pivots: int) -> None:
    if m.counters[LAST] - m.counters[FIRST] > m.counters[FREE] + spare_pivots:
        refactor(m)
