"""The settings of selectors and models. A job file gives them flat; each step reads its `keys`."""

from typing import Any, Literal, TypeAlias

from pydantic import Field

from panelforge.core.options import FeatureList, Options
from panelforge.methods.classifiers import registry as classifiers

Multiclass: TypeAlias = Literal["ova", "ap"]


class StepOptions(Options):
    classifier: str | None = Field(
        None,
        description=f"One of {', '.join(classifiers.BUILT_IN)}; a scikit-learn classifier such as "
        "LogisticRegression; or an installed plug-in. Default: dlda, cox or linear, by the "
        "outcome; after the lasso, its own fit.",
    )
    c: float = Field(
        1.0, gt=0, le=1e9, description="SVMs, RFE and logistic: the cost C. 1e6 is a hard margin."
    )
    kernel: Literal["linear", "poly", "rbf"] = Field("linear", description="SVMs: the kernel.")
    gamma: float | None = Field(
        None, gt=0, description="poly and rbf kernels: the scale. Default: 1 over the features."
    )
    degree: int = Field(3, ge=1, le=10, description="poly kernel: the degree.")
    k: int = Field(3, ge=1, le=10_000, description="knn: the number of neighbours.")
    distance: Literal["euclidean", "correlation"] = Field(
        "euclidean", description="knn: the distance between samples."
    )
    multiclass: Multiclass = Field(
        "ova", description="knn and weighted_voting: one versus all (ova) or all pairs (ap)."
    )
    threshold: float | None = Field(
        None, ge=0, description="nsc: the shrinkage. Default: chosen by inner cross-validation."
    )
    ridge: float | None = Field(
        None, gt=0, description="cox and linear: the ridge penalty. Default: from the panel's size."
    )
    l1_ratio: float = Field(1.0, gt=0, le=1, description="lasso: below 1, the elastic net's mix.")
    penalties: int = Field(100, ge=2, le=10_000, description="lasso: the length of its path.")
    min_ratio: float = Field(
        0.01, gt=0, lt=1, description="lasso: the path's last penalty, as a share of the first."
    )
    equal_classes: bool = Field(False, description="lasso and logistic: weigh the classes equally.")
    inner_folds: int | None = Field(
        None,
        ge=2,
        le=100,
        description="Folds that choose nsc's threshold or, with no sizes, the lasso's penalty. "
        "Default: 5 and 10.",
    )
    inner_repeats: int | None = Field(
        None, ge=1, le=1000, description="Repeats of those folds. Default: 2 and 1."
    )
    per_classifier: bool | None = Field(
        None,
        description="Give each binary classifier its own features; a size is then per classifier. "
        "Default: on for rfe with an SVM. Off makes rfe joint.",
    )
    features: FeatureList | None = Field(
        None, description="fixed: the signature's feature ids, or a file with one to a line."
    )
    parameters: dict[str, Any] = Field(
        {}, description="A scikit-learn or plug-in classifier's own parameters."
    )
