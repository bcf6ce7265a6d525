"""What `summary.json` holds under `search`, and the search's own figures."""

from pydantic import Field

from panelforge.tasks.evaluation.summary import EvaluationSummary, Interval, Measured, Record


class Check(Record):
    check: str
    flagged: bool = False
    finding: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


class Baseline(Measured):
    title: str = ""
    lead: Interval | None = None
    """The search's main measure less this one's, on the same folds and at the same size."""


class HeldOutCohorts(Measured):
    samples: int


class SearchSummary(EvaluationSummary):
    accuracy: float | None = None
    """Absent from `measures` when nothing was held out."""
    p: float | None = None
    search_score: float | None
    """From the samples that chose the panel, so never a figure to report."""
    search_scores: dict[str, float] | None
    search_score_p: float | None
    shuffled_search_score: float | None
    evaluations: int
    candidates: int
    """Features that the search could choose."""
    union: int
    reliable: int | None = None
    """Features that stability selection finds at an FDR of 10%."""
    stability: float | None = None
    baselines: dict[str, Baseline] = Field(default_factory=dict)
    checks: list[Check]
    holdout: HeldOutCohorts | None
    subtypes: dict[str, list[float]]
    median_citations: dict[str, float] | None = None


class MeanSpectra(Record):
    mz: list[float]
    classes: list[str]
    means: list[list[float]]
    chosen: list[float]


class NetworkFigure(Record):
    network: int
    p: float
    panel: list[str]
    reliable: list[str]
    linkers: list[str]
    edges: list[tuple[str, str]]
    gene_sets: list[str]
    """Those enriched among its genes, at an FDR of 5%."""


class NetworkFigures(Record):
    networks: list[NetworkFigure]
