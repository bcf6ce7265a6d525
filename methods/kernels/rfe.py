"""Recursive feature elimination by linear SVMs.

Each round drops the tenth of the remaining features with the smallest weights. The work is in
the dual: the dropped features are subtracted from the Gram matrix, which is never built again
unless rounding could show. Centring changes no weight, and keeps the subtractions exact.
"""

from collections.abc import Callable
from functools import reduce
from operator import iadd

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.inlined.simd import LANES, load, pointer, splat, total
from panelforge.methods.kernels.svm import fit_svms
from panelforge.methods.matrix import Matrix, blocks, centred_columns

_SHRINKAGE_BEFORE_REBUILD = 1e-3


def rank_jointly(x: Matrix, signs: Floats, c: float, smallest: int = 1) -> Ints:
    """Features, best first, by Σw² over all the SVMs in `signs`.

    Elimination stops once `smallest` or fewer remain; the first k are right for any larger k.
    """
    columns = centred_columns(x)
    return eliminate(columns, columns.T @ columns, _svms(signs, c), smallest)


def rank_per_classifier(x: Matrix, signs: Floats, c: float, smallest: int = 1) -> Ints:
    """SVMs × features: each SVM's own ranking, best first."""
    columns = centred_columns(x)
    gram = columns.T @ columns
    rankings = []
    for svm in signs:
        members = np.flatnonzero(svm)
        if len(members) in (0, len(svm)):
            own, own_gram, own_signs = columns, gram.copy(), svm
        else:
            own, own_signs = columns.take(members, axis=1), svm[members]
            own_gram = gram[np.ix_(members, members)]
        rankings.append(eliminate(own, own_gram, _svms(own_signs[None], c), smallest))
    return np.array(rankings)


def _svms(signs: Floats, c: float) -> Callable[[Floats], Floats]:
    return lambda gram: fit_svms(gram, signs, c)[0]


def eliminate(
    columns: Floats, gram: Floats, fit: Callable[[Floats], Floats], smallest: int
) -> Ints:
    """Features, best first. `fit` turns the Gram matrix, which is overwritten, into rows of a
    coefficient per sample; a feature's weights are its products with those rows."""
    ranking = np.empty(len(columns), dtype=np.int64)
    remaining = np.arange(len(columns))
    built_trace = np.trace(gram)
    while len(remaining) > smallest:
        coefficients = fit(gram)
        if len(coefficients) == 1:
            importance = _squared_weights(columns, remaining, coefficients[0].copy())
        else:
            importance = _summed_squared_weights(columns, remaining, coefficients.copy())
        dropping = weakest(importance, max(1, len(remaining) // 10))
        dropped = remaining[dropping]
        ranking[len(remaining) - len(dropped) : len(remaining)] = dropped[::-1]
        importance[dropping] = -1.0
        remaining = remaining[importance >= 0]
        gram -= _gram_of(columns, dropped)
        if np.trace(gram) < _SHRINKAGE_BEFORE_REBUILD * built_trace:
            gram = _gram_of(columns, remaining)
            built_trace = np.trace(gram)
        if len(remaining) <= smallest:
            remaining = remaining[np.argsort(-importance[importance >= 0], kind="stable")]
    ranking[: len(remaining)] = remaining
    return ranking


def _gram_of(columns: Floats, features: Ints) -> Floats:
    parts = (columns[features[part]] for part in blocks(len(features), columns.shape[1]))
    return reduce(iadd, (block.T @ block for block in parts))


def weakest(importance: Floats, count: int) -> Ints:
    """Positions of the `count` smallest, smallest first; of equals, the later goes first."""
    candidates = np.flatnonzero(importance <= np.partition(importance, count - 1)[count - 1])[::-1]
    return candidates[np.argsort(importance[candidates], kind="stable")[:count]]


@kernel
def _squared_weights(columns: Floats, features: Ints, coefficients: Floats) -> Floats:
    squares = np.empty(len(features))
    for position in range(len(features)):
        column, weight = columns[features[position]], 0.0
        for sample in range(len(coefficients)):
            weight += column[sample] * coefficients[sample]
        squares[position] = weight * weight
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
