"""How much each training sample belongs to each class, by its label and by its whole profile.

Among thousands of features some fit the labels by luck, mostly by being extreme in the samples
that look like another class. Softening those samples' labels takes that reward away.
"""

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.matrix import Matrix, centred_gram
from panelforge.methods.resampling.design import Design

MOST_SAMPLES_SOFTENED = 1000
"""With more, luck is small and the samples' inner products are dear."""
_LARGEST_SHARE = 0.5
# The held-out R² that earns that share. A measured value, and far more a time to an event, is
# noisier than a label, so poorer predictions improve on it.
_ENOUGH_FOR_CLASSES, _ENOUGH_FOR_A_TARGET = 0.25, 0.05
_PENALTY = 0.1  # of a sample's mean squared length


def memberships_of(design: Design, target: Floats | None) -> Floats:
    """Samples × classes present, with rows that sum to 1.

    A numeric target makes two classes, one standard deviation below and above its mean.
    """
    if target is None:
        return np.asarray(design.labels[:, None] == np.flatnonzero(design.class_sizes), dtype=float)
    scores = (target - target.mean()) / target.std()
    return np.column_stack([(1 - scores) / 2, (1 + scores) / 2])


def softened(x: Matrix, design: Design, memberships: Floats, *, numeric: bool) -> Floats:
    """Mixed with held-out predictions, as far as those are any good."""
    if len(x) > MOST_SAMPLES_SOFTENED or design.n_groups < 2:
        return memberships
    predicted = held_out_ridge(x, design, memberships)
    given, guessed = memberships - memberships.mean(axis=0), predicted - predicted.mean(axis=0)
    agreement = float((given * guessed).sum())
    if agreement <= 0:
        return memberships
    r2 = agreement**2 / float((given**2).sum() * (guessed**2).sum())
    enough = _ENOUGH_FOR_A_TARGET if numeric else _ENOUGH_FOR_CLASSES
    return memberships + _LARGEST_SHARE * min(r2 / enough, 1) * (predicted - memberships)


def held_out_ridge(x: Matrix, design: Design, responses: Floats) -> Floats:
    """Each group's predictions by ridge regression on all features, fitted without the group."""
    gram = centred_gram(x)
    gram[np.diag_indices(len(x))] += _PENALTY * np.trace(gram) / len(x) or 1.0
    inverse = np.linalg.inv(gram)
    totals = inverse.sum(axis=0)
    inverse -= np.outer(totals, totals / totals.sum())  # the intercept is not penalised
    duals, predicted = inverse @ responses, responses.copy()
    mates, starts = design.mates
    sizes = np.diff(starts)
    for size in np.unique(sizes):
        rows = mates[starts[:-1][sizes == size, None] + np.arange(size)]
        predicted[rows] -= np.linalg.solve(inverse[rows[:, :, None], rows[:, None]], duals[rows])
    return predicted
