"""What a locked model remembers of its training cohort, short of its data.

That is enough to tell a cohort on another scale, and a sample that the model was trained on.
A few hundred landmark features serve both; a file without them is judged on the panel alone.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from panelforge.core.shards import Document
from panelforge.methods.arrays import Bools, Floats, Ints

LANDMARKS = 256
_LEAST_SHARE_PRESENT = 0.8
# Fewer distinct values than this could be another patient's by chance, or have any spread.
_TELLING_VALUES = 8
_SPREAD_FACTOR = 3.0
# A sketch is trusted within a quarter of the distance to the nearest other training sample.
_LEAST_SKETCH_DISTANCE = 24


def choose_landmarks(values: Floats) -> Ints:
    """Evenly spaced columns, among those with no gaps whose median parts the samples."""
    columns = np.arange(0, values.shape[1], max(1, values.shape[1] // (4 * LANDMARKS)))
    block = values[:, columns]
    columns = columns[(block > np.median(block, axis=0)).mean(axis=0) >= 0.25]
    spaced = np.linspace(0, len(columns) - 1, min(LANDMARKS, len(columns)))
    return np.asarray(columns[spaced.astype(np.int64)])


def cuts(values: Floats) -> Floats:
    """Halfway from each landmark's median to its next value, where rounding moves none across."""
    medians = np.quantile(values, 0.5, axis=0, method="lower")
    above = values.min(axis=0, where=values > medians, initial=np.inf)
    return np.asarray(np.where(np.isfinite(above), (medians + above) / 2, medians))


def describe_scale(values: Floats) -> Document:
    """The range of the training samples' means and SDs across some features."""
    levels, spreads = values.mean(axis=1), _row_deviations(values)
    slack = max(np.median(_row_deviations(values.T)), np.median(spreads) / 2)
    if values.shape[1] < _TELLING_VALUES:
        slack = max(1.5 * slack, np.ptp(levels) / 2)
    return {
        "level": [float(levels.min()), float(levels.max())],
        "spread": [float(spreads.min()), float(spreads.max())],
        "slack": float(slack),
    }


def off_scale(values: Floats, scale: Document) -> Bools:
    """Samples whose level or spread across those features is plainly not the training cohort's."""
    (low, high), (narrow, wide), slack = scale["level"], scale["spread"], scale["slack"]
    levels, spreads = values.mean(axis=1), _row_deviations(values)
    off: Bools = (levels < low - slack) | (levels > high + slack)
    if values.shape[1] >= _TELLING_VALUES:
        off |= (spreads < narrow / _SPREAD_FACTOR) | (spreads > wide * _SPREAD_FACTOR)
    if len(values) >= _TELLING_VALUES and high > low and (values == values[0]).all():
        off[:] = True  # the floor or the ceiling has flattened the whole cohort
    return off


def enough_present(present: Bools) -> bool:
    return len(present) >= _TELLING_VALUES and bool(present.mean() >= _LEAST_SHARE_PRESENT)


def fingerprint(samples: Sequence[str], panel: Floats, landmarks: Floats) -> Document:
    """Hashes of each sample, and its sketch: for each landmark, is it above the median?"""
    bits = landmarks > cuts(landmarks)
    nearest = np.empty(len(bits))
    for start in range(0, len(bits), 500):
        distances = _distances(bits[start : start + 500], bits)
        distances[distances == 0] = len(bits.T) if len(bits) > 1 else 0
        nearest[start : start + 500] = distances.min(axis=1)
    return {
        "hashes": _own_hashes(samples, panel),
        "landmark_hashes": _own_hashes(samples, landmarks),
        "sketches": [row.tobytes().hex() for row in np.packbits(bits, axis=1)],
        "radii": [int(far // 4) if far >= _LEAST_SKETCH_DISTANCE else -1 for far in nearest],
    }


def match_hashes(samples: Sequence[str], values: Floats, known: Sequence[str]) -> Bools:
    return np.isin(_hashes(samples, values), known)


def match_sketches(bits: Bools, present: Bools, known: Document) -> Bools:
    """Finds a training sample that was renamed, rounded or saved again."""
    packed = np.array([list(bytes.fromhex(sketch)) for sketch in known["sketches"]], dtype=np.uint8)
    sketches = np.unpackbits(packed, axis=1, count=len(present))[:, present] > 0
    radii = np.array(known["radii"]) * present.mean()
    blocks = (bits[start : start + 500, present] for start in range(0, len(bits), 500))
    return np.concatenate([(_distances(block, sketches) <= radii).any(axis=1) for block in blocks])


def _row_deviations(values: Floats) -> Floats:
    """In parts, because `std` copies its input and a panel may be the whole matrix."""
    return np.concatenate([part.std(axis=1) for part in np.array_split(values, 16)])


def _distances(first: Bools, second: Bools) -> Floats:
    return np.asarray((first.shape[1] - (2.0 * first - 1) @ (2.0 * second - 1).T) / 2)


def _own_hashes(samples: Sequence[str], values: Floats) -> list[str]:
    """Of the samples that can be told: one with only common values, such as the floor, cannot."""
    telling = np.array([len(np.unique(row)) >= _TELLING_VALUES for row in values])
    for column in values.T if not telling.all() else ():
        _, at, counts = np.unique(column, return_inverse=True, return_counts=True)
        telling |= counts[at] == 1
    return sorted(np.array(_hashes(samples, values))[telling].tolist())


def _hashes(samples: Sequence[str], values: Floats) -> list[str]:
    return [_hash(sample, row) for sample, row in zip(samples, values, strict=True)]


def _hash(sample: str, values: Floats) -> str:
    """Of the values alone where they are telling; otherwise of the id as well."""
    name = "" if len(np.unique(values)) >= _TELLING_VALUES else sample
    rounded = (values + 0.0).astype("<f4")
    return hashlib.sha256(name.encode() + rounded.tobytes()).hexdigest()[:16]
