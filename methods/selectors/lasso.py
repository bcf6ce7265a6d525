"""The lasso and the elastic net, at given sizes or at the penalty that inner folds choose."""

from collections.abc import Sequence

import numpy as np

from panelforge.methods.lasso.path import Path, cross_validate
from panelforge.methods.resampling.splits import kfold
from panelforge.methods.selectors.base import Panel, Selector
from panelforge.methods.steps import EVERY_OUTCOME, Shape, Training


class Lasso(Selector):
    title = "the lasso"
    words = (
        "the lasso, or the elastic net below a mix of 1 (here {l1_ratio:g}; Tibshirani 1996; "
        "Friedman et al. 2010)"
    )
    keys = ("l1_ratio", "penalties", "min_ratio", "equal_classes", "inner_folds", "inner_repeats")
    outcomes, sizes, own_model, takes_covariates = EVERY_OUTCOME, None, "lasso", True

    @property
    def _inner(self) -> tuple[int, int]:
        return self.options.inner_folds or 10, self.options.inner_repeats or 1

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        options, design, tests = self.options, training.design, []
        folds = min(self._inner[0], design.n_groups)
        if not sizes and folds > 1:
            assigned = kfold(design, folds, training.stream.child("lasso"), range(self._inner[1]))
            tests = [np.flatnonzero(own == fold) for own in assigned for fold in range(folds)]
        path, deviances = cross_validate(
            training.matrix,
            training.samples.outcome.response(balanced=options.equal_classes),
            tests,
            covariates=training.covariates,
            l1_ratio=options.l1_ratio,
            penalties=options.penalties,
            min_ratio=options.min_ratio,
            most_features=sizes[-1] if sizes else None,
            progress=lambda: training.progress("lasso path"),
        )
        active = path.coefficients.any(axis=2).sum(axis=1)
        outputs = training.samples.outcome.outputs
        if not sizes:
            return [_panel(path, int(deviances.argmin()), len(path.features), outputs)]
        # The last fit of that size; failing that, the largest coefficients of the first beyond it.
        steps = (
            np.flatnonzero(active == size)[-1:].tolist()
            or [np.argmax(np.append(active[:-1], size) >= size)]
            for size in sizes
        )
        return [
            _panel(path, int(step), size, outputs)
            for [step], size in zip(steps, sizes, strict=True)
        ]

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        paths = 1 if sizes else 1 + self._inner[0] * self._inner[1] / 2
        samples, outputs = shape.samples, shape.outputs if shape.outputs > 2 else 1
        active = min(sizes[-1] if sizes else 200, samples, shape.features)
        screening = samples * shape.features * (3e-9 + 3e-11 * active)
        gathering = samples * active * (4e-8 + 1e-11 * min(samples, 20_000))
        # Descent slows as the features come to outnumber the samples.
        solving = 4e-5 * active * outputs * (active / samples) ** 4
        return paths * (2e-3 + screening + gathering + solving)


def _panel(path: Path, step: int, size: int, outputs: int) -> Panel:
    strengths = np.square(path.coefficients[step]).sum(axis=1)
    kept = np.argsort(-strengths, kind="stable")[: min(size, np.count_nonzero(strengths))]
    columns, weights = path.features[kept], path.coefficients[step, kept].T
    if not len(kept):  # a model needs a feature, if only one that it ignores
        columns, weights = np.append(path.features, 0)[:1], np.zeros((len(weights), 1))
    intercepts = path.intercepts[step]
    if len(weights) < outputs:  # two classes have one set of weights, for the second
        weights, intercepts = np.vstack([0 * weights, weights]), np.r_[0.0, intercepts]
    return Panel(
        columns, fitted={"weights": np.ascontiguousarray(weights), "intercepts": intercepts}
    )
