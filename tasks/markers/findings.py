"""The counts of a finished permutation test as tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.markers.effects import ClassMoments
from panelforge.methods.markers.max_t import Counts, PermutationTest
from panelforge.methods.markers.statistics import fewest_values
from panelforge.tasks.context import Context

CONSTANT, TOO_FEW = "constant", "too few values"


@dataclass(frozen=True, eq=False)
class Findings:
    context: Context
    features: Ints
    """The study's columns that were tested."""
    values: Floats
    test: PermutationTest
    counts: Counts

    @cached_property
    def markers(self) -> pd.DataFrame:
        """A row per feature and contrast, strongest first."""
        return self.located.drop(columns="column")

    @cached_property
    def located(self) -> pd.DataFrame:
        """`markers` with each feature's column in the study."""
        contrasts, study = self.test.contrasts, self.context.study
        significance = self.test.significance(self.counts)
        statistic = contrasts.scores(self.test.squares)
        if self.context.positive == 0 and contrasts.statistic != "f":
            statistic = 0.0 - statistic
        effects, too_few = self._overall() if contrasts.statistic == "f" else self._against_rest()
        constant = np.fmax.reduce(self.values) == np.fmin.reduce(self.values)
        statistic[too_few] = np.nan
        signs = np.sign(np.nan_to_num(statistic)).astype(np.int64) * (contrasts.statistic != "f")
        columns = {
            "statistic": statistic,
            "p": significance.p,
            "p_maxt": significance.p_maxt,
            "fdr": significance.fdr,
            **effects,
        }
        order = np.argsort(-np.abs(statistic), axis=None, kind="stable")
        row, place = np.divmod(order, len(self.features))
        notes = np.where(too_few, 2, constant).ravel()[order]
        frame = {
            "feature": _named(self.features[place], study.features),
            "class": _named(row, self._contrast_names),
            **{name: column.ravel()[order] for name, column in columns.items()},
            "direction": _named(signs.ravel()[order] + 1, ["down", "", "up"]),
            "note": _named(notes, ["", CONSTANT, TOO_FEW]),
            "column": self.features[place],
        }
        return pd.DataFrame(frame, copy=False)

    @property
    def _contrast_names(self) -> list[str]:
        study = self.context.study
        if self.test.contrasts.statistic == "f":
            return [""]
        return study.classes if study.positive is None else [study.positive]

    @cached_property
    def _moments(self) -> ClassMoments:
        contrasts = self.test.contrasts
        return ClassMoments.of(self.values, contrasts.labels, contrasts.n_classes)

    def _against_rest(self) -> tuple[dict[str, Any], Any]:
        own, rest = self._moments, self._moments.rests()
        contrasts, positive = self.test.contrasts, self.context.positive
        sizes = own.cohens_d(rest)
        if contrasts.statistic == "paired":
            halves = ClassMoments.of(contrasts.values, contrasts.labels, 2)
            sizes = halves.cohens_d(halves.rests()) / 2  # the mean difference over its SD
        counts = own.counts + rest.counts
        too_few = np.minimum(own.counts, rest.counts) < fewest_values(contrasts.statistic)
        rows = slice(None) if positive is None else slice(positive, positive + 1)
        effects = {
            "effect": (own.means - rest.means)[rows],
            "effect_size": sizes[rows],
            "mean_class": own.means[rows],
            "mean_rest": rest.means[rows],
            "n": counts[rows].astype(np.int64),
        }
        return effects, (too_few | (counts < 3))[rows]

    def _overall(self) -> tuple[dict[str, Any], Any]:
        moments = self._moments
        highest = np.nan_to_num(moments.means, nan=-np.inf).argmax(axis=0)
        counts, present = moments.counts.sum(axis=0), (moments.counts > 0).sum(axis=0)
        effects = {
            "effect": np.fmax.reduce(moments.means) - np.fmin.reduce(moments.means),
            "effect_size": moments.eta_squared(),
            "highest_class": np.array(self.context.study.classes, dtype=object)[highest],
            "n": counts.astype(np.int64),
        }
        return effects, ((present < 2) | (counts <= present))[None]

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Golub's test: each class's k-th best marker beside the k-th best of shuffled labels."""
        test, study = self.test.rank_test(self.counts["best"]), self.context.study
        sides, ranks = test.observed.shape
        names = [study.classes[code] if code >= 0 else "" for code in test.classes]
        levels = zip(("level_1", "level_5", "level_50"), test.levels, strict=True)
        frame = {
            "class": np.repeat(names, ranks),
            "rank": np.tile(np.arange(1, ranks + 1), sides),
            "feature": [study.features[int(at)] for at in self.features[test.features].flat],
            "statistic": test.observed.ravel(),
            **{name: level.ravel() for name, level in levels},
            "p": test.p.ravel(),
        }
        return pd.DataFrame(frame)


def _named(codes: Ints, names: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, categories=pd.Index(names))
