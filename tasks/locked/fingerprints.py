"""Recognise the samples that a model was trained on. This is of each patient, so it is kept in a
file beside the model, which can then be published."""

import hashlib
from collections.abc import Sequence

import numpy as np

from panelforge.methods.arrays import Bools, Floats
from panelforge.tasks.locked.file import Fingerprints
from panelforge.tasks.locked.landmarks import TELLING_VALUES, cuts

# A sketch is trusted within a quarter of the distance to the nearest other training sample.
_LEAST_SKETCH_DISTANCE = 24
_MOST_NEIGHBOURS = 2000


def fingerprint(samples: Sequence[str], landmarks: Floats) -> Fingerprints:
    """Hashes of each sample, and its sketch: for each landmark, is it above the median?"""
    bits = landmarks > cuts(landmarks)
    nearest, others = np.empty(len(bits)), bits[:: -(-len(bits) // _MOST_NEIGHBOURS)]
    for start in range(0, len(bits), 500):
        distances = _distances(bits[start : start + 500], others)
        distances[distances == 0] = len(bits.T) if len(bits) > 1 else 0
        nearest[start : start + 500] = distances.min(axis=1)
    return Fingerprints(
        hashes=[],
        landmark_hashes=own_hashes(samples, landmarks),
        sketches=[row.tobytes().hex() for row in np.packbits(bits, axis=1)],
        radii=[int(far // 4) if far >= _LEAST_SKETCH_DISTANCE else -1 for far in nearest],
    )


def match_hashes(samples: Sequence[str], values: Floats, known: Sequence[str]) -> Bools:
    return np.isin(_hashes(samples, values), known)


def match_sketches(bits: Bools, present: Bools, known: Fingerprints) -> Bools:
    """Finds a training sample that was renamed, rounded or saved again."""
    packed = np.array([list(bytes.fromhex(sketch)) for sketch in known.sketches], dtype=np.uint8)
    sketches = np.unpackbits(packed, axis=1, count=len(present))[:, present] > 0
    radii = np.array(known.radii) * present.mean()
    blocks = (bits[start : start + 500, present] for start in range(0, len(bits), 500))
    return np.concatenate([(_distances(block, sketches) <= radii).any(axis=1) for block in blocks])


def _distances(first: Bools, second: Bools) -> Floats:
    return np.asarray((first.shape[1] - (2.0 * first - 1) @ (2.0 * second - 1).T) / 2)


def own_hashes(samples: Sequence[str], values: Floats) -> list[str]:
    """Of the samples that can be told: one with only common values, such as the floor, cannot."""
    telling = _telling(values)
    for column in values.T if not telling.all() else ():
        _, at, counts = np.unique(column, return_inverse=True, return_counts=True)
        telling |= counts[at] == 1
    return sorted(np.array(_hashes(samples, values))[telling].tolist())


def _hashes(samples: Sequence[str], values: Floats) -> list[str]:
    """Of the values alone where they are telling; otherwise of the id as well."""
    rows = zip(samples, values, _telling(values), strict=True)
    texts = (
        (b"" if telling else name.encode()) + (row + 0.0).astype("<f4").tobytes()
        for name, row, telling in rows
    )
    return [hashlib.sha256(text).hexdigest()[:16] for text in texts]


def _telling(values: Floats) -> Bools:
    blocks = (np.sort(block, axis=1) for block in np.array_split(values, 16))
    changes = np.concatenate([np.count_nonzero(np.diff(x), axis=1) for x in blocks])
    return np.asarray(changes + 1 >= TELLING_VALUES)
