"""scikit-learn's arguments as the methods take them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.classes import Classes
from panelforge.methods.steps import Training
from panelforge.methods.streams import Stream


def read_labelled(
    estimator: Any, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
) -> tuple[Training, NDArray[Any]]:
    """The checked training set, and its sorted classes."""
    x, labels = validate_data(estimator, X, y, dtype=np.float64, order="C", copy=True)
    check_classification_targets(labels)
    check_consistent_length(x, groups)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"{type(estimator).__name__} needs two classes, but y has one class.")
    samples = Samples.of(Classes(list(map(str, classes)), codes), groups)
    seed = check_random_state(getattr(estimator, "random_state", 0)).randint(2**31)
    return Training(x, samples, Stream(int(seed))), classes
