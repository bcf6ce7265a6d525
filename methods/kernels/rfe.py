"""Recursive feature elimination by linear SVMs.

Each round drops the tenth of the remaining features with the smallest weights. The work is in
the dual: the dropped features are subtracted from the Gram matrix, which is never built again
unless rounding could show. Centring changes no weight, and keeps the subtractions exact.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import iadd

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.inlined.simd import LANES, load, pointer, splat, total
from panelforge.methods.kernels.svm import fit_svms
from panelforge.methods.matrix import Matrix, blocks, centred_columns

Fit = Callable[[Floats], Floats]
"""From a Gram matrix to rows of a coefficient per sample; a feature's weights are its products
with them. Only a path that goes alone may have several rows."""

_SHRINKAGE_BEFORE_REBUILD = 1e-3
_CELLS_IN_CACHE, _MOST_GRAM_CELLS = 1 << 12, 1 << 22


def rank_jointly(x: Matrix, signs: Floats, c: float, smallest: int = 1) -> Ints:
    """Features, best first, by Σw² over all the SVMs in `signs`.

    Elimination stops once `smallest` or fewer remain; the first k are right for any larger k.
    """
    columns = centred_columns(x)
    return np.asarray(eliminate(columns, [_svms(signs, c)], smallest)[0])


def rank_per_classifier(x: Matrix, signs: Floats, c: float, smallest: int = 1) -> Ints:
    """SVMs × features: each SVM's own ranking, best first."""
    columns = centred_columns(x)
    if signs.all():
        parts = np.array_split(signs, -(-len(signs) // max(_MOST_GRAM_CELLS // len(x) ** 2, 1)))
        fits = ([_svms(svm[None], c) for svm in part] for part in parts)
        return np.vstack([eliminate(columns, own, smallest) for own in fits])
    rankings = []
    for svm in signs:
        members = np.flatnonzero(svm) if svm.any() else np.arange(len(svm))
        fit = _svms(svm[None, members], c)
        rankings.append(eliminate(columns.take(members, axis=1), [fit], smallest))
    return np.vstack(rankings)


def _svms(signs: Floats, c: float) -> Fit:
    return lambda gram: fit_svms(gram, signs, c)[0]


def eliminate(columns: Floats, fits: Sequence[Fit], smallest: int) -> Ints:
    """Paths × features, best first. The paths go in step, so that a round reads `columns` once."""
    remaining = np.tile(np.arange(len(columns)), (len(fits), 1))
    ranking, grams = remaining.copy(), np.repeat((columns.T @ columns)[None], len(fits), axis=0)
    built_traces = np.trace(grams, axis1=1, axis2=2)
    while (count := remaining.shape[1]) > smallest:
        coefficients = np.vstack([fit(gram) for fit, gram in zip(fits, grams, strict=True)])
        if len(coefficients) > len(fits):
            importance = _summed_squared_weights(columns, remaining[0], coefficients)[None]
        else:
            importance = _squared_weights(columns, remaining, coefficients)
        dropping = max(1, count // 10)
        if count - dropping <= smallest:  # the rest are ranked as they stand
            dropping = count
        dropped, kept = weakest(importance, dropping)
        ranking[:, count - dropping : count] = np.take_along_axis(remaining, dropped[:, ::-1], 1)
        remaining = remaining[kept].reshape(len(fits), -1)
        for path, gram in enumerate(grams if dropping < count else ()):
            gram -= _gram_of(columns, ranking[path, count - dropping : count])
            if gram.trace() < _SHRINKAGE_BEFORE_REBUILD * built_traces[path]:
                gram[:] = _gram_of(columns, remaining[path])
                built_traces[path] = gram.trace()
    return ranking


def _gram_of(columns: Floats, features: Ints) -> Floats:
    parts = (columns.take(features[own], axis=0) for own in blocks(len(features), columns.shape[1]))
    return reduce(iadd, (block.T @ block for block in parts))


def weakest(importance: Floats, count: int) -> tuple[Ints, Bools]:
    """In each row: the positions of the `count` smallest, smallest first, and marks on the others.

    Of equals, the later goes first.
    """
    cuts = np.partition(importance, count - 1)[:, count - 1 : count]
    weak = importance <= cuts
    for row in np.flatnonzero(np.count_nonzero(weak, axis=1) > count):
        spare = np.count_nonzero(weak[row]) - count
        weak[row, np.flatnonzero(importance[row] == cuts[row])[:spare]] = False
    cells = np.flatnonzero(weak).reshape(-1, count)[:, ::-1]
    order = np.argsort(importance.take(cells), kind="stable")
    return np.take_along_axis(cells, order, axis=1) % importance.shape[1], ~weak


@kernel
def _squared_weights(columns: Floats, features: Ints, coefficients: Floats) -> Floats:
    """For each path, of its own ascending features under its own row of coefficients."""
    squares, reached = np.empty(features.shape), np.zeros(len(features), np.int64)
    samples = columns.shape[1]
    step, whole = max(_CELLS_IN_CACHE // samples, 1), samples & -LANES
    for end in range(step, len(columns) + step, step):
        for path in range(len(features)):
            at, own = reached[path], pointer(coefficients, path * samples)
            while at < features.shape[1] and features[path, at] < end:
                column, sums = pointer(columns, features[path, at] * samples), splat(0.0)
                for sample in range(0, whole, LANES):
                    sums = sums + load(column, sample) * load(own, sample)
                weight = total(sums)
                for sample in range(whole, samples):
                    weight += column[sample] * own[sample]
                squares[path, at], at = weight * weight, at + 1
            reached[path] = at
    return squares


@kernel
def _summed_squared_weights(columns: Floats, features: Ints, coefficients: Floats) -> Floats:
    """Σw² over the SVMs, which lie across the lanes. Four features share each load."""
    svms, samples = coefficients.shape
    squares, block = np.zeros(len(features) + 3), np.empty(samples * LANES)
    support, last = np.empty(samples, np.int64), len(features) - 1
    for first in range(0, svms, LANES):
        used = 0  # samples that support one of these SVMs
        for sample in range(samples):
            supports = False
            for lane in range(LANES):
                coefficient = coefficients[first + lane, sample] if first + lane < svms else 0.0
                block[used * LANES + lane] = coefficient
                supports |= coefficient != 0
            support[used] = sample
            used += supports
        for at in range(0, len(features), 4):
            a = pointer(columns, features[at] * samples)
            b = pointer(columns, features[min(at + 1, last)] * samples)
            c = pointer(columns, features[min(at + 2, last)] * samples)
            d = pointer(columns, features[min(at + 3, last)] * samples)
            wa = wb = wc = wd = splat(0.0)
            for place in range(used):
                sample, shares = support[place], load(pointer(block, 0), place * LANES)
                wa, wb = wa + shares * splat(a[sample]), wb + shares * splat(b[sample])
                wc, wd = wc + shares * splat(c[sample]), wd + shares * splat(d[sample])
            squares[at] += total(wa * wa)
            squares[at + 1] += total(wb * wb)
            squares[at + 2] += total(wc * wc)
            squares[at + 3] += total(wd * wd)
    return squares[: len(features)]
