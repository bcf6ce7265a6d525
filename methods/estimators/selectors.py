"""The selectors. Each takes scaled values and keeps one panel."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.estimators.labelled import read_labelled
from panelforge.methods.pipelines.options import PipelineOptions
from panelforge.methods.selectors.base import Selector
from panelforge.methods.selectors.registry import selector_class

_STATISTICS = ("t", "f", "s2n")


class _Keeper(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    panel_: Ints

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.panel_)


class PanelSelector(_Keeper):
    """A view of the selector that a job runs.

    Attributes
    ----------
    panel_ : its columns, best first where that means anything.
    """

    size: int

    def _keys(self) -> dict[str, Any]:
        raise NotImplementedError

    def _selector(self, size: int) -> Selector:
        options = PipelineOptions.parse({"classifier": "dlda"} | self._keys())
        return selector_class(str(options.selector))(options)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        if not isinstance(self.size, int | np.integer) or self.size < 1:
            raise InputError(f"size must be a whole number from 1, not {self.size!r}.")
        training, _ = read_labelled(self, X, y, groups)
        size = min(int(self.size), training.x.shape[1])
        self.panel_ = self._selector(size).path(training, [size])[0].columns
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class UnivariateSelector(PanelSelector):
    """The best features by one statistic.

    Parameters
    ----------
    size : features to keep.
    statistic : "t", "f" or "s2n".
    """

    def __init__(self, size: int = 30, *, statistic: str = "t") -> None:
        self.size = size
        self.statistic = statistic

    def _keys(self) -> dict[str, Any]:
        if self.statistic not in _STATISTICS:
            hint = suggestion(str(self.statistic), _STATISTICS)
            raise InputError(f"unknown statistic {self.statistic!r}. {hint}")
        return {"selector": self.statistic}


class RFESelector(PanelSelector):
    """Joint SVM-RFE, which drops a tenth of the remaining features in each round.

    Parameters
    ----------
    size : features to keep.
    c : the SVMs' cost.
    multiclass : one versus all ("ova") or all pairs ("ap").
    """

    def __init__(self, size: int = 30, *, c: float = 1.0, multiclass: str = "ova") -> None:
        self.size = size
        self.c = c
        self.multiclass = multiclass

    def _keys(self) -> dict[str, Any]:
        return {"selector": "rfe", "classifier": f"svm_{self.multiclass}", "c": self.c}


class LassoSelector(PanelSelector):
    """The features of the lasso's path when it has `size` of them, or as near as it gets.

    Parameters
    ----------
    size : features to keep.
    l1_ratio : below 1, the elastic net's mix.
    """

    def __init__(self, size: int = 30, *, l1_ratio: float = 1.0) -> None:
        self.size = size
        self.l1_ratio = l1_ratio

    def _keys(self) -> dict[str, Any]:
        return {"selector": "lasso", "l1_ratio": self.l1_ratio}


class FixedSelector(_Keeper):
    """A published signature.

    Parameters
    ----------
    features : column names of a DataFrame, or positions.
    """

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
