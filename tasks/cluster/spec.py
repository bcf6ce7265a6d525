"""The `[cluster]` table."""

from typing import ClassVar

from pydantic import Field

from panelforge.tasks.spec import AnalysisSpec

MOST_CLUSTERS = 200


class ClusterSpec(AnalysisSpec):
    analysis: ClassVar[str] = "panelforge.tasks.cluster.analysis:Cluster"
    needs_labels: ClassVar[bool] = False

    clusters: int | None = Field(
        None,
        ge=2,
        le=MOST_CLUSTERS,
        description="How many to cut. Default: one per class, or the best silhouette.",
    )
    max_clusters: int = Field(
        10, ge=2, le=MOST_CLUSTERS, description="Compare the cuts from 2 clusters up to this many."
    )
    resamples: int = Field(
        100, ge=0, le=10_000, description="Subsamples that are clustered again; 0 skips consensus."
    )
    subsample: float = Field(
        0.8, ge=0.2, lt=1, description="The share of samples, or of groups, in each subsample."
    )
    som_rows: int = Field(5, ge=1, le=30, description="Rows of the self-organising map.")
    som_columns: int = Field(5, ge=1, le=30, description="Columns of the self-organising map.")
    som_epochs: int = Field(
        40, ge=0, le=1000, description="Passes of the map over the samples; 0 skips the map."
    )
