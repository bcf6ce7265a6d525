"""The labellings that a design makes exchangeable: sampled, counted or enumerated.

A group of one class moves whole, and swaps its label with groups that lie in the same batches,
whatever their size. A group that holds several classes, such as a tumour and its normal, is
shuffled within itself. No label leaves its batch.
"""

from dataclasses import dataclass
from functools import cached_property
from math import factorial, gcd, prod

import numpy as np

from panelforge.methods.arrays import Ints
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream

_GOLDEN_SECTION = 0.6180339887498949


@dataclass(frozen=True, eq=False)
class Labellings:
    """Samples fill slots that carry one label each; labels move among the slots of a stratum."""

    slot_of_sample: Ints
    counts: Ints
    """Strata × classes: how many slots carry each label. Slots are numbered stratum by stratum."""

    @classmethod
    def of(cls, design: Design) -> "Labellings":
        mixed = (design.classes_by(design.groups) > 0).sum(axis=1) > 1
        places = list(zip(design.groups.tolist(), design.batches.tolist(), strict=True))
        batches_of: dict[int, set[int]] = {}
        for group, batch in places:
            batches_of.setdefault(group, set()).add(batch)
        keys = [
            ((group, batch), sample) if mixed[group] else ((-1, *sorted(batches_of[group])), group)
            for sample, (group, batch) in enumerate(places)
        ]
        slots = {key: slot for slot, key in enumerate(sorted(set(keys)))}
        strata = {name: row for row, name in enumerate(dict.fromkeys(key[0] for key in slots))}
        counts = np.zeros((len(strata), design.n_classes), dtype=np.int64)
        for (stratum, _), label in dict(zip(keys, design.labels, strict=True)).items():
            counts[strata[stratum], label] += 1
        return cls(np.array([slots[key] for key in keys], dtype=np.int64), counts)

    @cached_property
    def _ways(self) -> list[int]:
        """The number of distinct labellings of each stratum."""
        return [factorial(sum(row)) // prod(map(factorial, row)) for row in self.counts.tolist()]

    @cached_property
    def total(self) -> int:
        """How many distinct labellings there are, the observed one among them."""
        return prod(self._ways)

    def sampled(self, stream: Stream, units: range) -> Ints:
        """Units × samples: a uniformly random labelling that depends on its unit's number alone."""
        n_strata, n_classes = self.counts.shape
        cells = np.repeat(np.arange(self.counts.size, dtype=np.uint64), self.counts.ravel())
        strata, labels = np.divmod(cells, np.uint64(n_classes))
        # Sorting words of (stratum, random bits, label) is several times faster than an argsort.
        high, low = n_strata.bit_length(), n_classes.bit_length()
        words = stream.draws(units, len(cells)) >> (high + low) << low
        words |= strata << (64 - high) | labels
        words.sort(axis=1)
        words &= (1 << low) - 1
        return np.take(words.view(np.int64), self.slot_of_sample, axis=1)

    def enumerated(self, units: range) -> Ints:
        """Units × samples. `range(total)` gives every labelling once; `total` must be below 2³¹.

        The order is scattered, so that any run of units is an even sample of the whole.
        """
        stride = int(self.total * _GOLDEN_SECTION)
        while gcd(stride, self.total) != 1:
            stride += 1
        numbers = np.array(units, dtype=np.int64) * stride % self.total
        columns = []
        for counts, ways in zip(self.counts, self._ways, strict=True):
            numbers, number = np.divmod(numbers, ways)
            columns.append(_arrangements(counts, ways, number))
        return np.take(np.hstack(columns), self.slot_of_sample, axis=1)


def permuted_labels(design: Design, stream: Stream, units: range) -> Ints:
    """A row of shuffled labels per unit. Class sizes vary where groups differ in size."""
    return Labellings.of(design).sampled(stream, units)


def _arrangements(counts: Ints, ways: int, numbers: Ints) -> Ints:
    """The arrangements of a multiset that stand at these places in lexicographic order."""
    size, rows = int(counts.sum()), np.arange(len(numbers))
    left = np.tile(counts, (len(numbers), 1))
    remaining = np.full(len(numbers), ways)
    labels = np.empty((len(numbers), size), dtype=np.int64)
    for position in range(size):
        starting_with = remaining[:, None] * left // (size - position)
        ends = starting_with.cumsum(axis=1)
        label = (numbers[:, None] >= ends).sum(axis=1)
        remaining = starting_with[rows, label]
        numbers = numbers - (ends[rows, label] - remaining)
        left[rows, label] -= 1
        labels[:, position] = label
    return labels
