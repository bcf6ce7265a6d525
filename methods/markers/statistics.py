"""Two-sample and many-sample statistics for every feature, on the values that are there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.kernels.inlined import class_sums
from panelforge.methods.markers.hypotheses import Hypotheses
from panelforge.methods.markers.layout import Members, Tiles, tiled
from panelforge.methods.resampling.design import Design

Statistic: TypeAlias = Literal["t", "welch", "s2n", "f", "wilcoxon", "paired"]

_KINDS = {
    "t": class_sums.T,
    "welch": class_sums.WELCH,
    "s2n": class_sums.S2N,
    "f": class_sums.F,
    "wilcoxon": class_sums.WILCOXON,
    "paired": class_sums.PAIRED,
}


def fewest_values(statistic: Statistic) -> int:
    """How many values a statistic needs on each side of a contrast."""
    return 2 if statistic in ("welch", "s2n", "paired") else 1


@dataclass(frozen=True, eq=False)
class Contrasts(Hypotheses):
    """A statistic and what it compares. For "paired", the values come from `pair_up`."""

    values: Floats
    """Samples × features; NaN is missing."""
    labels: Ints
    n_classes: int
    statistic: Statistic
    sd_floor: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.labels), self.values.shape[1]

    @property
    def joint(self) -> bool:
        return self.statistic == "f"

    @cached_property
    def summed(self) -> Ints:
        """All the classes, or the smaller of two."""
        if self.n_classes > 2 or self.joint:
            return np.arange(self.n_classes)
        return np.array([np.bincount(self.labels, minlength=2).argmin()])

    @cached_property
    def _gaps(self) -> bool:
        return bool(np.isnan(self.values.sum()))

    def tiles(self, features: Ints) -> Tiles:
        kind, gaps = _KINDS[self.statistic], self._gaps
        sums_only = len(self.summed) > 1 and not gaps and kind <= class_sums.F
        width = class_sums.WIDE if sums_only else class_sums.NARROW
        values, constants = tiled(features, len(self.values), width, self._prepare)
        return Tiles(
            values, constants, self.summed, np.empty(0), len(features), kind, gaps, self.sd_floor
        )

    def _prepare(self, features: Ints) -> tuple[Floats, Floats]:
        block = np.take(self.values, features, axis=1)
        if self.statistic == "wilcoxon":
            from scipy.stats import rankdata

            gaps = np.isnan(block)  # ranked last, since omitting them takes a loop in Python
            block = np.where(gaps, np.nan, rankdata(np.where(gaps, np.inf, block), axis=0))
        return block, np.array(_normalize(block, self.statistic != "wilcoxon"))

    def members(self, labellings: Ints) -> Members:
        return Members.of_classes(labellings, self.n_classes, self.summed)

    def observed(self) -> Members:
        return self.members(self.labels[None])


def paired_design(design: Design) -> tuple[Design, Ints]:
    """Two rows, one per class, for each group that holds both; and each sample's row, or −1."""
    complete = design.classes_by(design.groups).all(axis=1)
    pair = np.where(complete, complete.cumsum() - 1, -1)[design.groups]
    rows = np.where(pair < 0, -1, 2 * pair + design.labels)
    batches: list[set[int]] = [set() for _ in range(2 * complete.sum())]
    for row, batch in zip(rows[rows >= 0], design.batches[rows >= 0], strict=True):
        batches[row].add(batch)
    places = np.arange(len(batches))
    return Design.of(places % 2, places // 2, [tuple(sorted(each)) for each in batches]), rows


def pair_up(values: Floats, rows: Ints) -> Floats:
    """Average each side's replicates; a pair that lacks a value on one side loses the other."""
    sums = np.zeros((rows.max() + 1, values.shape[1]))
    counts = np.zeros(sums.shape, dtype=np.int32)
    for sample in np.flatnonzero(rows >= 0):
        known = ~np.isnan(values[sample])
        sums[rows[sample]] += np.where(known, values[sample], 0.0)
        counts[rows[sample]] += known
    complete = np.repeat((counts[::2] > 0) & (counts[1::2] > 0), 2, axis=0)
    sums /= np.maximum(counts, 1)
    sums[~complete] = np.nan
    return sums


def centre_pairs(pairs: Floats) -> Floats:
    """Minus and plus half of each pair's difference: what the paired statistic is taken on."""
    halves = (pairs[1::2] - pairs[::2]) / 2
    halves[np.abs(halves) <= 1e-14 * np.abs(pairs[::2])] = 0.0
    return np.stack([-halves, halves], axis=1).reshape(pairs.shape)


def _normalize(block: Floats, scale: bool) -> tuple[Floats, Floats]:
    """Centre columns in place, with a sum of squares of 1 or 0; return their sizes and means."""
    missing = np.isnan(block)
    gaps = missing.any()
    sizes = len(block) - missing.sum(axis=0, dtype=np.float64)
    centres = np.zeros(block.shape[1])
    for _ in range(2):  # the second pass takes off what rounding left of a large mean
        if gaps:
            block[missing] = 0.0
        mean = block.sum(axis=0) / np.maximum(sizes, 1)
        block -= mean
        centres += mean
    if gaps:
        block[missing] = 0.0
    if scale:
        norms = np.sqrt(np.einsum("ij,ij->j", block, block))
        norms[norms <= 1e-12 * np.abs(centres) * np.sqrt(sizes)] = np.inf
        block /= norms
        centres /= norms
    if gaps:
        block[missing] = np.nan
    return sizes, centres
