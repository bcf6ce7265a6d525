"""A scheme's numbered splits, in rounds that are fitted and calibrated together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.outcomes.base import Samples
from panelforge.methods.resampling import splits
from panelforge.methods.streams import Stream

_INNER_FOLDS = 5
# With these many folds, the model that lacks folds i and j is an inner model of both.
_PAIRED_FOLDS = range(4, 7)
_LEAST_ROUND, _MOST_ROUND, _ROUND_ROWS = 5, 256, 80_000


@dataclass(frozen=True, eq=False)
class Round:
    numbers: range
    fits: Bools
    """Training masks: the splits' own, and then any inner ones."""
    streams: list[Stream]
    sources: Ints
    """Splits × samples: for a training sample, the fit whose score of it calibrates the split;
    −1 for none."""

    @property
    def trains(self) -> Bools:
        return self.fits[: len(self.numbers)]


@dataclass(frozen=True, eq=False)
class Splits:
    """The splits of one training size, numbered from `first`."""

    scheme: str
    samples: Samples
    stream: Stream
    candidates: int
    """How many predictions each held-out sample gets, which bounds a round's length."""
    folds: int = 1
    repeats: int = 1
    asked_size: int | None = None
    """mccv: the training size."""
    balanced: bool = False
    nested: bool = False
    """Calibrate on inner folds of each training set. Otherwise its samples' scores are borrowed
    from the round's other splits, which costs no fit."""
    first: int = 0

    def __len__(self) -> int:
        design = self.samples.design
        units = {"loo": design.n_groups, "mccv": self.repeats, "kfold": self.folds * self.repeats}
        return units.get(self.scheme) or int(design.batches.max()) + 1

    @cached_property
    def train_size(self) -> int:
        """The size asked for, or the largest where splits differ."""
        design = self.samples.design
        if self.asked_size:
            return self.asked_size
        if self.scheme == "kfold" and not design.grouped:
            return len(design) - len(design) // self.folds
        return max(int(self.trains(units).sum(axis=1).max()) for units in self.rounds)

    @cached_property
    def rounds(self) -> list[range]:
        design, total = self.samples.design, len(self)
        tested = (
            len(design) - self.asked_size if self.asked_size else len(design) / total * self.repeats
        )
        most = int(
            min(_ROUND_ROWS / (self.candidates * max(tested, 1)), 2e6 / len(design), _MOST_ROUND)
        )
        most = max(most // (3 if self.nested else 1), _LEAST_ROUND)
        if self.scheme == "loo":  # interleaved, in case the samples are sorted by their outcome
            count = -(-total // max(most, 100))
            return [range(start, total, count) for start in range(count)]
        if self.scheme not in ("kfold", "mccv"):
            return [range(total)]
        count = -(-self.repeats // max(most // self.folds, 1))
        edges = [self.repeats * at // count * self.folds for at in range(count + 1)]
        return list(map(range, edges, edges[1:]))

    def fits_in(self, units: range) -> int:
        """How many a round has."""
        inner = (self.folds - 1) / 2 if self._pairs_folds else _INNER_FOLDS
        return int(len(units) * (1 + self.nested * inner))

    @property
    def _pairs_folds(self) -> bool:
        return self.scheme == "kfold" and self.folds in _PAIRED_FOLDS

    def trains(self, units: range) -> Bools:
        design = self.samples.design
        if self.asked_size:
            stream = self.stream.child("mccv", self.asked_size)
            return splits.monte_carlo(
                design, self.asked_size, stream, units, balanced=self.balanced
            )
        if self.scheme == "kfold":
            repeats = range(units.start // self.folds, units.stop // self.folds)
            assigned = splits.kfold(design, self.folds, self.stream.child("kfold"), repeats)
            return np.vstack(list(assigned[:, None] != np.arange(self.folds)[:, None]))
        codes = design.groups if self.scheme == "loo" else design.batches
        return splits.leave_out(codes, design.groups, units)

    def round(self, units: range) -> Round:
        numbers = range(units.start + self.first, units.stop + self.first, units.step)
        trains, inner = self.trains(units), []
        streams = [self.stream.child("fit", number) for number in numbers]
        # The split that holds each sample out: in its own repeat, or else the round's first.
        step = self.folds if self.scheme == "kfold" else len(trains)
        tests = ~trains.reshape(-1, step, trains.shape[1])
        holders = np.where(
            tests.any(axis=1), tests.argmax(axis=1) + np.c_[: len(trains) : step], -1
        )
        sources = np.where(trains, holders.repeat(step, axis=0), -1)
        if self.nested and self._pairs_folds:
            pairs = np.full((len(trains), len(trains) + 1), -1)
            for start in range(0, len(trains), step):
                for a, b in start + np.column_stack(np.triu_indices(step, 1)):
                    pairs[a, b] = pairs[b, a] = len(streams)
                    inner.append(trains[a] & trains[b])
                    streams.append(streams[a].child("inner", int(b - start)))
            sources = np.take_along_axis(pairs, sources % len(pairs.T), axis=1)
        elif self.nested:
            for at, train in enumerate(trains):
                design = self.samples.design.take(np.flatnonzero(train))
                count = min(_INNER_FOLDS, design.n_groups)
                sources[at, train] = (
                    len(streams) + splits.kfold(design, count, streams[at], range(1))[0]
                )
                # With too few groups, some are left out twice, so that every split has as many.
                inner += [
                    train & (sources[at] != len(streams) + fold % count)
                    for fold in range(_INNER_FOLDS)
                ]
                streams += [streams[at].child("inner", fold) for fold in range(_INNER_FOLDS)]
        return Round(numbers, np.vstack([trains, *inner]), streams, sources)

    def shuffled(self, permutation: int) -> "Splits":
        """The same scheme, stratified anew by shuffled outcomes."""
        stream = self.stream.child("shuffled", permutation)
        return replace(self, samples=self.samples.shuffled(stream), stream=stream)
