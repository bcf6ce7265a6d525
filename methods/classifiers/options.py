"""A classifier's name and settings."""

from typing import Any, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from panelforge.core.errors import listing
from panelforge.core.options import Options
from panelforge.methods.classifiers import registry

Multiclass: TypeAlias = Literal["ova", "ap"]


class ClassifierOptions(Options):
    classifier: str = Field(
        "dlda",
        description=f"One of {', '.join(registry.BUILT_IN)}; a scikit-learn classifier such as "
        "LogisticRegression; or an installed plug-in.",
    )
    c: float = Field(
        1.0, gt=0, le=1e9, description="SVMs and RFE: the cost C. 1e6 is a hard margin."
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
    inner_folds: int = Field(5, ge=2, le=100, description="nsc: folds that choose the threshold.")
    inner_repeats: int = Field(2, ge=1, le=1000, description="nsc: repeats of those folds.")
    parameters: dict[str, Any] = Field(
        {}, description="A scikit-learn or plug-in classifier's own parameters."
    )

    @property
    def scheme(self) -> Multiclass:
        """How its machines, and those of RFE, share out the classes."""
        return "ap" if self.classifier == "svm_ap" else self.multiclass

    def _keys_in_use(self) -> set[str]:
        used = set(registry.entry(self.classifier).options)
        return used - {"linear": {"gamma", "degree"}, "rbf": {"degree"}}.get(self.kernel, set())

    @model_validator(mode="after")
    def _every_setting_is_used(self) -> Self:
        used = {"classifier"} | self._keys_in_use()
        idle = [
            key
            for key, field in ClassifierOptions.model_fields.items()
            if key not in used and getattr(self, key) != field.default
        ]
        if idle:
            raise ValueError(f"{listing(idle)} would have no effect on this {self.classifier}")
        return self
