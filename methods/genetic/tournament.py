"""Leave-one-out calls of all-pairs SVMs. A machine is fitted once; groups are taken out of it."""

from typing import Any, NamedTuple

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints, aligned
from panelforge.methods.design import Design
from panelforge.methods.inlined import active_set
from panelforge.methods.inlined.active_set import TALLIES
from panelforge.methods.inlined.simd import pointer
from panelforge.methods.jit import helper, kernel

_UNFITTED, _NOBODY = -2, -1


class Tournament(NamedTuple):
    """The all-pairs machines of one set of samples, as flat arrays."""

    n_classes: int
    labels: Ints
    groups: Ints
    mates: Ints
    """Group g's samples are `mates[mate_starts[g] : mate_starts[g + 1]]`."""
    mate_starts: Ints
    absent: Bools
    """Groups × classes: the class has no sample outside the group."""
    machine_of: Ints
    """Classes × classes."""
    members: Ints
    member_starts: Ints
    position: Ints
    """Samples × classes: the sample's place in its class's machine against that class."""
    memory: Floats
    memory_starts: Ints
    tallies: Ints
    held_out: Ints
    """The group that each machine is fitted without."""
    votes: Ints
    order: Ints
    """Samples, those most recently wrong first, so that a poor panel is found out early."""


@helper
def _held_out_decision(t: Tournament, gram: Any, cost: float, sample: int, a: int, b: int) -> float:
    """The decision on `sample` of machine a < b, fitted without the sample's group."""
    number, group, samples = t.machine_of[a, b], t.groups[sample], len(t.labels)
    members = pointer(t.members, t.member_starts[number])
    size = t.member_starts[number + 1] - t.member_starts[number]
    memory, tally = pointer(t.memory, t.memory_starts[number]), pointer(t.tallies, number * TALLIES)
    m = active_set.machine(size, memory, tally)
    if t.held_out[number] == _UNFITTED:
        for place in range(size):
            m.sign[place] = 1.0 if t.labels[members[place]] == a else -1.0
        active_set.fit(m, gram, samples, members, cost)
        active_set.save(m)
        t.held_out[number] = _NOBODY
    if t.held_out[number] != group:
        if t.held_out[number] != _NOBODY:
            active_set.restore(m)
        for index in range(t.mate_starts[group], t.mate_starts[group + 1]):
            mate = t.mates[index]
            if t.labels[mate] == a or t.labels[mate] == b:
                active_set.leave_out(m, t.position[mate, a + b - t.labels[mate]])
        active_set.optimise(m)
        t.held_out[number] = group
    if t.labels[sample] == a or t.labels[sample] == b:
        return active_set.left_out_decision(m, t.position[sample, a + b - t.labels[sample]])
    total = active_set.intercept(m)
    for place in range(size):
        total += active_set.weight(m, place) * gram[sample * samples + members[place]]
    return float(total)


@helper
def _held_out_call(t: Tournament, gram: Any, cost: float, sample: int) -> int:
    """The class that wins the vote; of equals, the first."""
    own, group = t.labels[sample], t.groups[sample]
    rivals = -1
    for code in range(t.n_classes):
        t.votes[code] = -1 if t.absent[group, code] else 0
        rivals += t.votes[code] + 1
    for own_duels in (True, False):
        for a in range(t.n_classes):
            for b in range(a + 1, t.n_classes):
                if (a == own or b == own) == own_duels and t.votes[a] >= 0 and t.votes[b] >= 0:
                    decision = _held_out_decision(t, gram, cost, sample, a, b)
                    t.votes[a if decision > 0 else b] += 1
        if t.votes[own] == rivals:  # unbeaten, so the other duels cannot matter
            return int(own)
    winner = 0
    for code in range(t.n_classes):
        if t.votes[code] > t.votes[winner]:
            winner = code
    return winner


@kernel
def leave_one_out(t: Tournament, grams: Floats, cost: float, allowed: Floats, calls: Ints) -> None:
    """For each Gram matrix, each sample's call with its group left out.

    A matrix is abandoned once it has more errors than `allowed`; the rest of its row is then
    left as it was.
    """
    for child in range(len(grams)):
        for number in range(len(t.held_out)):
            t.held_out[number] = _UNFITTED
        gram, errors = pointer(grams, child * len(t.labels) ** 2), 0
        for rank in range(len(t.order)):
            if errors > allowed[child]:
                break
            sample = t.order[rank]
            calls[child, sample] = _held_out_call(t, gram, cost, sample)
            if calls[child, sample] != t.labels[sample]:
                errors += 1
                for earlier in range(rank, 0, -1):
                    t.order[earlier] = t.order[earlier - 1]
                t.order[0] = sample


def tournament(design: Design) -> Tournament:
    labels, classes = design.labels, design.n_classes
    first, second = np.triu_indices(classes, 1)
    machine_of = np.zeros((classes, classes), dtype=np.int64)
    machine_of[first, second] = np.arange(len(first))
    position = np.zeros((len(labels), classes), dtype=np.int64)
    members = []
    for a, b in zip(first, second, strict=True):
        rows = np.flatnonzero((labels == a) | (labels == b))
        position[rows, a + b - labels[rows]] = np.arange(len(rows))
        members.append(rows)
    memory_starts = np.cumsum([0] + [active_set.memory_needed(len(rows)) for rows in members])
    mates, mate_starts = design.mates
    return Tournament(
        classes,
        labels,
        design.groups,
        mates,
        mate_starts,
        design.classes_by(design.groups) == design.class_sizes,
        machine_of,
        np.concatenate(members),
        np.cumsum([0] + [len(rows) for rows in members]),
        position,
        aligned((memory_starts[-1],), zeros=False),
        memory_starts,
        np.zeros(len(members) * TALLIES, dtype=np.int64),
        np.zeros(len(members), dtype=np.int64),
        np.zeros(classes, dtype=np.int64),
        mates.copy(),
    )
