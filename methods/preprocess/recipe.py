"""The resolved `[preprocess]` table."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

Transform: TypeAlias = Literal["none", "log2", "log1p", "logcpm", "tmm", "rank"]
Impute: TypeAlias = Literal["mean", "median", "low", "high"]


@dataclass(frozen=True)
class Recipe:
    transform: Transform = "none"
    floor: float | None = None
    ceiling: float | None = None
    min_fold: float | None = None
    min_range: float | None = None
    impute: Impute = "mean"
    top_variance: int | None = None
    standardize: bool = True
    baseline: bool = False
    normalize: bool = False
    peaks: bool = False
    references: int | None = None

    @property
    def needs_every_feature(self) -> bool:
        """A sample's value of one feature depends on all its others."""
        return self.transform == "logcpm" or self.baseline or self.normalize

    @property
    def needs_reference(self) -> bool:
        """A sample is measured against reference features, which training samples choose."""
        return self.transform in ("tmm", "rank") or self.references is not None

    @property
    def filters(self) -> bool:
        """Some features may be dropped before any is selected."""
        limits = (self.min_fold, self.min_range, self.top_variance)
        return self.peaks or self.transform == "tmm" or any(limit is not None for limit in limits)

    def unfiltered(self) -> "Recipe":
        return replace(self, min_fold=None, min_range=None, top_variance=None, peaks=False)
