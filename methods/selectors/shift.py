"""The features that move furthest with the outcome, in their own units."""

from collections.abc import Sequence

import numpy as np

from panelforge.methods.kernels.moments import moments_of
from panelforge.methods.matrix import weighted_sums
from panelforge.methods.selectors.base import Panel, Selector
from panelforge.methods.steps import EVERY_OUTCOME, Shape, Training


class LargestShift(Selector):
    """Another platform moves every feature by an amount of its own. That swamps a small, precise
    difference, which t would favour, and spares a large one."""

    title = "the features that shift furthest"
    words = "the features whose means shift furthest with the outcome (Shi et al. 2008)"
    outcomes, sizes = EVERY_OUTCOME, (30, 50, 100)

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        design = training.design
        if (residuals := training.samples.outcome.residuals(training.covariates)) is not None:
            shifts = weighted_sums(residuals, training.matrix)[None] * np.array([[1], [-1]])
        else:
            means, _ = moments_of(training.matrix, design.labels, design.n_classes)
            shifts = means - means.mean(axis=0)
        # Each class in turn, so that rises are balanced by falls.
        turns = np.argsort(-shifts * training.units, axis=1, kind="stable")[:, : sizes[-1]]
        ranking = np.array(list(dict.fromkeys(turns.T.ravel().tolist())))
        return [Panel.leading(ranking, size) for size in sizes]

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        return shape.features * (3e-10 * shape.samples + 8e-8 * max(shape.outputs, 2))
