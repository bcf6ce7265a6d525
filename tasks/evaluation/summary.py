"""What an evaluation's summary and figures hold. The report reads these."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_serializer, model_validator

from panelforge.core.measure import Measure, flatten, measures_in


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Measured(Record):
    """In JSON its measures are flat: `auc`, `auc_low`, `auc_high` and so on."""

    measures: dict[str, Measure] = {}

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, raw: Any) -> Any:
        return {"measures": measures_in(raw)} | raw if isinstance(raw, dict) else raw

    @model_serializer(mode="wrap")
    def _spread(self, usual: Any) -> dict[str, Any]:
        fields: dict[str, Any] = usual(self)
        del fields["measures"]
        return fields | flatten(self.measures)


class Interval(Record):
    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, measure: Measure) -> "Interval":
        return cls(estimate=measure.value, low=measure.low, high=measure.high)


class Chance(Record):
    value: float | None = None
    """Of the main measure."""
    majority: float | None = None
    """The accuracy of always calling the largest class."""
    proportional: float | None = None
    p: float | None = None


class Performance(Measured):
    """A locked model's on new samples: what `predict` writes beside its calls."""

    samples: int
    positive: str | None
    chance: Chance
    classes: list[str]
    confusion: list[list[int]] | None
    horizon: float | None


class PipelineResult(Measured):
    pipeline: str
    title: str = ""
    size: int
    """As in the performance table."""
    model: str | None = None


class AddedValue(Interval):
    """The main measure of the covariates with the panel, less that of the covariates alone."""

    measure: str
    covariates: list[str]
    clinic: Interval
    panel: Interval
    both: Interval
    ratio_name: str | None
    ratio: Interval | None
    """For one SD of the panel's out-of-fold score, given the covariates."""


class CohortResult(Measured):
    name: str
    samples: int
    aligned: bool = False
    as_given: Measured | None = None
    """Before it was aligned."""


class Trend(Record):
    column: str | None = None
    levels: list[str] = []
    called_positive: list[int] = []
    tested: list[int] = []
    cochran_armitage_p: float | None
    jonckheere_p: float | None


class EvaluationSummary(Measured):
    """Its own measures are the headline: of the whole procedure, the choice included."""

    headline: list[str]
    warnings: list[str]
    """The weightiest first."""
    methods: str = ""
    outcome: str = "classes"
    measure: str = "accuracy"
    """The main one, by which choices are made."""
    leading: list[str] = ["accuracy"]
    """The measures to show first, in order."""
    scheme: str | None = None
    protocol: str = ""
    splits: int = 0
    train_size: int | None = None
    pipeline: str = "search"
    title: str = ""
    size: int | None = None
    """Of the recommended candidate, as the selection and signature tables give it."""
    panel: list[str] = []
    symbols: list[str] | None = None
    positive: str | None = None
    horizon: float | None = None
    contenders: int = 1
    best: PipelineResult | None = None
    """The candidate with the highest main measure, whatever its size."""
    uncorrected: Measured | None = None
    """The recommended candidate's own row of the performance table."""
    chance: Chance | None = None
    permutations: int = 0
    added_value: AddedValue | None = None
    cohorts: list[CohortResult] = []
    discovery: Measured | None = None
    """Where the headline is of test cohorts: the cross-validation that made the choice."""
    trend: Trend | None = None


class Curve(Record):
    x: list[float]
    y: list[float]
    low: list[float] | None = None
    high: list[float] | None = None


class RiskGroup(Record):
    name: str
    samples: int
    events: int
    curve: Curve
    at_risk: list[int]


class HeldOutFigures(Record):
    """Of the recommended candidate."""

    classes: list[str] = []
    confusion: list[list[int]] | None = None
    confidence: dict[str, list[float]] | None = None
    """`edges`, and the `right` and `wrong` calls between them."""
    roc: dict[str, Curve] = {}
    """By class, averaged over splits: scores of different fits do not compare."""
    calibration: dict[str, Curve] = {}
    """Observed against predicted. A cohort that was aligned has a curve from before, too."""
    decision: dict[str, Curve] = {}
    """Net benefit against the risk at which one would act."""
    risk_groups: list[RiskGroup] = []
    at_risk_times: list[float] = []
    hazard_ratio: float | None = None
    """Between the held-out risk groups."""
    scatter: Curve | None = None
    """Values, and their mean held-out predictions."""
    null: Curve | None = None
    """How many shuffles reached each level of the main measure."""
    observed: float | None = None
    """The figure that those are set against."""
