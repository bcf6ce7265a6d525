"""Shrunken centroids as pamr defines them, and the cross-validation of their threshold."""

from dataclasses import dataclass

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.kernels import moments
from panelforge.methods.kernels.inlined.simd import LANES, load, pointer, splat, store
from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.splits import kfold
from panelforge.methods.streams import Stream

THRESHOLDS = 30


@dataclass(frozen=True, eq=False)
class Centroids:
    origin: Floats
    spread: Floats
    """Each feature's pooled SD plus s₀, the median of them all."""
    errors: Floats
    """mₖ = √(1/nₖ − 1/n)."""
    contrasts: Floats
    """Classes × features: a class mean less the origin, over spread × mₖ."""

    @classmethod
    def of(cls, x: Floats, design: Design) -> "Centroids":
        """Every class must be present."""
        sizes = design.class_sizes
        means, scatters = moments.moments_of(x, design.labels, design.n_classes)
        return cls.from_moments(means, scatters, sizes, np.sqrt(1 / sizes - 1 / len(design)))

    @classmethod
    def from_moments(
        cls, means: Floats, scatters: Floats, sizes: Ints, errors: Floats
    ) -> "Centroids":
        """Overwrites `means`."""
        count = sizes.sum()
        spread = np.sqrt(scatters.sum(axis=0) / max(count - np.count_nonzero(sizes), 1))
        middle = len(spread) // 2
        parted = np.partition(spread, middle)
        spread += (parted[middle] + parted[: middle + len(spread) % 2].max()) / 2
        spread[spread == 0] = 1.0
        origin = sizes / count @ means
        means -= origin
        means *= 1 / spread
        means *= ((sizes > 0) / errors)[:, None]
        return cls(origin, spread, errors, means)

    @property
    def thresholds(self) -> Floats:
        return np.linspace(0, np.abs(self.contrasts).max(), THRESHOLDS)

    def shrunken(self, threshold: float) -> Floats:
        """Classes × features: each centroid's offset from the origin, in units of spread."""
        kept = self.contrasts - np.clip(self.contrasts, -threshold, threshold)
        return np.asarray(kept * self.errors[:, None])


def choose_threshold(
    x: Floats, design: Design, centroids: Centroids, folds: int, repeats: int, stream: Stream
) -> float:
    """The largest of the thresholds with the fewest errors in repeated cross-validation."""
    if design.n_groups < 2:
        return 0.0
    assigned = kfold(design, min(folds, design.n_groups), stream, range(repeats))
    errors = count_errors(x, design, centroids, assigned)
    return float(centroids.thresholds[np.flatnonzero(errors == errors.min())[-1]])


def count_errors(x: Floats, design: Design, whole: Centroids, assigned: Ints) -> Ints:
    """Held-out errors at each threshold, over rows of fold numbers.

    As in pamr, the folds keep the thresholds, priors and mₖ of the `whole` training set.
    """
    x, step = moments.frozen(x), float(whole.thresholds[1]) or 1.0
    log_priors = np.log(design.class_sizes / len(design))
    errors = np.zeros(THRESHOLDS, dtype=np.int64)
    for folds in assigned:
        trains = folds != np.arange(folds.max() + 1)[:, None]
        splits = moments.arrange(design.labels, trains, design.n_classes)
        for order, bounds in zip(*splits, strict=True):
            (means,), (scatters,) = moments.class_moments(x, order[None], bounds[None])
            sizes, held_out = np.diff(bounds), order[bounds[-1] :]
            fold = Centroids.from_moments(means, scatters, sizes, whole.errors)
            scores = _score_path(
                x, held_out, fold.origin, fold.spread, fold.contrasts, fold.errors, step
            )
            scores += np.where(sizes > 0, log_priors, -np.inf)
            errors += (scores.argmax(axis=2) != design.labels[held_out]).sum(axis=1)
    return errors


@kernel
def _score_path(
    x: Floats,
    rows: Ints,
    origin: Floats,
    spread: Floats,
    contrasts: Floats,
    errors: Floats,
    step: float,
) -> Floats:
    """Thresholds × rows × classes of scores, in one pass over the contrasts.

    A contrast d adds z·(d ∓ t) to a score at every threshold t below |d|. So z·d and ±z are
    summed by the last threshold that d survives, and those sums are then run down from the top.
    """
    classes, features = contrasts.shape
    width = (len(rows) + LANES - 1) // LANES * LANES
    # A bin holds Σ z·d and Σ ±z for each row, then its count, Σ |d| and Σ d².
    stride = 2 * width + LANES
    bins, z = np.zeros(classes * THRESHOLDS * stride), np.zeros(width)
    per_step, cell, lane = 1 / step, pointer(bins, 0), pointer(z, 0)
    for j in range(features):
        gain = 1 / spread[j]
        for i in range(len(rows)):
            z[i] = (x[np.uint64(rows[i]), j] - origin[j]) * gain
        for code in range(classes):
            d = contrasts[code, j]
            size = abs(d)
            at = (code * THRESHOLDS + min(int(size * per_step), THRESHOLDS - 1)) * stride
            contrast, sign = splat(d), splat(np.copysign(1.0, d))
            for i in range(0, width, LANES):
                lanes = load(lane, i)
                store(cell, at + i, load(cell, at + i) + lanes * contrast)
                store(cell, at + width + i, load(cell, at + width + i) + lanes * sign)
            bins[np.uint64(at + 2 * width)] += 1.0
            bins[np.uint64(at + 2 * width + 1)] += size
            bins[np.uint64(at + 2 * width + 2)] += size * size
    scores = np.empty((THRESHOLDS, len(rows), classes))
    for code in range(classes):
        total, m = np.zeros(stride), errors[code]
        for level in range(THRESHOLDS - 1, -1, -1):
            for i in range(stride):
                total[i] += bins[(code * THRESHOLDS + level) * stride + i]
            t = level * step
            length = total[2 * width + 2] - 2 * t * total[2 * width + 1] + t * t * total[2 * width]
            for i in range(len(rows)):
                scores[level, i, code] = m * (total[i] - t * total[width + i] - m * length / 2)
    return scores
