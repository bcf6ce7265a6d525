"""Breeding and replacement.

A panel is a row of ascending feature numbers, padded with the number of features. An island's
rows are its population, then one *elite* per panel size: the best panel of that size so far.
"""

from typing import NamedTuple

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels.inlined.loops import copy

# With a range of sizes: how often a parent is an elite, and a child changes its size.
_ELITE_PARENTS = 0.25
_RESIZING = 0.3
_NICHE_MATINGS = 0.9
_TRIES = 64


class Breeding(NamedTuple):
    population: int
    smallest: int
    largest: int
    tournament: int
    crossover: float
    """The chance that two parents are crossed and not just copied."""
    mutation: float
    """The mean number of a child's features that are replaced."""
    niches: bool = False
    """Breed mostly among elites of like size. The population gathers at the fittest size, so
    without this the other sizes of a range hardly improve.
    """


@helper
def _below(random: np.random.Generator, limit: int) -> int:
    return int(random.random() * limit)


@helper
def size_of(panel: Ints, features: int) -> int:
    size = len(panel)
    while size > 0 and panel[size - 1] == features:
        size -= 1
    return size


@helper
def _place(panel: Ints, size: int, feature: int) -> bool:
    """Insert a feature in order, unless the panel has it."""
    at = size
    while at > 0 and panel[at - 1] > feature:
        at -= 1
    if at > 0 and panel[at - 1] == feature:
        return False
    for later in range(size, at, -1):
        panel[later] = panel[later - 1]
    panel[at] = feature
    return True


@helper
def _drop(panel: Ints, size: int, at: int, features: int) -> None:
    for later in range(at, size - 1):
        panel[later] = panel[later + 1]
    panel[size - 1] = features


@helper
def _add(panel: Ints, size: int, proposals: Ints, random: np.random.Generator) -> bool:
    for _ in range(_TRIES):
        if _place(panel, size, proposals[_below(random, len(proposals))]):
            return True
    return False


@helper
def _parent(losses: Floats, rules: Breeding, random: np.random.Generator) -> int:
    if rules.smallest < rules.largest and random.random() < _ELITE_PARENTS:
        return rules.population + _below(random, len(losses) - rules.population)
    best = _below(random, rules.population)
    for _ in range(rules.tournament - 1):
        rival = _below(random, rules.population)
        if losses[rival] < losses[best]:
            best = rival
    return best


@helper
def _parents(losses: Floats, rules: Breeding, random: np.random.Generator) -> tuple[int, int]:
    span = rules.largest - rules.smallest
    if rules.niches and span and random.random() < _NICHE_MATINGS:
        smaller = rules.population + _below(random, span)
        return smaller, smaller + 1
    return _parent(losses, rules, random), _parent(losses, rules, random)


@helper
def _cross(
    mother: Ints,
    father: Ints,
    daughter: Ints,
    son: Ints,
    features: int,
    random: np.random.Generator,
) -> None:
    """Both children get the shared features; the rest are dealt so that sizes stay the same."""
    mothers, fathers = size_of(mother, features), size_of(father, features)
    shared = i = j = 0
    while i < mothers and j < fathers:
        left, right = mother[i], father[j]
        shared, i, j = shared + (left == right), i + (left <= right), j + (right <= left)
    for_daughter, undealt = mothers - shared, mothers + fathers - 2 * shared
    daughters = sons = i = j = 0
    while i < mothers or j < fathers:
        left = mother[i] if i < mothers else features
        right = father[j] if j < fathers else features
        i, j = i + (left <= right), j + (right <= left)
        to_daughter = to_son = True
        if left != right:
            to_daughter = _below(random, undealt) < for_daughter
            to_son = not to_daughter
            for_daughter, undealt = for_daughter - to_daughter, undealt - 1
        if to_daughter:
            daughter[daughters] = min(left, right)
            daughters += 1
        if to_son:
            son[sons] = min(left, right)
            sons += 1


@helper
def _mutate(
    panel: Ints, features: int, proposals: Ints, rules: Breeding, random: np.random.Generator
) -> None:
    size = size_of(panel, features)
    if rules.smallest < rules.largest and random.random() < _RESIZING:
        if random.random() < 0.5:
            if size < rules.largest and _add(panel, size, proposals, random):
                size += 1
        elif size > rules.smallest:
            _drop(panel, size, _below(random, size), features)
            size -= 1
        if rules.niches:  # an elite, resized, already challenges its neighbour
            return
    # At least one change when the mean allows it: a copy of a parent would be a wasted child.
    changes = 1 if random.random() < rules.mutation else 0
    while random.random() * rules.mutation > 1.0:
        changes += 1
    for _ in range(changes):
        at = _below(random, size)
        dropped = panel[at]
        _drop(panel, size, at, features)
        if not _add(panel, size - 1, proposals, random):
            _place(panel, size - 1, dropped)


@helper
def _among(panel: Ints, panels: Ints, rows: int) -> bool:
    for row in range(rows):
        at = 0
        while at < len(panel) and panels[row, at] == panel[at]:
            at += 1
        if at == len(panel):
            return True
    return False


@helper
def _worst(losses: Floats, population: int) -> int:
    worst = 0
    for row in range(population):
        if losses[row] > losses[worst]:
            worst = row
    return worst


@kernel
def breed(
    panels: Ints,
    losses: Floats,
    features: int,
    proposals: Ints,
    rules: Breeding,
    random: np.random.Generator,
    children: Ints,
    bounds: Floats,
) -> int:
    """Breed `len(children)` panels, two a generation, and keep those that the island lacks.

    Returns how many were kept. Each one's bound is the loss above which it would be discarded.
    """
    pair = np.empty((2, rules.largest), np.int64)
    worst = losses[_worst(losses, rules.population)]
    kept = 0
    for _ in range(len(children) // 2):
        first, second = _parents(losses, rules, random)
        mother, father = panels[first], panels[second]
        copy(pair[0], mother)
        copy(pair[1], father)
        if random.random() < rules.crossover:
            _cross(mother, father, pair[0], pair[1], features, random)
        for twin in range(2):
            child = pair[twin]
            _mutate(child, features, proposals, rules, random)
            if not _among(child, panels, len(panels)) and not _among(child, children, kept):
                elite = rules.population + size_of(child, features) - rules.smallest
                copy(children[kept], child)
                bounds[kept] = max(worst, losses[elite])
                kept += 1
    return kept


@kernel
def admit(
    panels: Ints, losses: Floats, features: int, rules: Breeding, children: Ints, scores: Floats
) -> bool:
    """Let each child displace the worst member if it is no worse. True if an elite improved."""
    improved = False
    for child in range(len(children)):
        panel, loss = children[child], scores[child]
        elite = rules.population + size_of(panel, features) - rules.smallest
        if loss < losses[elite]:
            copy(panels[elite], panel)
            losses[elite], improved = loss, True
        worst = _worst(losses, rules.population)
        if loss <= losses[worst] and not _among(panel, panels, rules.population):
            # Newcomers go last, so that of equally poor members the oldest leaves first.
            for row in range(worst, rules.population - 1):
                copy(panels[row], panels[row + 1])
                losses[row] = losses[row + 1]
            copy(panels[rules.population - 1], panel)
            losses[rules.population - 1] = loss
    return improved
