"""The classifiers. Each takes scaled values, so put a `Preprocessor` before it."""

from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.fitting import Fitted
from panelforge.methods.estimators.labelled import read_labelled
from panelforge.methods.outcomes.predictions import NEW_CLUSTER, Calls
from panelforge.methods.pipelines.options import PipelineOptions
from panelforge.methods.selectors.registry import selector_class


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A view of the model that a job fits. Parameters are named as in a job file's pipeline.

    Attributes
    ----------
    classes_ : the sorted labels.
    fitted_ : the model, whose `model.weights` are what a model file stores.
    features_ : the columns that it reads.
    """

    _name: ClassVar[str]

    def pipeline_keys(self) -> dict[str, Any]:
        """The same model as a job's pipeline names it."""
        own = {
            key: value
            for key, value in self.get_params().items()
            if key in PipelineOptions.model_fields
        }
        return {"classifier": self._name, **own}

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` stay together in any cross-validation inside the fit."""
        training, self.classes_ = read_labelled(self, X, y, groups)
        options, count = PipelineOptions.parse(self.pipeline_keys()), len(self.classes_)
        self.features_ = np.arange(training.x.shape[1])
        if options.selector:
            [panel] = selector_class(options.selector)(options).path(training, options.sizes or ())
            self.features_ = panel.columns
            training = replace(training, matrix=training.x[:, panel.columns], fitted=panel.fitted)
        self.fitted_ = Fitted.of(options, training, np.arange(count), count)
        return self

    def _calls(self, X: ArrayLike) -> Calls:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=np.float64)
        return cast(Calls, self.fitted_.predict(x.take(self.features_, axis=1)))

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


class LDA(_Discriminant):
    """The linear discriminant with its covariance shrunk towards the diagonal, without priors."""

    _name = "lda"


class Logistic(_Discriminant):
    """Logistic regression with a ridge penalty.

    Parameters
    ----------
    c : one over the penalty, as scikit-learn's `C`.
    equal_classes : weigh the classes equally.
    """

    _name = "logistic"

    def __init__(self, *, c: float = 1.0, equal_classes: bool = False) -> None:
        self.c = c
        self.equal_classes = equal_classes


class Lasso(_Discriminant):
    """The logistic or grouped multinomial lasso, as glmnet fits it. `features_` is its panel.

    Parameters
    ----------
    size : the panel's size. None lets cross-validation inside `fit` choose the penalty.
    l1_ratio : below 1, the elastic net's mix.
    inner_folds, random_state : of that cross-validation.
    equal_classes : weigh the classes equally.
    """

    _name = "lasso"

    def __init__(
        self,
        size: int | None = None,
        *,
        l1_ratio: float = 1.0,
        inner_folds: int = 10,
        equal_classes: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.size = size
        self.l1_ratio = l1_ratio
        self.inner_folds = inner_folds
        self.equal_classes = equal_classes
        self.random_state = random_state

    def pipeline_keys(self) -> dict[str, Any]:
        return super().pipeline_keys() | {"selector": "lasso", "sizes": self.size}


class MLHD(_Discriminant):
    """The linear discriminant on the full pooled covariance, without priors."""

    _name = "mlhd"


class ShrunkenCentroids(_Discriminant):
    """Nearest shrunken centroids, as pamr.

    Parameters
    ----------
    threshold : the shrinkage. None lets cross-validation inside `fit` choose it.
    inner_folds, inner_repeats, random_state : of that cross-validation.
    """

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
    """Soft-margin SVMs.

    Parameters
    ----------
    multiclass : one versus all ("ova") or all pairs ("ap").
    c : the cost; 1e6 is a hard margin.
    kernel : "linear", "poly" or "rbf".
    gamma : a curved kernel's scale; None is one over the features.
    degree : of the "poly" kernel.
    """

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

    def pipeline_keys(self) -> dict[str, Any]:
        settings: dict[str, Any] = self.get_params()
        return {"classifier": f"svm_{settings.pop('multiclass')}", **settings}


class WeightedVoting(_Scoring):
    """Golub's votes, weighted by signal to noise.

    Parameters
    ----------
    multiclass : one versus all ("ova") or all pairs ("ap").
    """

    _name = "weighted_voting"

    def __init__(self, *, multiclass: str = "ova") -> None:
        self.multiclass = multiclass


class KNN(_Scoring):
    """Nearest neighbours.

    Parameters
    ----------
    k : how many vote.
    distance : "euclidean" or "correlation".
    multiclass : one versus all ("ova") or all pairs ("ap").
    """

    _name = "knn"

    def __init__(self, *, k: int = 3, distance: str = "euclidean", multiclass: str = "ova") -> None:
        self.k = k
        self.distance = distance
        self.multiclass = multiclass


class ClusterMap(_Classifier):
    """Petricoin's map of amplitudes, which should not be standardised.

    Parameters
    ----------
    outlier_label : for a sample outside every cluster. None is "new cluster" among text labels,
        and −1 among numbers.
    """

    _name = "cluster_map"

    def __init__(self, *, outlier_label: object = None) -> None:
        self.outlier_label = outlier_label

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        calls, outlier = self._calls(X).predicted, self.outlier_label
        if outlier is None:
            outlier = NEW_CLUSTER if self.classes_.dtype.kind in "OUS" else -1
        return np.asarray(np.append(self.classes_, np.array([outlier]))[calls])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # it sees a sample's shape, not its level
        return tags
