"""Permutation tests of every feature: raw p, step-down maxT, pooled FDR and Golub's ranks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Bools, Floats, Ints, aligned
from panelforge.methods.kernels import markers as kernels
from panelforge.methods.kernels.inlined import class_sums
from panelforge.methods.markers.hypotheses import Hypotheses
from panelforge.methods.markers.layout import Accumulator, Members, Targets, Tiles
from panelforge.methods.streams import Stream

Counts = Mapping[str, NDArray[Any]]

RANKED_PERMUTATIONS = 1000
_POOLED_STATISTICS = 30_000_000
_FEWEST_POOLED = 200
_SPARE_EVENTS = 1 << 16
_ROOM = 8_000_000
_KEPT_BYTES = 64 << 20


@dataclass(frozen=True)
class Significance:
    """Arrays shaped like `Hypotheses.squares`."""

    p: Floats
    p_maxt: Floats
    fdr: Floats


@dataclass(frozen=True)
class RankTest:
    """Sides × ranks. A side is one class's markers, or for F all markers."""

    classes: Ints
    features: Ints
    observed: Floats
    levels: Floats
    """The scores that 1%, 5% and 50% of permutations reach at the same rank, stacked."""
    p: Floats


class Shuffles(Protocol):
    """What may be done to the outcome: `Labellings`, or `Orders`."""

    @property
    def total(self) -> int: ...

    def sampled(self, stream: Stream, units: range) -> Ints: ...

    def enumerated(self, units: range) -> Ints: ...


@dataclass(eq=False)
class _Block:
    """Some permutations, and what they carry from one part of the features to the next."""

    units: range
    reach: Floats
    members: Members | None = None
    starts: list[Ints] = field(default_factory=list)
    ends: list[Ints] = field(default_factory=list)


