"""The classifiers. Each takes scaled values, so put a `Preprocessor` before it."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import NEW_CLUSTER, Calls
from panelforge.methods.classifiers.fitting import fit_classifier
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.estimators.labelled import read_labelled, stream_of


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Parameters are named as in a job file's pipeline."""

    _name: ClassVar[str]

    def _settings(self) -> dict[str, Any]:
        return {"classifier": self._name, **self.get_params()}

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` stay together in any cross-validation inside the fit."""
        x, self.classes_, design = read_labelled(self, X, y, groups)
        settings = self._settings()
        stream = stream_of(settings.pop("random_state", 0))
        self.fitted_ = fit_classifier(ClassifierOptions.parse(settings), x.copy(), design, stream)
        return self

    def _calls(self, X: ArrayLike) -> Calls:
        check_is_fitted(self)
        return self.fitted_.predict(validate_data(self, X, reset=False, dtype=np.float64))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        calls = self._calls(X).predicted
        return np.asarray(self.classes_[calls])

    def confidence(self, X: ArrayLike) -> Floats:
        """As in `predictions.csv`."""
        return self._calls(X).confidence


class _Scoring(_Classifier):
    def decision_function(self, X: ArrayLike) -> Floats:
        """A score per class, or for two classes that of the second."""
        calls = self._calls(X)
        scores = calls.scores.copy()
        if len(self.classes_) == 2:
            return scores[:, 1]
        # Tied votes go to the first class, whatever the finer score says.
        called = (np.arange(len(scores)), calls.predicted)
        tops = scores.max(axis=1)
        scores[called] = np.where(scores[called] < tops, np.nextafter(tops, np.inf), tops)
        return scores


class _Discriminant(_Scoring):
    def predict_proba(self, X: ArrayLike) -> Floats:
        return np.asarray(self._calls(X).probabilities)


class DLDA(_Discriminant):
    """Diagonal linear discriminant analysis, without priors."""

    _name = "dlda"


class MLHD(_Discriminant):
    """The linear discriminant on the full pooled covariance, without priors."""

    _name = "mlhd"


class ShrunkenCentroids(_Discriminant):
    """As pamr. Without a `threshold`, cross-validation inside `fit` chooses it."""

    _name = "nsc"

    def __init__(
        self,
        *,
        threshold: float | None = None,
        inner_folds: int = 5,
        inner_repeats: int = 2,
        random_state: int | None = 0,
    ) -> None:
        self.threshold = threshold
        self.inner_folds = inner_folds
        self.inner_repeats = inner_repeats
        self.random_state = random_state


class SVM(_Scoring):
    """Soft-margin SVMs, one versus all ("ova") or all pairs ("ap")."""

    def __init__(
        self,
        *,
        multiclass: str = "ova",
        c: float = 1.0,
        kernel: str = "linear",
        gamma: float | None = None,
        degree: int = 3,
    ) -> None:
        self.multiclass = multiclass
        self.c = c
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = self.get_params()
        return {"classifier": f"svm_{settings.pop('multiclass')}", **settings}


class WeightedVoting(_Scoring):
    """Golub's votes, weighted by signal to noise."""

    _name = "weighted_voting"

    def __init__(self, *, multiclass: str = "ova") -> None:
        self.multiclass = multiclass


class KNN(_Scoring):
    """The k nearest neighbours, by Euclidean or correlation distance."""

    _name = "knn"

    def __init__(self, *, k: int = 3, distance: str = "euclidean", multiclass: str = "ova") -> None:
        self.k = k
        self.distance = distance
        self.multiclass = multiclass


class ClusterMap(_Classifier):
    """Petricoin's map of amplitudes, which should not be standardised.

    A sample outside every cluster gets `outlier_label`: by default "new cluster" among text
    labels and −1 among numbers.
    """

    _name = "cluster_map"

    def __init__(self, *, outlier_label: object = None) -> None:
        self.outlier_label = outlier_label

    def _settings(self) -> dict[str, Any]:
        return {"classifier": self._name}

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        calls, outlier = self._calls(X).predicted, self.outlier_label
        if outlier is None:
            outlier = NEW_CLUSTER if self.classes_.dtype.kind in "OUS" else -1
        return np.asarray(np.append(self.classes_, np.array([outlier]))[calls])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # it sees a sample's shape, not its level
        return tags
