"""Whole searches of one matrix under the guided fitness."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from panelforge.methods.genetic.islands import Schedule
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.genetic.search import Search, Strategy
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream


def guided(smallest, largest, generations=400, seeded=True):
    schedule = Schedule(generations, 3, 100, 2, None)
    return Strategy(Breeding(20, smallest, largest, 2, 0.8, 1.0), schedule, "guided", seeded)


def final(search):
    return list(search.final_panel([search.run(Stream(0))], "best"))


def noise(samples, features):
    return np.random.default_rng(0).normal(size=(samples, features))


@pytest.mark.parametrize("seeded", [True, False])
def test_a_range_finds_the_best_panel_of_every_size(seeded):
    labels = np.arange(60) % 6
    x = noise(60, 18) + np.random.default_rng(3).normal(size=(6, 18))[labels]
    search = Search(x, Design.of(labels), None, guided(1, 6, 2000, seeded))
    run = search.run(Stream(0))
    for size in range(1, 7):
        panels = np.array(list(combinations(range(18), size)))
        best = panels[search.evolution.fitness.overlap.expected_errors(panels).argmin()]
        assert list(search.unpadded(run.elites[size - 1])) == list(best)


def test_the_fittest_of_a_range_is_not_filled_up_with_noise():
    labels, x = np.arange(40) % 2, noise(40, 300)
    x[:, :4] += 2 * labels[:, None]
    panel = final(Search(x, Design.of(labels), None, guided(1, 20)))
    assert len(panel) >= 2
    assert set(panel) <= {0, 1, 2, 3}


def test_random_founders_come_from_the_pool():
    search = Search(noise(30, 5000), Design.of(np.arange(30) % 2), None, guided(2, 9, 8, False))
    for island in search.evolution.advance({}, range(3), range(1), Stream(0)).values():
        assert set(search.unpadded(island.panels)) <= set(search.evolution.fitness.overlap.pool)


def test_a_numeric_target_takes_the_place_of_the_classes():
    x = noise(120, 2000)
    target = x[:, [3, 700, 1500]] @ [1, -1, 1] + 0.5 * np.random.default_rng(1).normal(size=120)
    x.flags.writeable = False
    search = Search(x, Design.of(np.zeros(120)), None, guided(3, 3), target=target)
    assert final(search) == [3, 700, 1500]


@pytest.mark.parametrize("samples", [2, 4, 30])
@pytest.mark.parametrize("features", [3, 900])
def test_constants_copies_and_an_absent_class(samples, features):
    labels = np.arange(samples) % 2 * 2
    x = np.full((samples, features), 0.1)
    x[:, 1] = x[:, 2] = labels
    design = replace(Design.of(labels), labels=labels, n_classes=3)
    assert final(Search(x, design, None, guided(2, 2))) == [1, 2]


@pytest.mark.parametrize("flat", ["matrix", "labels", "target"])
def test_nothing_to_learn_still_gives_the_smallest_panel(flat):
    x = noise(12, 700) * (flat != "matrix")
    design = Design.of(np.arange(12) % 2 * (flat != "labels"))
    target = np.ones(12) if flat == "target" else None
    assert len(set(final(Search(x, design, None, guided(2, 4), target=target)))) == 2


def test_the_accuracy_fitness_needs_a_scorer():
    strategy = replace(guided(1, 2), fitness="accuracy")
    with pytest.raises(ValueError, match="leave-one-out scorer"):
        Search(noise(6, 4), Design.of(np.arange(6) % 2), None, strategy)
