"""What `markers/summary` and its figure documents hold. Imports nothing heavy."""

from typing import Literal

from pydantic import BaseModel, Field

from panelforge.tasks.markers.spec import MarkerStatistic


class Marker(BaseModel, frozen=True, serialize_by_alias=True):
    """A row of `markers.csv`. Columns that the statistic does not give are None."""

    feature: str
    class_name: str = Field(alias="class")
    statistic: float | None
    p: float
    p_maxt: float
    fdr: float
    effect: float | None
    effect_size: float | None
    mean_class: float | None = None
    mean_rest: float | None = None
    highest_class: str | None = None
    n: int
    direction: Literal["up", "down", ""]
    note: str
    hazard_ratio: float | None = None
    hazard_ratio_low: float | None = None
    hazard_ratio_high: float | None = None
    detected_class: float | None = None
    detected_rest: float | None = None
    symbol: str | None = None
    description: str | None = None


class MarkerCounts(BaseModel, frozen=True):
    """How many tests are at or below `alpha`."""

    p_maxt: int
    fdr: int


class MarkersSummary(BaseModel, frozen=True):
    headline: list[str]
    warnings: list[str]
    methods: str = ""
    """A paragraph for a paper."""
    outcome: Literal["classes", "time", "value"] = "classes"
    statistic: MarkerStatistic
    covariates: list[str] = []
    """Those that the statistic allows for."""
    permutations: int
    exact: bool
    pooled_permutations: int
    ranked_permutations: int
    fdr_from: Literal["permutations", "distribution"] = "permutations"
    features: int
    low_counts: int = 0
    """Features that had too few reads to be among those tested."""
    tests: int
    detection_tests: int = 0
    """Features whose detection was tested too."""
    alpha: float
    significant_maxt: int
    significant_fdr: int
    constant_features: int
    untested: int
    by_class: dict[str, MarkerCounts]
    top: list[Marker]


class Heatmap(BaseModel, frozen=True):
    """`figures/heatmap`. A time or a value has bands of samples in place of classes."""

    features: list[str]
    labels: list[str] = []
    """Each feature's symbol, or else its id."""
    classes: list[str]
    sizes: list[int]
    """The samples shown of each class."""
    samples: int
    z: list[list[float | None]]
    """Features × samples shown."""


class Volcano(BaseModel, frozen=True):
    """`figures/volcano`: the strongest tests, then an even sample of the rest."""

    effect: list[float | None]
    statistic: list[float | None]
    level: list[int]
    """2 where maxT is passed, 1 where the FDR is, else 0."""
    names: list[str]
    """The ids of the first few points."""
    labels: list[str] = []
    """Their symbols, or else their ids."""
    tests: int


class NullCurve(BaseModel, frozen=True):
    """`figures/null`: how many tests reach each size of statistic."""

    steps: list[float | None]
    observed: list[int]
    shuffled: list[float | None]
