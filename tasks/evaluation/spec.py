"""The keys that `[validate]` and `[search]` share."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from panelforge.tasks.spec import AnalysisSpec

Scheme: TypeAlias = Literal["mccv", "kfold", "loo", "holdout", "batch", "cohort"]
Rate: TypeAlias = Annotated[float, Field(gt=0, lt=1)]


class EvaluationSpec(AnalysisSpec):
    permutations: int = Field(
        0, ge=0, le=1_000_000, description="Repeats of all of it on shuffled outcomes, for a P."
    )
    specificity: Rate | None = Field(
        None, description="Two classes: learn a threshold with this specificity, and lock it."
    )
    sensitivity: Rate | None = Field(None, description="The same, for this sensitivity.")
    prevalence: Rate | None = Field(
        None, description="Two classes: also give predictive values at this prevalence."
    )
    calibrate: bool | None = Field(
        None,
        description="Calibrate on inner folds, and give calibrated confidences, risks and values "
        "in place of the model's own. Default: on, unless the job names pipelines or a classifier.",
    )
    horizon: float | None = Field(
        None,
        gt=0,
        description="A time to an event: when the chance of being event-free is given. "
        "Default: about the median follow-up.",
    )
    adjust: Literal["auto", "cohort", "none"] = Field(
        "auto", description="Align a test cohort to the training scale: if off it, always or never."
    )

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if self.specificity and self.sensitivity:
            raise ValueError("one threshold meets either specificity or sensitivity: give one")
        return self
