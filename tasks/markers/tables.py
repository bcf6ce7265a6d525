"""The counts of a finished permutation test as tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from panelforge.methods.arrays import Ints
from panelforge.methods.markers.max_t import Counts
from panelforge.tasks.annotation import texts_at, with_symbols
from panelforge.tasks.markers.screen import NOTES, Scores, Screen


@dataclass(frozen=True, eq=False)
class MarkerTables:
    screen: Screen
    scores: Scores
    counts: Counts

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(-self.scores.strength, axis=None, kind="stable")

    @cached_property
    def places(self) -> Ints:
        """Each row's place among the features that were tested."""
        return np.asarray(self._order % self.scores.strength.shape[1])

    @cached_property
    def columns(self) -> Ints:
        """Each row's column of the study."""
        return self.screen.measurements.features[self.places]

    def ordered(self, cells: Any) -> Any:
        return np.broadcast_to(cells, self.scores.strength.shape).ravel()[self._order]

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row per feature and contrast, strongest first."""
        scores, screen = self.scores, self.screen
        signs = np.sign(np.nan_to_num(scores.signs)).astype(np.int64)
        frame = {
            "feature": _named(self.columns, screen.context.study.features),
            "class": _named(self.ordered(scores.classes), screen.class_names),
            **{name: self.ordered(cells) for name, cells in scores.columns.items()},
            "direction": _named(self.ordered(signs) + 1, ["down", "", "up"]),
            "note": _named(self.ordered(scores.notes), NOTES),
            **{name: self.ordered(cells) for name, cells in scores.extras.items()},
        }
        return with_symbols(pd.DataFrame(frame, copy=False), self.columns, screen.context.study)

    def markers(self) -> pd.DataFrame:
        """`results`, then the annotation."""
        study, frame = self.screen.context.study, dict(self.results.items())
        for title, texts in study.feature_columns.items():
            if title == "symbol" and list(texts) == list(study.symbols or ()):
                continue
            while title in frame:
                title += "_annotation"
            frame[title] = texts_at(texts, self.columns)
        return pd.DataFrame(frame, copy=False)

    def ranks(self) -> pd.DataFrame:
        """Golub's test: each class's k-th best marker beside the k-th best of shuffled labels."""
        screen = self.screen
        test, study = screen.test.rank_test(self.counts["best"]), screen.context.study
        sides, ranks = test.observed.shape
        names = [screen.side_names[code] if code >= 0 else "" for code in test.classes]
        levels = zip(("level_1", "level_5", "level_50"), test.levels, strict=True)
        columns = screen.tested_features[test.features].ravel()
        frame = {
            "class": np.repeat(names, ranks),
            "rank": np.tile(np.arange(1, ranks + 1), sides),
            "feature": [study.features[column] for column in columns.tolist()],
            "statistic": test.observed.ravel(),
            **{name: level.ravel() for name, level in levels},
            "p": test.p.ravel(),
        }
        return with_symbols(pd.DataFrame(frame), columns, study)


def _named(codes: Ints, names: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, categories=pd.Index(names))
