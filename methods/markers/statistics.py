"""Two-sample and many-sample statistics for every feature, on the values that are there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from panelforge.methods.arrays import Floats, Ints, aligned
from panelforge.methods.kernels import markers as kernels
from panelforge.methods.markers.layout import Members, Tiles
from panelforge.methods.resampling.design import Design

Statistic: TypeAlias = Literal["t", "welch", "s2n", "f", "wilcoxon", "paired"]

_KINDS = {
    "t": kernels.T,
    "welch": kernels.WELCH,
    "s2n": kernels.S2N,
    "f": kernels.F,
    "wilcoxon": kernels.WILCOXON,
    "paired": kernels.PAIRED,
}
_CELLS_AT_ONCE = 1 << 17


def fewest_values(statistic: Statistic) -> int:
    """How many values a statistic needs on each side of a contrast."""
    return 2 if statistic in ("welch", "s2n", "paired") else 1


@dataclass(frozen=True, eq=False)
class Contrasts:
    """A statistic and what it compares. For "paired", the values come from `pair_up`."""

    values: Floats
    """Samples × features; NaN is missing."""
    labels: Ints
    n_classes: int
    statistic: Statistic
    sd_floor: bool = False

    @property
    def single(self) -> bool:
        """There is one contrast: F, or class 1 against class 0."""
        return self.n_classes == 2 or self.statistic == "f"

    @cached_property
    def summed(self) -> Ints:
        """The classes that the kernels add up: all of them, or the smaller of two."""
        if self.n_classes > 2 or self.statistic == "f":
            return np.arange(self.n_classes)
        return np.array([np.bincount(self.labels, minlength=2).argmin()])

    @cached_property
    def _gaps(self) -> bool:
        return bool(np.isnan(self.values.sum()))

    def tiles(self, features: Ints) -> Tiles:
        """These features, in this order, as the kernels take them."""
        kind, gaps = _KINDS[self.statistic], self._gaps
        crowded = len(self.summed) > 1 and (gaps or kind > kernels.F)
        width = kernels.NARROW if crowded else kernels.WIDE
        n_samples, n_tiles = len(self.values), -(-len(features) // width)
        values = aligned((n_tiles, n_samples, width))
        sizes, centres = aligned((2, n_tiles, width))
        stride = max(1, _CELLS_AT_ONCE // (n_samples * width))
        for start in range(0, n_tiles, stride):
            part = slice(start, start + stride)
            columns = features[start * width : (start + stride) * width]
            block = np.zeros((n_samples, sizes[part].size))
            block[:, : len(columns)] = np.take(self.values, columns, axis=1)
            if self.statistic == "wilcoxon":
                block = _ranks(block)
            found = _normalize(block, self.statistic != "wilcoxon")
            sizes[part], centres[part] = (each.reshape(-1, width) for each in found)
            values[part] = block.reshape(n_samples, -1, width).transpose(1, 0, 2)
        return Tiles(values, sizes, centres, self.summed, len(features), kind, gaps, self.sd_floor)

    def members(self, labellings: Ints) -> Members:
        """Rows of labels as the kernels take them."""
        count, samples = labellings.shape
        rows, masks = np.empty((0, 0), dtype=np.int32), np.empty((0, 0), dtype=np.uint32)
        sizes = np.zeros((count, self.n_classes + 1), dtype=np.int64)
        if len(self.summed) == 1:
            inside = np.zeros((count, -(-samples // kernels.SLAB) * kernels.SLAB), dtype=bool)
            np.equal(labellings, self.summed[0], out=inside[:, :samples])
            masks = np.packbits(inside, axis=1, bitorder="little").view("<u4").T.copy()
            sizes[:, self.summed[0] + 1] = np.bitwise_count(masks).sum(axis=0)
        else:
            cells = labellings + np.arange(count)[:, None] * (self.n_classes + 1) + 1
            sizes[:] = np.bincount(cells.ravel(), minlength=sizes.size).reshape(sizes.shape)
            narrow = labellings.astype(np.min_scalar_type(self.n_classes))  # sorted by radix
            rows = np.argsort(narrow, axis=1, kind="stable").astype(np.int32)
        return Members(sizes.cumsum(axis=1), rows, masks)

    def squares(self) -> Floats:
        """Summed classes (one row for F) × features: statistic², signed; 0 where undefined."""
        n_samples, n_features = self.values.shape
        squares = np.empty((1 if self.single else self.n_classes, n_features))
        observed, stride = self.members(self.labels[None]), _CELLS_AT_ONCE // n_samples + 256
        for start in range(0, n_features, stride):
            tiles = self.tiles(np.arange(start, min(start + stride, n_features)))
            out = np.empty((len(tiles.values), len(squares), tiles.values.shape[2]))
            kernels.score(tiles, observed, kernels.scratch_for(tiles, 1), out)
            rows = out.transpose(1, 0, 2).reshape(len(squares), -1)
            squares[:, start : start + stride] = rows[:, : tiles.n_features]
        return squares

    def from_squares(self, squares: Floats) -> Floats:
        return squares if self.statistic == "f" else np.copysign(np.abs(squares) ** 0.5, squares)

    def scores(self, squares: Floats) -> Floats:
        """The statistics that `squares` stand for, in the shape that `marker_scores` gives."""
        flipped = self.n_classes == 2 and self.statistic != "f" and self.summed[0] == 0
        return self.from_squares(-squares if flipped else squares) + 0.0


def marker_scores(
    values: Floats, labels: Ints, n_classes: int, statistic: Statistic, sd_floor: bool = False
) -> Floats:
    """Contrasts × features: one row for F or for class 1 against 0, else a row per class.

    A feature that is constant or has too few values scores 0.
    """
    contrasts = Contrasts(values, labels, n_classes, statistic, sd_floor)
    return contrasts.scores(contrasts.squares())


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


def _ranks(block: Floats) -> Floats:
    """Each column's ranks from 0, with ties sharing their mean rank and NaN left as it is."""
    columns = np.ascontiguousarray(block.T)
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    starts_run = np.ones(ordered.shape, dtype=bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=ordered.size)
    shared = np.repeat(starts % len(block) + (lengths - 1) / 2, lengths).reshape(ordered.shape)
    np.put_along_axis(columns, order, np.where(np.isnan(ordered), np.nan, shared), axis=1)
    return np.ascontiguousarray(columns.T)
