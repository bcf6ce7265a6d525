"""Samples that deserve a second look before any analysis. None of these checks reads a label."""

import numpy as np

from panelforge.formats.matrix import Values
from panelforge.formats.readers.genepattern import PRESENT_CALLS
from panelforge.formats.study import Study
from panelforge.formats.study.cohorts import identical_samples
from panelforge.formats.tables.numbers import looks_numeric

_FEATURES_TO_COMPARE = 2000
MOST_SAMPLES_TO_PAIR = 10_000
_NEAR_COPY = 0.98
_OUTLYING_DEVIATIONS = 5.0


def scan_faults(study: Study) -> list[str]:
    """Ramaswamy's two checks on a scan, and samples that are mostly missing."""
    means = np.array([np.nanmean(sample) for sample in study.values])
    spread = means.std(ddof=1) if len(means) > 2 else 0.0
    faults = []
    if spread > 1e-9 * np.abs(means).max():
        scores = (means - means.mean()) / spread
        faults += [
            f"{study.samples[row]}: mean intensity {means[row]:.4g} is {abs(scores[row]):.1f} SD "
            f"{'above' if scores[row] > 0 else 'below'} the samples' mean, {means.mean():.4g}"
            for row in np.flatnonzero(np.abs(scores) > 2).tolist()
        ]
    for sample, share in zip(
        study.samples, study.sample_columns.get(PRESENT_CALLS, ()), strict=False
    ):
        if looks_numeric(share) and float(share) < 10:
            faults.append(f"{sample}: only {share}% of its calls are present")
    gaps = np.isnan(study.values).mean(axis=1)
    return faults + [
        f"{study.samples[row]}: {gaps[row]:.0%} of its values are missing"
        for row in np.flatnonzero(gaps > 0.5).tolist()
    ]


def _profiles(study: Study, *, logged: bool) -> Values:
    values = study.values[:, :: max(1, len(study.features) // _FEATURES_TO_COMPARE)]
    values = values[:, ~np.isnan(values).all(axis=0)]
    values = np.log2(np.maximum(values, 1.0)) if logged else values
    return np.where(np.isnan(values), np.nanmean(values, axis=0), values)


def _unit_rows(values: Values) -> Values:
    centred = values - values.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(centred / np.where(lengths > 0, lengths, 1.0))


def outliers(study: Study, *, logged: bool) -> list[str]:
    """Samples far less like the median profile than the others are."""
    values = _profiles(study, logged=logged)
    if len(values) < 6 or values.shape[1] < 20:
        return []
    likeness = _unit_rows(values) @ _unit_rows(np.median(values, axis=0)[None])[0]
    typical = np.median(likeness)
    deviation = max(1.4826 * np.median(np.abs(likeness - typical)), 0.01)
    return [
        f"{study.samples[row]}: correlation {likeness[row]:.2f} with the median sample, "
        f"where {typical:.2f} is typical"
        for row in np.flatnonzero(likeness < typical - _OUTLYING_DEVIATIONS * deviation).tolist()
    ]


def duplicates(study: Study, *, logged: bool) -> list[str]:
    """Copies, and pairs that depart from the average sample in nearly the same way."""
    names, copies = study.samples, identical_samples(study.values)
    found = [" = ".join(names[row] for row in rows) + ": identical values" for rows in copies]
    values = _profiles(study, logged=logged)
    if not 6 <= len(values) <= MOST_SAMPLES_TO_PAIR or values.shape[1] < 20:
        return found
    values -= values.mean(axis=1, keepdims=True)
    values -= values.mean(axis=0)
    spread = values.std(axis=0)
    units = _unit_rows(values / np.where(spread > 0, spread, 1.0))
    later_copies = {row for rows in copies for row in rows[1:]}
    for start in range(1, len(units), 500):
        likeness = np.tril(units[start : start + 500] @ units.T, start - 1)
        for row, nearest in enumerate(likeness.argmax(axis=1), start):
            if (best := likeness[row - start, nearest]) > _NEAR_COPY and row not in later_copies:
                found.append(
                    f"{names[nearest]} and {names[row]}: nearly identical (r = {best:.3f})"
                )
    return found
