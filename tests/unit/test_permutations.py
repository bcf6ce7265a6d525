from collections import Counter
from itertools import permutations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.permutations import Labellings, permuted_labels
from panelforge.methods.streams import Stream

designs = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(0, 1)), min_size=2, max_size=9
).map(lambda rows: Design.of(*zip(*rows, strict=True)))


def rows_of(labellings):
    return [tuple(row) for row in labellings.tolist()]


def test_a_plain_design_enumerates_every_arrangement_once():
    labellings = Labellings.of(Design.of([0, 0, 1, 1, 2, 2, 2]))
    found = rows_of(labellings.enumerated(range(labellings.total)))
    assert sorted(found) == sorted(set(permutations([0, 0, 1, 1, 2, 2, 2])))


@given(designs)
def test_labellings_respect_groups_and_batches(design):
    labellings = Labellings.of(design)
    everything = rows_of(labellings.enumerated(range(labellings.total)))
    assert len(set(everything)) == labellings.total
    assert tuple(design.labels) in everything
    assert set(rows_of(labellings.sampled(Stream(1), range(30)))) <= set(everything)
    groups = [design.groups == group for group in range(design.n_groups)]
    whole = [rows for rows in groups if len(set(design.labels[rows])) == 1]
    mixed = [rows for rows in groups if len(set(design.labels[rows])) > 1]

    def whole_groups_by_batch(labels):
        return Counter((frozenset(design.batches[rows]), *set(labels[rows])) for rows in whole)

    for labels in map(np.array, everything[:200]):
        assert whole_groups_by_batch(labels) == whole_groups_by_batch(design.labels)
        for rows in mixed:
            for batch in (0, 1):
                cell = rows & (design.batches == batch)
                assert sorted(labels[cell]) == sorted(design.labels[cell])


def test_pairs_and_whole_groups_of_unequal_size_multiply():
    design = Design.of(list("aaabbaabab"), groups=[0, 0, 0, 1, 1, 2, 3, 3, 4, 4])
    assert Labellings.of(design).total == 3 * 2 * 2


def test_sampling_is_uniform():
    design = Design.of([0, 1, 2, 0, 0, 1, 1], batches=[0, 0, 0, 0, 1, 1, 1])
    seen = Counter(rows_of(permuted_labels(design, Stream(1), range(20_000))))
    assert len(seen) == 12 * 3
    assert chisquare(list(seen.values())).pvalue > 0.001


def test_a_unit_keeps_its_labelling_however_the_units_are_cut():
    design = Design.of(np.arange(30) % 3)
    whole = permuted_labels(design, Stream(4), range(20))
    assert np.array_equal(permuted_labels(design, Stream(4), range(7, 12)), whole[7:12])
