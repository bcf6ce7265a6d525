"""What `cluster/summary` and its figure documents hold. Imports nothing heavy."""

from typing import Literal, TypeAlias

from pydantic import BaseModel

ClustersFrom: TypeAlias = Literal["job", "labels", "silhouette"]


class ClassAgreement(BaseModel, frozen=True):
    """Of a grouping with the classes; None without them."""

    adjusted_rand: float | None
    purity: float | None


class ClusterRow(BaseModel, frozen=True):
    """A row of `clusters.csv`."""

    cluster: int
    samples: int
    silhouette: float
    stability: float | None = None
    consensus: float | None = None
    main_class: str | None = None
    purity: float | None = None


class ClusterSummary(BaseModel, frozen=True):
    headline: list[str]
    warnings: list[str]
    methods: str = ""
    """A paragraph for a paper."""
    clusters: int
    clusters_from: ClustersFrom | None = None
    """What set their number."""
    features: int
    silhouette: float
    adjusted_rand: float | None
    purity: float | None
    batch_adjusted_rand: float | None
    stable_clusters: int | None
    som: ClassAgreement | None
    by_cluster: list[ClusterRow]


class Dendrogram(BaseModel, frozen=True):
    """`figures/dendrogram`. Merges are numbered as SciPy numbers them."""

    merges: list[tuple[int, int]]
    heights: list[float | None]
    order: list[int]
    samples: list[str]
    clusters: list[int]
    classes: list[str]
    labels: list[int] | None
    """Each sample's place in `classes`."""


class CutCurves(BaseModel, frozen=True):
    """`figures/cuts`: the columns of `cuts.csv`."""

    chosen: int
    clusters: list[int]
    silhouette: list[float | None]
    stability: list[float | None] | None = None
    adjusted_rand: list[float | None] | None = None


class MapCounts(BaseModel, frozen=True):
    """`figures/som`."""

    shape: tuple[int, int]
    classes: list[str] | None
    counts: list[list[int]]
    """Units, row by row, × classes. Empty units at the end are left out."""


class ConsensusMatrix(BaseModel, frozen=True):
    """`figures/consensus`, for evenly spaced samples in the order of the tree."""

    shares: list[list[float | None]]
    clusters: list[int]
