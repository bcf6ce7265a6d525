"""Read counts as edgeR treats them: its low-count filter, TMM factors and log-CPM.

Counts are samples × features, whole or estimated. A missing count is left out.
"""

import math

import numpy as np

from panelforge.methods.arrays import Bools, Floats
from panelforge.methods.jit import helper, kernel

PRIOR_COUNT = 2.0
# The defaults of filterByExpr and of calcNormFactors.
_FEWEST_READS, _FEWEST_IN_ALL, _LARGE_GROUP, _SHARE_OF_LARGE = 10, 15, 10, 0.7
_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05


def library_sizes(counts: Floats) -> Floats:
    return np.array([np.nansum(sample) for sample in counts])


def expressed(counts: Floats, smallest_group: float) -> Bools:
    """Marks features with about ten reads in as many samples as the smallest group has."""
    if smallest_group > _LARGE_GROUP:
        smallest_group = _LARGE_GROUP + (smallest_group - _LARGE_GROUP) * _SHARE_OF_LARGE
    totals = np.maximum(library_sizes(counts), 1.0)
    cutoff = _FEWEST_READS / np.median(totals)
    samples, reads = np.zeros(counts.shape[1], dtype=np.int64), np.zeros(counts.shape[1])
    for sample, total in zip(counts, totals, strict=True):
        samples += sample / total >= cutoff
        reads += np.fmax(sample, 0.0)
    return (samples >= smallest_group - 1e-14) & (reads >= _FEWEST_IN_ALL - 1e-14)


def reference_sample(counts: Floats) -> int:
    """The sample whose upper quartile, as a share of its library, is nearest the mean."""
    used = np.fmax.reduce(counts, axis=0, initial=0.0) > 0
    if not used.any():
        return 0
    quartiles = np.array([np.quantile(np.fmax(sample[used], 0.0), 0.75) for sample in counts])
    quartiles /= np.maximum(library_sizes(counts), 1.0)
    if np.median(quartiles) < 1e-20:
        return int(np.argmax([np.sqrt(np.fmax(sample, 0.0)).sum() for sample in counts]))
    return int(np.abs(quartiles - quartiles.mean()).argmin())


def tmm_factors(counts: Floats, reference: Floats, totals: Floats | None = None) -> Floats:
    """Each sample's trimmed mean of ratios to the `reference` counts (Robinson and Oshlack 2010).

    `totals` are the library sizes, by default the rows' sums; the reference's is its own sum. A
    factor depends on its sample alone, and is 1 where that shares no feature with the reference.
    """
    totals = library_sizes(counts) if totals is None else totals
    arrays = (np.ascontiguousarray(part, np.float64).view() for part in (counts, reference, totals))
    counts, reference, totals = arrays
    # Writable and read-only arguments would each be compiled.
    counts.flags.writeable = reference.flags.writeable = totals.flags.writeable = False
    return _tmm(counts, totals, reference, float(np.nansum(reference)))


def normalization_factors(counts: Floats) -> Floats:
    """`calcNormFactors`: TMM against a typical sample, scaled so that the factors multiply to 1."""
    factors = tmm_factors(counts, counts[reference_sample(counts)])
    return np.asarray(factors / np.exp(np.log(factors).mean()))


def log_cpm(counts: Floats, sizes: Floats, prior: float = PRIOR_COUNT) -> Floats:
    """`cpm(log = TRUE)`, where `sizes` are the library sizes times their factors."""
    sizes = np.maximum(sizes, 1.0)[:, None]
    priors = prior * sizes / sizes.mean()
    values = np.maximum(counts, 0.0)
    values += priors
    values *= 1e6 / (sizes + 2 * priors)
    return np.asarray(np.log2(values, out=values))


@kernel
def _tmm(counts: Floats, totals: Floats, reference: Floats, reference_total: float) -> Floats:
    samples, features = counts.shape
    factors, shares, logs = np.empty(samples), np.empty(features), np.empty(features)
    for feature in range(features):
        shares[feature] = reference[feature] / reference_total
        logs[feature] = math.log2(shares[feature]) if shares[feature] > 0 else 0.0
    ratios, abundances = np.empty(features), np.empty(features)
    variances, scratch = np.empty(features), np.empty(features)
    for sample in range(samples):
        total, shared = totals[sample], 0
        for feature in range(features):
            count, other = counts[sample, feature], reference[feature]
            if count > 0 and other > 0 and total > 0:
                ratios[shared] = math.log2(count / total / shares[feature])
                abundances[shared] = math.log2(count / total) + logs[feature]
                variances[shared] = 1 / count - 1 / total + 1 / other - 1 / reference_total
                shared += 1
        weighted = weights = 0.0
        if shared:
            low, high = _trim(ratios, shared, _RATIO_TRIM, scratch)
            rare, common = _trim(abundances, shared, _ABUNDANCE_TRIM, scratch)
            for at in range(shared):
                ratio, abundance = ratios[at], abundances[at]
                kept = (low <= ratio) & (ratio <= high) & (rare <= abundance)
                kept &= (abundance <= common) & (variances[at] > 0)
                weight = 1 / variances[at] if kept else 0.0
                weighted += weight * ratio
                weights += weight
        factors[sample] = math.exp(math.log(2.0) * weighted / weights) if weights > 0 else 1.0
    return factors


@helper
def _trim(values: Floats, count: int, share: float, scratch: Floats) -> tuple[float, float]:
    """The limits of the values whose mid-ranks are left once `share` is cut from each end."""
    for at in range(count):
        scratch[at] = values[at]
    cut = int(count * share)
    low = _select(scratch, 0, count, cut)
    high = _select(scratch, cut, count, count - 1 - cut)
    # Twice the mid-rank, less one, counted from each end.
    from_below = from_above = 0
    for at in range(count):
        from_below += int(values[at] < low) + int(values[at] <= low)
        from_above += int(values[at] > high) + int(values[at] >= high)
    return (
        low if from_below > 2 * cut else np.nextafter(low, np.inf),
        high if from_above > 2 * cut else np.nextafter(high, -np.inf),
    )


@helper
def _select(values: Floats, start: int, stop: int, rank: int) -> float:
    """Quickselect without branches on the data. Leaves nothing smaller after position `rank`."""
    while True:
        first, middle, last = values[start], values[(start + stop) // 2], values[stop - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        split = _partition(values, start, stop, pivot)
        if rank < split:
            stop = split
            continue
        if split == start:
            split = _partition(values, start, stop, np.nextafter(pivot, np.inf))
            if rank < split:
                return float(pivot)
        start = split


@helper
def _partition(values: Floats, start: int, stop: int, pivot: float) -> int:
    split = np.uint64(start)
    for at in range(np.uint64(start), np.uint64(stop)):
        value = values[at]
        values[at] = values[split]
        values[split] = value
        split += np.uint64(value < pivot)
    return int(np.int64(split))
