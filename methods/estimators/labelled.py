"""scikit-learn's arguments as the methods take them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from panelforge.methods.arrays import Floats
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream


def read_labelled(
    estimator: Any, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
) -> tuple[Floats, NDArray[Any], Design]:
    """The checked matrix, the sorted classes and the design."""
    x, labels = validate_data(estimator, X, y, dtype=np.float64, order="C")
    check_classification_targets(labels)
    check_consistent_length(x, groups)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"{type(estimator).__name__} needs two classes, but y has one class.")
    return x, classes, Design.of(codes, groups)


def stream_of(random_state: Any) -> Stream:
    return Stream(int(check_random_state(random_state).randint(2**31)))
