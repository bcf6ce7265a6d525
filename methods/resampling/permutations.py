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
from panelforge.methods.resampling.design import Design, encode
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
        slots, strata = _slots(design, design.labels)
        labels = np.empty_like(strata)
        labels[slots] = design.labels
        counts = np.zeros((strata[-1] + 1, design.n_classes), dtype=np.int64)
        np.add.at(counts, (strata, labels), 1)
        return cls(slots, counts)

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


def donors(design: Design, levels: Ints, stream: Stream) -> Ints:
    """For each sample, the one whose outcome it takes in one shuffle. `levels` are codes of the
    outcome, which may have as many as there are samples."""
    slots, strata = _slots(design, levels)
    moved = np.lexsort((stream.draws(range(1), len(strata))[0], strata))
    members = np.argsort(slots, kind="stable")
    starts, sizes = np.searchsorted(slots[members], np.arange(len(strata))), np.bincount(slots)
    turns = np.empty_like(slots)
    turns[members] = np.arange(len(slots)) - starts[slots[members]]
    return np.asarray(members[starts[moved[slots]] + turns % sizes[moved[slots]]])


def _slots(design: Design, levels: Ints) -> tuple[Ints, Ints]:
    """Each sample's slot, and each slot's stratum. Slots are numbered stratum by stratum."""
    pairs = np.unique(np.column_stack([design.groups, levels]), axis=0)
    mixed = np.bincount(pairs[:, 0]) > 1
    places = list(zip(design.groups.tolist(), design.batches.tolist(), strict=True))
    batches_of: dict[int, set[int]] = {}
    for group, batch in places:
        batches_of.setdefault(group, set()).add(batch)
    keys = [
        ((group, batch), sample) if mixed[group] else ((-1, *sorted(batches_of[group])), group)
        for sample, (group, batch) in enumerate(places)
    ]
    slots = {key: slot for slot, key in enumerate(sorted(set(keys)))}
    return np.array([slots[key] for key in keys], dtype=np.int64), encode([key[0] for key in slots])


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