class PermutationTest:
    """Counts from `count` may be added up over any division of `range(self.units)`."""

    def __init__(
        self,
        contrasts: Hypotheses,
        shuffles: Shuffles,
        stream: Stream,
        permutations: int,
        ranks: int,
        room: int = _ROOM,
    ) -> None:
        """The kernels work on a copy of at most `room` values at a time."""
        self.contrasts = contrasts
        self.shuffles = shuffles
        self.stream = stream
        self.exact = shuffles.total <= permutations
        self.units = min(shuffles.total, permutations)
        self.squares = contrasts.squares()
        self.ranks = min(ranks, self.squares.shape[1])
        self.n_ranked = min(self.units, RANKED_PERMUTATIONS) if ranks else 0
        # Pooling gives a null statistic per hypothesis, so a share of the permutations is plenty.
        enough = max(_FEWEST_POOLED, _POOLED_STATISTICS // self.squares.size, self.units // 20)
        self.n_pooled = min(self.units, enough)
        self._order = np.argsort(np.abs(self.squares), axis=None, kind="stable")
        self._bars = _less_rounding(np.abs(self.squares).ravel()[self._order])
        self._part = max(room, _ROOM) // contrasts.shape[0] + class_sums.WIDE
        self._kept: tuple[Tiles, Targets] | None = None

    def _layouts(self) -> Iterator[tuple[Tiles, Targets, bool]]:
        """The features in parts, from the weakest, and whether each part is the last."""
        if self._kept:
            yield *self._kept, True
            return
        ranks = np.empty(self.squares.shape, dtype=np.int64)
        ranks.flat[self._order] = np.arange(ranks.size)
        ordered = np.argsort(ranks.min(axis=0), kind="stable")
        for start in range(0, len(ordered), self._part):
            features = ordered[start : start + self._part]
            tiles = self.contrasts.tiles(features)
            n_tiles, _, width = tiles.values.shape
            padded = np.full((len(ranks), n_tiles * width), -1)
            padded[:, : len(features)] = ranks[:, features]
            tiled = np.ascontiguousarray(padded.reshape(-1, n_tiles, width).transpose(1, 0, 2))
            bars = aligned(tiled.shape)
            bars[:] = self._bars[tiled]
            targets = Targets(bars, tiled, tiled.min(axis=1))
            if len(features) == len(ordered):
                self._kept = tiles, targets
            yield tiles, targets, start + self._part >= len(ordered)
            del tiles

    def count(self, units: range, progress: Callable[[float], None] = lambda share: None) -> Counts:
        """`raw` and `step_down` by rank, `pooled` by bin, and `best` for the ranked units."""
        size, (contrasts, features) = self.contrasts.block, self.squares.shape
        runs = (units[done : done + size] for done in range(0, len(units), size))
        blocks = [_Block(run, np.full(len(run), -1.0)) for run in runs]
        pooled = np.zeros(kernels.BINS, dtype=np.int64)
        raw, edges = np.zeros((2, len(self._bars) + 1), dtype=np.int64)
        ranked = range(units.start, min(units.stop, self.n_ranked))
        best = np.full((len(ranked), len(self.contrasts.sides), self.ranks), -np.inf)
        room = size * contrasts * class_sums.WIDE + _SPARE_EVENTS
        places, squares = np.empty((room, 2), dtype=np.int64), np.empty(room)
        done = 0
        for tiles, targets, last in self._layouts():
            hits, scratch = aligned(targets.bars.shape), kernels.scratch_for(tiles, size)
            for number, block in enumerate(blocks):
                progress(done / (features * len(units)))
                members = block.members or self.contrasts.members(self._labels(block.units))
                worth_keeping = not last and members.nbytes * number < _KEPT_BYTES
                block.members = members if worth_keeping else None
                n_pooled, own = self.n_pooled - block.units.start, best[number * size :][:size]
                totals = Accumulator(hits, pooled, n_pooled, own, block.reach, places, squares)
                tile = 0
                while tile < len(tiles.values):
                    tile, found = kernels.scan(tiles, members, targets, totals, scratch, tile)
                    offsets = places[:found, 0] * len(edges)
                    block.starts.append(offsets + places[:found, 1])
                    block.ends.append(offsets + np.searchsorted(self._bars, squares[:found]))
                if last:
                    _add_union(np.concatenate(block.starts), np.concatenate(block.ends), edges)
                    block.starts, block.ends = [], []
                done += tiles.n_features * len(block.units)
            raw[targets.ranks] = hits  # the padding's rank of −1 lands in the spare last place
            del tiles
        counts = {"raw": raw[:-1], "step_down": edges.cumsum()[:-1], "pooled": pooled}
        return counts | {"best": best}

    def release(self) -> None:
        """Free the copy of the matrix that `count` works on. Another call would make it again."""
        self._kept = None

    def _labels(self, units: range) -> Ints:
        if self.exact:
            return self.shuffles.enumerated(units)
        return self.shuffles.sampled(self.stream, units)

    def _share(self, counts: NDArray[Any], units: int, observed: Any = 1) -> Floats:
        """A sample of labellings counts the observed one too; a full enumeration holds it."""
        if self.exact and units == self.units:
            return np.asarray(counts / units)
        return np.asarray((counts + observed) / (units + 1))

    def significance(self, counts: Counts, reported: Bools | None = None) -> Significance:
        """Only the `reported` hypotheses, by default all, count as discoveries for the FDR."""
        step_down = np.maximum.accumulate(counts["step_down"][::-1])[::-1]
        order = self._order if reported is None else self._order[reported.ravel()[self._order]]
        at_least = len(order) - np.searchsorted(np.abs(self.squares).ravel()[order], self._bars)
        tails = _pooled_tails(counts["pooled"], self._bars)
        false_share = self._share(tails, self.n_pooled, at_least) / at_least
        return Significance(
            p=self._unsorted(self._share(counts["raw"], self.units)),
            p_maxt=self._unsorted(self._share(step_down, self.units)),
            fdr=self._unsorted(np.minimum.accumulate(np.minimum(false_share, 1.0))),
        )

    def expected_beyond(self, sizes: Floats, counts: Counts) -> Floats:
        """How many hypotheses reach each size of statistic under an average permutation."""
        squares = sizes if self.contrasts.joint else sizes**2
        return _pooled_tails(counts["pooled"], squares) / self.n_pooled

    def _unsorted(self, by_rank: Floats) -> Floats:
        rows = np.empty(self.squares.shape)
        rows.flat[self._order] = by_rank
        return rows

    def rank_test(self, best: Floats) -> RankTest:
        """Set the k-th best observed score against the k-th best of each permutation."""
        squares, classes = self.squares, self.contrasts.sides
        if len(classes) > len(squares):
            squares = np.vstack([squares, -squares])
        features = np.argsort(-squares, axis=1, kind="stable")[:, : self.ranks]
        observed = np.take_along_axis(squares, features, axis=1)
        reached = (best > _less_rounding(observed)).sum(axis=0)
        levels = np.quantile(best, [0.99, 0.95, 0.5], axis=0, method="higher")
        sides, unsquare = np.argsort(classes), self.contrasts.from_squares
        return RankTest(
            classes=classes[sides],
            features=features[sides],
            observed=unsquare(observed[sides]),
            levels=unsquare(levels[:, sides]),
            p=self._share(reached, len(best))[sides],
        )


def _less_rounding(squares: Floats) -> Floats:
    """Just below each squared statistic, so that a tie counts however it was rounded.

    A huge statistic is a ratio to a tiny difference, and has lost digits in proportion.
    """
    size = np.abs(squares)
    return np.asarray(squares - 1e-18 - 1e-10 * (size**0.5 + size) - 1e-13 * size**2)


def _pooled_tails(pooled: Ints, squares: Floats) -> Ints:
    """Null statistics in each square's bin or beyond, which errs on the side of too many."""
    bits = (np.maximum(squares, 0.0) + kernels.BIN_OFFSET).view(np.int64)
    return pooled[::-1].cumsum()[::-1][(bits >> kernels.BIN_SHIFT) - kernels.FIRST_BIN]


def _add_union(starts: Ints, ends: Ints, edges: Ints) -> None:
    """Mark where the union of half-open runs opens and closes; runs are offset by labelling.

    A null statistic counts against its own hypothesis and each stronger one that it reaches.
    """
    kept = np.flatnonzero(ends > starts)
    kept = kept[np.argsort(starts[kept])]
    starts, ends = starts[kept], np.maximum.accumulate(ends[kept])
    np.maximum(starts[1:], ends[:-1], out=starts[1:])
    np.add.at(edges, starts % len(edges), 1)
    np.add.at(edges, ends % len(edges), -1)
