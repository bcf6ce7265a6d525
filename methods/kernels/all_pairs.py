"""Leave-one-out calls of all-pairs SVMs. Each is fitted once, and groups are taken out of it."""

from typing import Any, NamedTuple

import numpy as np

from panelforge.methods.arrays import Floats, Ints, aligned
from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels.inlined import active_set, product_form
from panelforge.methods.kernels.inlined.simd import pointer
from panelforge.methods.resampling.design import Design

# A binary classifier's record: where its members and memory start, the group that it is fitted
# without, and the solver's own counters.
_SIZE, _MEMBERS, _MEMORY, _HELD_OUT, _COUNTERS = range(5)
_RECORD = _COUNTERS + product_form.COUNTERS
_UNFITTED, _NOBODY = -2, -1
_FAVOURITES = 3  # classes tried as unbeaten before every vote is counted


class AllPairs(NamedTuple):
    """The binary classifiers of one set of samples, as flat arrays."""

    labels: Ints
    groups: Ints
    mates: Ints
    """Group g's samples are `mates[mate_starts[g] : mate_starts[g + 1]]`."""
    mate_starts: Ints
    absent: Ints
    """Groups × classes: the class has no sample outside the group."""
    records: Ints
    """Classes × classes of records; that of a < b is at [a, b]."""
    members: Ints
    position: Ints
    """Samples × classes: the sample's place in its class's SVM against that class."""
    memory: Floats
    votes: Ints
    order: Ints
    """Samples, those most recently wrong first, so that a poor panel is found out early."""


class _Trial(NamedTuple):
    """What one sample's pairwise decisions need. An array is seven words to pass, not one."""

    samples: int
    classes: int
    cost: float
    gram: Any
    labels: Any
    records: Any
    members: Any
    position: Any
    memory: Any
    sample: int
    group: int
    mates: Any
    n_mates: int


@helper
def _first_wins(t: _Trial, a: int, b: int) -> bool:
    """The decision on the sample between classes a < b, fitted without the sample's group."""
    record = pointer(t.records, (a * t.classes + b) * _RECORD)
    size, members = record[_SIZE], pointer(t.members, record[_MEMBERS])
    m = product_form.svm_at(size, pointer(t.memory, record[_MEMORY]), pointer(record, _COUNTERS))
    if record[_HELD_OUT] == _UNFITTED:
        for place in range(size):
            m.sign[place] = 1.0 if t.labels[members[place]] == a else -1.0
        active_set.fit(m, t.gram, t.samples, members, t.cost)
        active_set.save(m)
        record[_HELD_OUT] = _NOBODY
    if record[_HELD_OUT] != t.group:
        if record[_HELD_OUT] != _NOBODY:
            active_set.restore(m)
        for index in range(t.n_mates):
            mate = t.mates[index]
            if (t.labels[mate] == a) | (t.labels[mate] == b):
                active_set.leave_out(m, t.position[mate * t.classes + a + b - t.labels[mate]])
        active_set.optimise(m)
        record[_HELD_OUT] = t.group
    own = t.labels[t.sample]
    if (own == a) | (own == b):
        return active_set.left_out_decision(m, t.position[t.sample * t.classes + a + b - own]) > 0
    decision = active_set.intercept(m)
    for place in range(size):
        decision += active_set.weight(m, place) * t.gram[t.sample * t.samples + members[place]]
    return decision > 0


@helper
def _beaten_by(t: _Trial, absent: Any, code: int) -> int:
    """The first class to win a pairwise decision against this one, if any does."""
    for rival in range(t.classes):
        if rival == code or absent[rival]:
            continue
        if _first_wins(t, min(code, rival), max(code, rival)) != (code < rival):
            return rival
    return _NOBODY


@helper
def _held_out_call(t: _Trial, absent: Any, votes: Any) -> int:
    """The class that wins the vote; of equals, the first."""
    # An unbeaten class wins whatever the other decisions are, so their SVMs need no fitting.
    favourite = t.labels[t.sample]
    for _ in range(0 if absent[favourite] else _FAVOURITES):
        rival = _beaten_by(t, absent, favourite)
        if rival == _NOBODY:
            return int(favourite)
        favourite = rival
    for code in range(t.classes):
        votes[code] = -1 if absent[code] else 0
    for a in range(t.classes):
        for b in range(a + 1, t.classes):
            if not absent[a] and not absent[b]:
                votes[a if _first_wins(t, a, b) else b] += 1
    winner = 0
    for code in range(t.classes):
        if votes[code] > votes[winner]:
            winner = code
    return winner


@kernel
def leave_one_out(t: AllPairs, grams: Floats, cost: float, allowed: Floats, calls: Ints) -> None:
    """For each Gram matrix, each sample's call with its group left out.

    A matrix is abandoned once it has more errors than `allowed`; the rest of its row is then
    left as it was.
    """
    samples, classes = t.position.shape
    for child in range(len(grams)):
        for a in range(classes):
            for b in range(classes):
                t.records[a, b, _HELD_OUT] = _UNFITTED
        errors = 0
        for rank in range(samples):
            if errors > allowed[child]:
                break
            sample = t.order[rank]
            group = t.groups[sample]
            trial = _Trial(
                samples,
                classes,
                cost,
                pointer(grams, child * samples**2),
                pointer(t.labels, 0),
                pointer(t.records, 0),
                pointer(t.members, 0),
                pointer(t.position, 0),
                pointer(t.memory, 0),
                sample,
                group,
                pointer(t.mates, t.mate_starts[group]),
                t.mate_starts[group + 1] - t.mate_starts[group],
            )
            absent = pointer(t.absent, group * classes)
            calls[child, sample] = _held_out_call(trial, absent, pointer(t.votes, 0))
            if calls[child, sample] != t.labels[sample]:
                errors += 1
                for earlier in range(rank, 0, -1):
                    t.order[earlier] = t.order[earlier - 1]
                t.order[0] = sample


def all_pairs_of(design: Design) -> AllPairs:
    labels, classes = design.labels, design.n_classes
    records = np.zeros((classes, classes, _RECORD), dtype=np.int64)
    position = np.zeros((len(labels), classes), dtype=np.int64)
    members: list[int] = []
    memory = 0
    for a, b in zip(*np.triu_indices(classes, 1), strict=True):
        rows = np.flatnonzero((labels == a) | (labels == b))
        position[rows, a + b - labels[rows]] = np.arange(len(rows))
        records[a, b, :_HELD_OUT] = len(rows), len(members), memory
        members += rows.tolist()
        memory += product_form.memory_needed(len(rows))
    mates, mate_starts = design.mates
    return AllPairs(
        labels,
        design.groups,
        mates,
        mate_starts,
        (design.classes_by(design.groups) == design.class_sizes).astype(np.int64),
        records,
        np.array(members, dtype=np.int64),
        position,
        aligned((memory,), zeros=False),
        np.zeros(classes, dtype=np.int64),
        mates.copy(),
    )
