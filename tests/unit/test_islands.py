import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelforge.methods.genetic.islands import Evolution, Schedule
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.streams import Stream


class CountMissing:
    """The loss is how many of the first five features a panel lacks."""

    def __init__(self, features):
        self.features, self.seen = features, []

    def losses(self, panels, bounds):
        self.seen += [panel[panel < self.features] for panel in panels]
        return 5.0 - (panels < min(5, self.features)).sum(axis=1)


def evolution(features, smallest, largest, generations=60, islands=3, patience=None):
    return Evolution(
        CountMissing(features),
        Breeding(10, smallest, largest, 2, 0.8, 1.5),
        Schedule(generations, islands, 20, 2, patience),
        np.arange(features),
    )


@given(st.integers(0, 1000), st.integers(1, 8), st.integers(0, 14), st.integers(0, 30))
def test_panels_keep_their_size_and_never_repeat_a_feature(seed, smallest, span, spare):
    search = evolution(smallest + span + spare, smallest, smallest + span)
    islands = search.advance({}, range(3), range(3), Stream(seed))
    for panel in search.fitness.seen:
        assert smallest <= len(panel) <= smallest + span
        assert (np.diff(panel) > 0).all()
    assert sum(island.evaluations for island in islands.values()) == len(search.fitness.seen)
    for island in islands.values():
        sizes = (island.panels[10:] < search.fitness.features).sum(axis=1)
        assert list(sizes) == list(range(smallest, smallest + span + 1))
        assert (np.diff(island.trace) <= 0).all()


def test_cutting_a_run_into_single_island_epochs_changes_nothing():
    whole = evolution(200, 6, 9).advance({}, range(3), range(3), Stream(4))
    state = {}
    for epoch in range(3):
        inputs = [
            {
                n: type(state[n])(**{k: np.copy(v) for k, v in vars(state[n]).items()})
                for n in (i, (i - 1) % 3)
            }
            if state
            else {}
            for i in range(3)
        ]
        state = {
            i: evolution(200, 6, 9).advance(inputs[i], [i], range(epoch, epoch + 1), Stream(4))[i]
            for i in (2, 0, 1)
        }
    for number, island in whole.items():
        for name, value in vars(island).items():
            assert np.array_equal(value, getattr(state[number], name)), name


def test_the_best_panels_travel_round_the_ring():
    search = evolution(5000, 5, 5)
    search = Evolution(**vars(search) | {"seeds": [np.arange(5) + 100 * i for i in range(3)]})
    best = [
        [
            island.losses.min()
            for island in search.advance({}, range(3), range(epochs), Stream(1)).values()
        ]
        for epochs in (1, 2, 3)
    ]
    assert [[loss == 0 for loss in row] for row in best] == [
        [True, False, False],
        [True, True, False],
        [True, True, True],
    ]


@pytest.mark.parametrize(("patience", "stops"), [(None, False), (10_000, True)])
def test_the_optimum_is_found_and_ends_an_early_stopping_search(patience, stops):
    search = evolution(100, 5, 5, generations=2000, islands=1, patience=patience)
    (island,) = search.advance({}, [0], range(100), Stream(2)).values()
    assert list(island.panels[-1]) == [0, 1, 2, 3, 4]
    assert (island.evaluations < 2000) == stops
