"""Rank the features one by one. Ties go to the earlier, and constant features come last."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers.binary import contrasts_of
from panelforge.methods.kernels.moments import moments_of_all
from panelforge.methods.kernels.univariate import REST, S2N, F, Splits, T, best_features
from panelforge.methods.matrix import Matrix, by_columns
from panelforge.methods.preprocess.profiles import Profiles
from panelforge.methods.resampling.design import Design
from panelforge.methods.selectors.base import Panel, Selector
from panelforge.methods.steps import EVERY_OUTCOME, Shape, Training


class _Univariate(Selector):
    keys = ("per_classifier",)
    statistic: ClassVar[int]

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        x, design, most = training.matrix, training.design, sizes[-1]
        whole = Splits(x, design.labels, design.n_classes, np.ones((1, len(design)), bool))
        if (residuals := training.samples.outcome.residuals(training.covariates)) is not None:
            ranking = _by_correlation(x, residuals, most)
        elif self.options.per_classifier:
            contrasts = contrasts_of(self.model.scheme(self.options), design.n_classes)
            statistic = S2N if self.statistic == S2N else T
            ranking = best_features(whole, statistic, contrasts, most, signed=False)[0][0]
        else:
            ranking = self._rank(whole, np.ones((1, design.n_classes), bool), most)[0][0]
        return [Panel.leading(ranking, size) for size in sizes]

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        each = 3e-10 if shape.outputs > 1 else 1e-9
        return each * shape.features * (shape.samples + 10 * (shape.outputs - 1))

    @property
    def ranks_splits(self) -> bool:
        return not self.options.per_classifier

    def rank_splits(
        self, profiles: Profiles, design: Design, trains: Bools, barred: Bools | None, size: int
    ) -> tuple[Ints, Ints]:
        fixing = (profiles.floors(trains), profiles.impute, barred)
        splits = Splits(profiles.values, design.labels, design.n_classes, trains, *fixing)
        return self._rank(splits, design.present_in(trains), size)

    def _rank(self, splits: Splits, present: Bools, size: int) -> tuple[Ints, Ints]:
        """F gives one ranking, and so does t between two classes. Otherwise each class in turn
        takes its highest feature against the rest."""
        joint = (self.statistic == F) | ((self.statistic == T) & (present.sum(axis=1) <= 2))
        ranked = np.zeros((len(present), size), dtype=np.int64)
        if joint.any():
            found, constant = best_features(splits, F, contrasts_of("ova", 2), size, signed=False)
            ranked[:] = found[:, 0]
        if not joint.all():
            contrasts = np.array([(code, REST) for code in range(present.shape[1])])
            found, constant = best_features(splits, self.statistic, contrasts, size, signed=True)
            for split in np.flatnonzero(~joint):
                turns = found[split, present[split]].T.ravel().tolist()
                ranked[split] = list(dict.fromkeys(turns))[:size]
        return ranked, constant


def _by_correlation(x: Matrix, residuals: Floats, size: int) -> Ints:
    """With a value this ranks as t does; with martingale residuals, nearly as Cox's score test."""
    scores = np.empty(x.shape[1])
    for columns, block in by_columns(x):
        spreads = moments_of_all(block)[1]
        scores[columns] = (residuals @ block) ** 2 / np.where(spreads > 1e-9, spreads, np.inf)
    leading = np.sort(np.argpartition(-scores, size - 1)[:size])
    return np.asarray(leading[np.argsort(-scores[leading], kind="stable")])


class ByT(_Univariate):
    title = "the strongest features one by one"
    words = "the features most associated with the outcome one by one (t or score statistic)"
    outcomes, statistic = EVERY_OUTCOME, T


class ByF(_Univariate):
    title = "the features of largest F"
    words = "the features of largest one-way F"
    statistic = F


class BySignalToNoise(_Univariate):
    title = "each class’s clearest features"
    words = "each class’s features of best signal to noise, in turn (Golub et al. 1999)"
    statistic = S2N
