"""The selectors. Each takes scaled values and keeps one panel."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.estimators.labelled import read_labelled
from panelforge.methods.resampling.design import Design
from panelforge.methods.selection import UNIVARIATE, rank_features


class _Keeper(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    panel_: Ints

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.panel_)


class PanelSelector(_Keeper):
    """Chooses by the labels. After `fit`, `panel_` holds its columns, best first."""

    size: int

    def _select(self, x: Floats, design: Design, size: int) -> Ints:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        if not isinstance(self.size, int | np.integer) or self.size < 1:
            raise InputError(f"size must be a whole number from 1, not {self.size!r}.")
        x, _, design = read_labelled(self, X, y, groups)
        self.panel_ = self._select(x, design, min(int(self.size), x.shape[1]))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class UnivariateSelector(PanelSelector):
    """The best features by "t", "f" or "s2n"."""

    def __init__(self, size: int = 30, *, statistic: str = "t") -> None:
        self.size = size
        self.statistic = statistic

    def _select(self, x: Floats, design: Design, size: int) -> Ints:
        if self.statistic not in UNIVARIATE:
            hint = suggestion(str(self.statistic), UNIVARIATE)
            raise InputError(f"unknown statistic {self.statistic!r}. {hint}")
        return rank_features(self.statistic, x, design, size)


class RFESelector(PanelSelector):
    """Joint SVM-RFE, which drops a tenth of the remaining features in each round."""

    def __init__(self, size: int = 30, *, c: float = 1.0, multiclass: str = "ova") -> None:
        self.size = size
        self.c = c
        self.multiclass = multiclass

    def _select(self, x: Floats, design: Design, size: int) -> Ints:
        svm = ClassifierOptions.parse({"classifier": f"svm_{self.multiclass}", "c": self.c})
        return rank_features("rfe", x, design, size, c=svm.c, multiclass=svm.scheme)


class FixedSelector(_Keeper):
    """A published signature: column names of a DataFrame, or positions."""

    def __init__(self, features: Sequence[str | int] = (0,)) -> None:
        self.features = features

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        columns = range(validate_data(self, X).shape[1])
        names = getattr(self, "feature_names_in_", ())
        known: dict[str | int, int] = {at: at for at in columns}
        known |= {name: at for at, name in enumerate(names)}
        if missing := [name for name in self.features if name not in known]:
            raise InputError(f"X lacks features of the signature: {listing(missing, 50)}.")
        self.panel_ = np.array([known[name] for name in self.features])
        return self
