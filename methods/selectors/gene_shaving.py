"""Supervised gene shaving: clusters of features that vary together, and with the outcome.

Each round shaves off the tenth of the features least aligned with their leading principal
component, with the variance that the outcome explains weighted up. K classes get K − 1 clusters,
each found in what the earlier ones leave, and the clusters fill the panel in turn. The panel's
size takes the place of the paper's gap statistic.
"""

from collections.abc import Callable, Sequence

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.inlined.loops import add, dot
from panelforge.methods.kernels.rfe import eliminate
from panelforge.methods.kernels.svm import MOST_SAMPLES
from panelforge.methods.matrix import centred_columns
from panelforge.methods.options import StepOptions
from panelforge.methods.selectors.base import Panel, Selector
from panelforge.methods.steps import EVERY_OUTCOME, Shape, Training

SUPERVISION = 0.9
"""The paper's α: variance that the outcome does not explain counts for 1 − α."""
_CORE = 10  # a cluster's last features, whose mean is regressed out before the next is sought
_LANCZOS_STEPS, _RESTARTS, _TOLERANCE = 12, 100, 1e-8


class GeneShaving(Selector):
    title = "gene shaving"
    words = f"supervised gene shaving, a tenth at a time (α = {SUPERVISION}; Hastie et al. 2000)"
    outcomes = EVERY_OUTCOME

    @classmethod
    def refuse(cls, options: StepOptions, shape: Shape) -> None:
        if shape.samples > MOST_SAMPLES:
            raise InputError(
                f"Gene shaving takes at most {MOST_SAMPLES:,} samples, not {shape.samples:,}."
            )

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        columns, axes = centred_columns(training.matrix), _outcome_axes(training)
        rankings = [_shave(columns, axes)]
        while len(rankings) < len(axes) - 1:
            training.progress("gene shaving")
            core = columns[rankings[-1][:_CORE]]
            mean = _unit(np.sign(core @ core[0]) @ core)
            columns -= np.outer(columns @ mean, mean)
            rankings.append(_shave(columns, axes))
        turns = np.column_stack(rankings)[: sizes[-1]].ravel().tolist()
        ranking = np.array(list(dict.fromkeys(turns)))
        return [Panel.leading(ranking, size) for size in sizes]

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        rounds = 10 * np.log(1 + shape.features / 3) * (3e-5 + 3e-9 * shape.samples**2)
        products = shape.samples * shape.features * (7e-9 + 5e-11 * shape.samples)
        return float(max(shape.outputs - 1, 1) * (rounds + products))


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / (np.linalg.norm(vector) or 1.0))


def _outcome_axes(training: Training) -> Floats:
    """Orthonormal rows that span what the outcome explains: one, or one for each class."""
    residuals, design = training.samples.outcome.residuals(training.covariates), training.design
    if residuals is not None:
        return _unit(residuals - residuals.mean())[None]
    return np.asarray(np.diag(design.class_sizes**-0.5).take(design.labels, axis=1))


def _shave(columns: Floats, axes: Floats) -> Ints:
    """Features, the last to be shaved first."""
    weighted = ((1 - SUPERVISION) ** -0.5 - 1) * (columns @ axes.T) @ axes
    weighted += columns
    return np.asarray(eliminate(weighted, [_leading_component(len(axes.T))], 1)[0])


def _leading_component(samples: int) -> Callable[[Floats], Floats]:
    """Finds a Gram matrix's first eigenvector by Lanczos's method, starting from the last found."""
    basis = np.empty((_LANCZOS_STEPS + 1, samples))
    basis[0] = _unit(np.sin(1.0 + np.arange(samples) ** 2))  # orthogonal to no likely pattern

    def find(gram: Floats) -> Floats:
        for _ in range(_RESTARTS):
            projected = np.zeros((_LANCZOS_STEPS + 1, _LANCZOS_STEPS))
            steps = _lanczos(gram, basis, projected)
            values, vectors = np.linalg.eigh(projected[:steps, :steps])
            basis[0] = vectors[:, -1] @ basis[:steps]
            if abs(projected[steps, steps - 1] * vectors[-1, -1]) <= _TOLERANCE * abs(values[-1]):
                break
        return basis[:1]

    return find


@kernel
def _lanczos(gram: Floats, basis: Floats, projected: Floats) -> int:
    """Extend `basis[0]` to an orthonormal Krylov basis, and add `gram` in that basis to the zeroed
    `projected`. Returns the steps taken, which are fewer once the space holds an eigenvector."""
    samples, steps = len(gram), len(basis) - 1
    for step in range(steps):
        last, new = basis[step], basis[step + 1]
        for i in range(samples):
            new[i] = dot(gram[i], last)
        for earlier in range(step, -1, -1):
            projected[earlier, step] = dot(basis[earlier], new)
            add(new, -projected[earlier, step], basis[earlier])
        length = projected[step + 1, step] = np.sqrt(dot(new, new))
        if length <= _TOLERANCE * abs(projected[0, 0]):
            return step + 1
        for j in range(samples):
            new[j] /= length
    return steps
