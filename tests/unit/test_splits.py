"""Folds and Monte Carlo splits."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from panelforge.methods.resampling import splits
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream


@given(seed=st.integers(0, 10_000), classes=st.integers(2, 4), folds=st.integers(2, 6))
def test_splits_keep_groups_whole_and_no_side_empty(seed, classes, folds):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(12), rng.integers(1, 6, size=12))
    design = Design.of(groups % classes, groups)
    assigned = splits.kfold(design, folds, Stream(seed), range(3))
    trains = splits.monte_carlo(design, max(len(design) // 2, classes), Stream(seed), range(3))
    for fold, train in zip(assigned, trains, strict=True):
        assert set(fold) == set(range(folds))
        assert len(set(zip(groups, fold, train, strict=True))) == 12
        assert set(design.labels[train]) == set(design.labels[~train]) == set(range(classes))
    assert (splits.kfold(design, folds, Stream(seed), range(2, 3)) == assigned[2]).all()


def test_splits_are_stratified():
    design = Design.of([0] * 30 + [1] * 10)
    for fold in splits.kfold(design, 5, Stream(0), range(4)):
        assert (design.classes_by(fold) == [6, 2]).all()
    for balanced, counts in ((False, [12, 4]), (True, [8, 8])):
        for train in splits.monte_carlo(design, 16, Stream(0), range(4), balanced=balanced):
            assert list(np.bincount(design.labels[train])) == counts
