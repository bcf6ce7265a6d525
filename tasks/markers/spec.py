"""The `[markers]` table."""

from typing import ClassVar, Literal

from pydantic import Field

from panelforge.tasks.spec import AnalysisSpec


class MarkersSpec(AnalysisSpec):
    analysis: ClassVar[str] = "panelforge.tasks.markers.analysis:Markers"

    statistic: Literal["t", "welch", "s2n", "f", "wilcoxon", "paired"] | None = Field(
        None, description="Default: t (equal variance) for two classes, s2n for more."
    )
    permutations: int = Field(
        10_000,
        ge=1,
        le=100_000_000,
        description="Label shuffles; if there are no more labellings than this, all are used.",
    )
    sd_floor: bool = Field(False, description="s2n: raise each SD to 0.2 of its class's mean.")
    ranks: int = Field(
        20, ge=0, le=1000, description="Ranks per class in Golub's rank-wise test; 0 skips it."
    )
    alpha: float = Field(
        0.05, gt=0, lt=1, description="The level at which the summary counts markers."
    )
