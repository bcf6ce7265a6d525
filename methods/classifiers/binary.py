"""How binary classifiers share out many classes. Two classes need just one."""

from functools import cache

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.kernels.univariate import REST
from panelforge.methods.options import Multiclass
from panelforge.methods.steps import Shape


@cache
def contrasts_of(multiclass: Multiclass, n_classes: int) -> Ints:
    """A row per binary classifier: the class that it calls +1, and its rival class or REST."""
    if n_classes == 2 or (multiclass == "ap" and n_classes > 2):
        return np.column_stack(np.triu_indices(n_classes, 1))
    return np.column_stack([np.arange(n_classes), np.full(n_classes, REST)])


def signs_of(multiclass: Multiclass, labels: Ints, n_classes: int) -> Floats:
    """Binary classifiers × samples of +1, −1, or 0 for a sample that one does not see."""
    return np.asarray(_class_signs(multiclass, n_classes).take(labels, axis=1))


@cache
def _class_signs(multiclass: Multiclass, n_classes: int) -> Floats:
    own, rival = contrasts_of(multiclass, n_classes).T[:, :, None]
    codes = np.arange(n_classes)
    return np.where(codes == own, 1.0, np.where((codes == rival) | (rival == REST), -1.0, 0.0))


def combine(
    decisions: Floats, multiclass: Multiclass, n_classes: int
) -> tuple[Floats, Ints, Floats]:
    """Class scores, calls and the winner's margin, from samples × binary decisions.

    One versus all: the largest output wins, and is the margin. All pairs: most votes win, ties go
    to the first class, and the margin is the winner's worst decision against any rival.
    """
    if n_classes == 2:
        scores = decisions * np.array([1.0, -1.0])
        calls = (decisions[:, 0] <= 0) if multiclass == "ap" else (decisions[:, 0] < 0)
        return scores, calls.astype(np.int64), np.abs(decisions[:, 0])
    if multiclass == "ova":
        return decisions, decisions.argmax(axis=1), decisions.max(axis=1)
    first, second = contrasts_of("ap", n_classes).T
    pairwise = np.zeros((len(decisions), n_classes, n_classes))
    pairwise[:, first, second], pairwise[:, second, first] = decisions, -decisions
    votes = ((pairwise > 0) | ((pairwise == 0) & np.tri(n_classes, k=-1, dtype=bool))).sum(axis=2)
    calls, lead, rows = votes.argmax(axis=1), pairwise.sum(axis=2), np.arange(len(decisions))
    own = pairwise[rows, calls]
    own[rows, calls] = np.inf
    # Summed decisions, squeezed under half a vote, order the classes that tie.
    return votes + lead / (3 * (np.abs(lead) + 1)), calls, own.min(axis=1)


def solving_seconds(multiclass: Multiclass, shape: Shape) -> float:
    """For all the SVMs of a scheme, once their inner products are known."""
    samples = shape.samples * (2 / shape.outputs if multiclass == "ap" else 1)
    each = 4e-6 + 1e-8 * samples**2 + 5e-11 * samples**3
    return len(contrasts_of(multiclass, shape.outputs)) * each
