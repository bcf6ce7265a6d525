"""The `[preprocess]` table as a transformer."""

from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats
from panelforge.methods.preprocess.kinds import TRANSFORMS, infer_kind
from panelforge.methods.preprocess.profiles import transform_samples
from panelforge.methods.preprocess.recipe import Impute, Recipe, Transform
from panelforge.methods.preprocess.scaling import learn_scaling


class Preprocessor(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Clip, take logarithms, filter, fill gaps and standardise, all as learnt in `fit`.

    Parameters
    ----------
    log : the job file's `transform`, a name that scikit-learn keeps for the method.
    floor, ceiling : limits that values are clipped to, before a logarithm.
    min_fold, min_range : keep features whose largest value exceeds their least by so much.
    impute : "mean", "median", "low" or "high".
    top_variance : keep this many features, those of highest variance.
    standardize : scale each feature by its training mean and SD.

    Attributes
    ----------
    recipe_ : the settled steps.
    reference_ : the reference features of "tmm" and "rank", or None.
    scaling_ : the kept `features`, with each one's `fill`, `centre` and `spread`.
    """

    def __init__(
        self,
        *,
        log: Transform | Literal["auto"] = "auto",
        floor: float | None = None,
        ceiling: float | None = None,
        min_fold: float | None = None,
        min_range: float | None = None,
        impute: Impute = "mean",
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
        for key, known in (("log", ("auto", *get_args(Transform))), ("impute", get_args(Impute))):
            if getattr(self, key) not in known:
                raise InputError(
                    f"{key} must be one of {', '.join(known)}, not {getattr(self, key)!r}."
                )
        x, settings = self._read(X, reset=True), self.get_params()
        del settings["log"]
        self.recipe_ = Recipe(
            TRANSFORMS[infer_kind(x)] if self.log == "auto" else self.log, **settings
        )
        profiles = transform_samples(x, self.recipe_).normalised(np.arange(len(x)))
        self.reference_, self.scaling_ = (
            profiles.reference,
            learn_scaling(profiles, np.arange(len(x))),
        )
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        values = transform_samples(self._read(X, reset=False), self.recipe_).values
        if self.reference_:
            values = self.reference_.apply(values, values.take(self.reference_.features, axis=1))
        return self.scaling_.apply(values)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        return np.asarray(super().get_feature_names_out(input_features)[self.scaling_.features])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
