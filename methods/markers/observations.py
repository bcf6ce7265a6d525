"""The independent observations of a study, and the strata within which they may change places.

Samples of one group with one outcome are replicates, and are averaged. A group with several
outcomes, such as a tumour and its normal, is a stratum of its own in each batch. Any other group
shares a stratum with those that lie in the same batches. That is the rule of `Labellings`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.resampling.design import encode
from panelforge.methods.resampling.permutations import Labellings
from panelforge.methods.streams import Stream

_TOO_MANY_TO_LIST = 1 << 31


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows in order of stratum, and within it of outcome."""

    samples: Ints
    """The samples that are used, in order of row."""
    starts: Ints
    """Where each row starts among them."""
    strata: Ints
    """Each row's stratum."""
    matched: bool
    """Some group is a stratum."""

    @classmethod
    def of(cls, outcomes: Ints, groups: Ints, batches: Ints) -> "Observations":
        """`outcomes` are codes that are equal where the outcome is."""
        samples = list(zip(outcomes.tolist(), groups.tolist(), batches.tolist(), strict=True))
        outcomes_of: dict[int, set[int]] = {}
        batches_of: dict[int, set[int]] = {}
        for outcome, group, batch in samples:
            outcomes_of.setdefault(group, set()).add(outcome)
            batches_of.setdefault(group, set()).add(batch)
        strata = encode(
            [
                (group, batch) if len(outcomes_of[group]) > 1 else (-1, *sorted(batches_of[group]))
                for _, group, batch in samples
            ]
        )
        used = np.lexsort((groups, outcomes, strata))
        matched = any(len(own) > 1 for own in outcomes_of.values())
        if matched:
            # A stratum with one outcome would only add the variance between groups to that within.
            ends = np.cumsum(np.bincount(strata))
            varied = outcomes[used[ends - 1]] != outcomes[used[ends - np.bincount(strata)]]
            used = used[varied[strata[used]]]
        keys = np.array([strata, outcomes, groups])[:, used]
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        return cls(used, starts, np.unique(keys[0, starts], return_inverse=True)[1], matched)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def firsts(self) -> Ints:
        """A sample of each row."""
        return self.samples[self.starts]

    @cached_property
    def sizes(self) -> Ints:
        """The rows of each stratum."""
        return np.bincount(self.strata)

    def average(self, values: Floats) -> Floats:
        """Samples × columns as a new array of rows × columns, over the values that are there."""
        values = values[self.samples]
        if len(self) == len(self.samples):
            return values
        known = ~np.isnan(values)
        counts = np.add.reduceat(known, self.starts, dtype=np.float64)
        sums = np.add.reduceat(np.where(known, values, 0.0), self.starts)
        return np.asarray(sums / np.where(counts > 0, counts, np.nan))

    def sums(self, values: Floats) -> Floats:
        """Strata × columns."""
        if len(self.sizes) == 1:
            return np.asarray(values.sum(axis=0, keepdims=True))
        return np.asarray(np.add.reduceat(values, self.sizes.cumsum() - self.sizes))

    def centre(self, values: Floats, known: Floats | None = None) -> Floats:
        """Take each stratum's mean off, in place. Where `known` is 0, values are and stay 0."""
        counts = self.sizes[:, None] if known is None else np.maximum(self.sums(known), 1)
        means = self.sums(values) / counts
        values -= means if len(means) == 1 else means[self.strata]
        if known is not None:
            values *= known
        return values


@dataclass(frozen=True, eq=False)
class Orders:
    """Every rearrangement of the rows within their strata."""

    observations: Observations

    @cached_property
    def total(self) -> int:
        """How many there are, or some number beyond any that a job may ask for."""
        total = 1
        for size in self.observations.sizes.tolist():
            for factor in range(2, size + 1):
                if (total := total * factor) > _TOO_MANY_TO_LIST:
                    return total
        return total

    def sampled(self, stream: Stream, units: range) -> Ints:
        """Units × rows. An order depends on its unit's number alone."""
        strata = self.observations.strata.astype(np.uint64)
        high, low = len(self.observations.sizes).bit_length(), len(strata).bit_length()
        words = stream.draws(units, len(strata)) >> (high + low) << low
        words |= strata << (64 - high) | np.arange(len(strata), dtype=np.uint64)
        words.sort(axis=1)
        words &= (1 << low) - 1
        return words.view(np.int64)

    def enumerated(self, units: range) -> Ints:
        sizes, strata = self.observations.sizes, self.observations.strata
        one_of_each = (np.arange(sizes.max()) < sizes[:, None]).astype(np.int64)
        places = Labellings(np.arange(len(strata)), one_of_each).enumerated(units)
        return np.asarray(places + (sizes.cumsum() - sizes)[strata])
