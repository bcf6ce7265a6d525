"""The `[markers]` table."""

from typing import ClassVar, Literal, TypeAlias

from pydantic import Field

from panelforge.tasks.spec import AnalysisSpec

MarkerStatistic: TypeAlias = Literal[
    "moderated_t", "moderated_f", "cox", "linear", "t", "welch", "s2n", "f", "wilcoxon", "paired"
]


class MarkersSpec(AnalysisSpec):
    analysis: ClassVar[str] = "panelforge.tasks.markers.analysis:Markers"

    statistic: MarkerStatistic | None = Field(
        None,
        description="Default: moderated_t for two classes, moderated_f for more, cox for a time "
        "and linear for a value.",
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
