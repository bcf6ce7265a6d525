"""The `[preprocess]` table as a transformer."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats
from panelforge.methods.preprocess.kinds import Transform, choose_transform
from panelforge.methods.preprocess.scaling import Recipe, learn_scaling, transform_samples


class Preprocessor(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Clip, take logarithms, filter, fill gaps and standardise, all as learnt in `fit`.

    `log` is the job file's `transform`, a name that scikit-learn keeps for the method.
    """

    def __init__(
        self,
        *,
        log: Transform | Literal["auto"] = "auto",
        floor: float | None = None,
        ceiling: float | None = None,
        min_fold: float | None = None,
        min_range: float | None = None,
        impute: Literal["mean", "median"] = "mean",
        top_variance: int | None = None,
        standardize: bool = True,
    ) -> None:
        self.log = log
        self.floor = floor
        self.ceiling = ceiling
        self.min_fold = min_fold
        self.min_range = min_range
        self.impute = impute
        self.top_variance = top_variance
        self.standardize = standardize

    def _read(self, X: ArrayLike, *, reset: bool) -> Floats:
        checks = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan"}
        return np.asarray(validate_data(self, X, reset=reset, **checks))

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        if self.log not in ("auto", "none", "log2", "logcpm"):
            raise InputError(f"log must be auto, none, log2 or logcpm, not {self.log!r}.")
        if self.impute not in ("mean", "median"):
            raise InputError(f"impute must be mean or median, not {self.impute!r}.")
        x, settings = self._read(X, reset=True), self.get_params()
        del settings["log"]
        self.recipe_ = Recipe(choose_transform(x) if self.log == "auto" else self.log, **settings)
        self.scaling_ = learn_scaling(transform_samples(x, self.recipe_), np.arange(len(x)))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.scaling_.apply(
            transform_samples(self._read(X, reset=False), self.recipe_).values
        )

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        return np.asarray(super().get_feature_names_out(input_features)[self.scaling_.features])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
