"""Who is in which class, group and batch: what splits and permutations must respect."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints


def encode(names: Any) -> Ints:
    """Number distinct values from 0, in sorted order."""
    code_of = {name: code for code, name in enumerate(sorted(set(names)))}
    return np.array([code_of[name] for name in names], dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Design:
    """Codes per sample. A sample with no group is its own; with no batches, all share one.

    The `labels` are the outcome's strata: its classes, or bands of a time or a value.
    """

    labels: Ints
    n_classes: int
    groups: Ints
    batches: Ints

    @classmethod
    def of(cls, labels: Any, groups: Any = None, batches: Any = None) -> "Design":
        codes = encode(labels)
        return cls(
            labels=codes,
            n_classes=int(codes.max()) + 1,
            groups=np.arange(len(codes)) if groups is None else encode(groups),
            batches=np.zeros_like(codes) if batches is None else encode(batches),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "Design":
        """Some samples. Classes keep their codes, so one may be absent; the rest is renumbered."""
        groups, batches = _renumbered(self.groups[rows]), _renumbered(self.batches[rows])
        return Design(self.labels[rows], self.n_classes, groups, batches)

    def relabel(self, labels: Ints, n_classes: int | None = None) -> "Design":
        return Design(labels, n_classes or self.n_classes, self.groups, self.batches)

    def compact(self) -> tuple["Design", Ints]:
        """With its absent classes left out of the numbering, and the codes that remain."""
        present = np.flatnonzero(self.class_sizes)
        if len(present) == self.n_classes:
            return self, present
        return self.relabel(np.searchsorted(present, self.labels), len(present)), present

    @cached_property
    def class_sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=self.n_classes)

    @cached_property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def grouped(self) -> bool:
        return self.n_groups < len(self)

    @cached_property
    def mates(self) -> tuple[Ints, Ints]:
        """Samples in order of group, and where each group starts; the last entry is the end."""
        starts = np.concatenate([[0], np.cumsum(np.bincount(self.groups))])
        return np.argsort(self.groups, kind="stable"), starts

    def present_in(self, masks: Bools) -> Bools:
        """Masks × classes: which classes each mask of samples holds."""
        return np.asarray(masks @ (self.labels[:, None] == np.arange(self.n_classes)))

    def classes_by(self, codes: Ints) -> Ints:
        """Sample counts with a row per code, such as per batch, and a column per class."""
        counts = np.zeros((codes.max() + 1, self.n_classes), dtype=np.int64)
        np.add.at(counts, (codes, self.labels), 1)
        return counts


def _renumbered(codes: Ints) -> Ints:
    return np.asarray((np.bincount(codes) > 0).cumsum()[codes] - 1)


def quantile_strata(values: Floats) -> Ints:
    """Up to four bands of about equal numbers, ten or more to a band."""
    bands = min(max(len(values) // 10, 1), 4)
    ranks = np.searchsorted(np.sort(values), values)
    return np.unique(ranks * bands // max(len(values), 1), return_inverse=True)[1]


def cramers_v(counts: Ints) -> float:
    """Association in a table of counts, from 0 (none) to 1 (one side fixes the other)."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi_square = ((counts - expected) ** 2 / expected).sum()
    return float(np.sqrt(chi_square / (counts.sum() * (min(counts.shape) - 1))))
