"""Robust multi-array average (Irizarry et al. 2003), with the constants of Bioconductor's affy.

Quantile normalisation needs only each probe's rank within its array, so that is all that is kept:
four bytes a probe, as the sum of the first and last position among its ties.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from panelforge.formats.matrix import Values

Ranks: TypeAlias = NDArray[np.uint32]
Positions: TypeAlias = NDArray[np.int64]

Function = TypeVar("Function", bound=Callable[..., Any])

_DENSITY_POINTS = 16_384
_SWEEPS, _TOLERANCE = 10, 0.01


def _kernel(function: Function) -> Function:
    return cast(Function, njit(cache=True, nogil=True)(function))


def rank_probes(intensities: Values) -> tuple[Ranks, Values]:
    """Each probe's rank, and the intensities in ascending order."""
    order = np.argsort(intensities)
    ascending = intensities[order]
    return _tied_ranks(ascending, order), ascending


@_kernel
def _tied_ranks(ascending: Values, order: Positions) -> Ranks:
    ranks = np.empty(len(order), np.uint32)
    first = 0
    for last in range(len(order)):
        if last + 1 == len(order) or ascending[last + 1] != ascending[last]:
            for at in range(first, last + 1):
                ranks[order[at]] = first + last
            first = last + 1
    return ranks


def correct_background(ascending: Values) -> Values:
    """The expected signal, if each intensity is an exponential signal plus normal noise."""
    noise = _mode(ascending[: np.searchsorted(ascending, _mode(ascending))])
    below = ascending[: np.searchsorted(ascending, noise)] - noise
    above = ascending[np.searchsorted(ascending, noise, "right") :] - noise
    if len(below) < 2:
        raise ValueError("its intensities have no spread")
    deviation = math.sqrt(2 * np.square(below).sum() / (len(below) - 1))
    return _expected_signal(ascending, noise + deviation**2 / _mode(above), deviation)


def _mode(ascending: Values) -> float:
    """The peak of an Epanechnikov density estimate, on the grid that R's `density` uses."""
    count, points = len(ascending), _DENSITY_POINTS
    if count < 2 or ascending[0] == ascending[-1]:
        raise ValueError("its intensities have no spread")
    lower, upper = (
        np.interp(share * (count - 1) % 1, [0, 1], ascending[int(share * (count - 1)) :][:2])
        for share in (0.25, 0.75)
    )
    deviation = ascending.std(ddof=1)
    bandwidth = 0.9 * (min(deviation, (upper - lower) / 1.34) or deviation) * count**-0.2
    low, high = ascending[0] - 7 * bandwidth, ascending[-1] + 7 * bandwidth
    mass = _binned(ascending, low, (high - low) / (points - 1), points)
    step = 2 * (high - low) / (2 * points - 1) / (bandwidth * math.sqrt(5))
    kernel = 1 - (np.arange(-int(1 / step), int(1 / step) + 1) * step) ** 2
    spectrum = np.fft.rfft(mass, 2 * points) * np.fft.rfft(kernel, 2 * points)
    density = np.fft.irfft(spectrum)[len(kernel) // 2 :][:points]
    grid = np.linspace(low + 4 * bandwidth, high - 4 * bandwidth, points)
    return float(grid[np.argmax(np.interp(grid, np.linspace(low, high, points), density))])


@_kernel
def _binned(values: Values, low: float, width: float, points: int) -> Values:
    mass = np.zeros(points + 1)
    for value in values:
        position = (value - low) / width
        left = min(int(position), points - 1)
        mass[left] += 1 - (position - left)
        mass[left + 1] += position - left
    return mass[:points]


@_kernel
def _expected_signal(ascending: Values, shift: float, deviation: float) -> Values:
    signal = np.empty(len(ascending))
    for at, value in enumerate(ascending):
        z = (value - shift) / deviation
        if at and value == ascending[at - 1]:
            signal[at] = signal[at - 1]
        elif z < -30:  # where the normal density underflows
            signal[at] = -deviation / z
        else:
            hazard = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
            signal[at] = deviation * (z + hazard)
    return signal


def log_by_rank(quantiles: Values) -> Values:
    """The normalised log2 intensity that each rank stands for."""
    table = np.empty(2 * len(quantiles) - 1)
    table[::2], table[1::2] = quantiles, (quantiles[:-1] + quantiles[1:]) / 2
    return np.log2(table)


@_kernel
def _median(values: Values, scratch: Values) -> float:
    count = len(values)
    if count <= 24:
        # Counting each value's rank takes no branch, which beats sorting so few.
        for at in range(count):
            scratch[at] = values[at]
        lower = upper = 0.0
        for at in range(count):
            value, less, most = scratch[at], 0, 0
            for other in range(count):
                less += scratch[other] < value
                most += scratch[other] <= value
            lower = value if less <= (count - 1) // 2 < most else lower
            upper = value if less <= count // 2 < most else upper
        return (lower + upper) / 2
    return float(np.median(values))


@_kernel
def polish(ranks: Ranks, logs: Values, bounds: Positions) -> tuple[Values, Values]:
    """Tukey's median polish of each probe set: arrays × probe sets, and each probe's effect."""
    arrays = len(ranks)
    expression, effects = np.empty((arrays, len(bounds) - 1)), np.zeros(bounds[-1])
    scratch = np.empty(24)
    for probe_set in range(len(bounds) - 1):
        first, probes = bounds[probe_set], bounds[probe_set + 1] - bounds[probe_set]
        residuals = np.empty((probes, arrays))
        for array in range(arrays):
            for probe in range(probes):
                residuals[probe, array] = logs[ranks[array, first + probe]]
        own, levels, before = effects[first : first + probes], np.zeros(arrays), 0.0
        for _ in range(_SWEEPS):
            for probe in range(probes):
                middle = _median(residuals[probe], scratch)
                residuals[probe] -= middle
                own[probe] += middle
            spread = 0.0
            for array in range(arrays):
                middle = _median(residuals[:, array], scratch)
                levels[array] += middle
                for probe in range(probes):
                    residuals[probe, array] -= middle
                    spread += abs(residuals[probe, array])
            if spread == 0 or abs(1 - before / spread) < _TOLERANCE:
                break
            before = spread
        overall = _median(own, scratch)
        own -= overall
        expression[:, probe_set] = levels + overall
    return expression, effects


@_kernel
def summarise_alone(residuals: Values, bounds: Positions) -> Values:
    """One array's expression, from its log intensities less the training probe effects."""
    expression, scratch = np.empty(len(bounds) - 1), np.empty(24)
    for at in range(len(expression)):
        expression[at] = _median(residuals[bounds[at] : bounds[at + 1]], scratch)
    return expression
