"""The `[validate]` table."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from panelforge.core.errors import listing
from panelforge.methods.pipelines.options import Count, PipelineOptions
from panelforge.tasks.evaluation.spec import EvaluationSpec, Rate, Scheme


class ValidateSpec(EvaluationSpec):
    analysis: ClassVar[str] = "panelforge.tasks.validate.analysis:Validate"

    scheme: Scheme | None = Field(
        None, description="Default: kfold, unless train_sizes or a test set is given."
    )
    train_sizes: tuple[Count, ...] | None = Field(
        None, min_length=1, max_length=200, description="mccv: Default: two thirds of the samples."
    )
    balanced: bool = Field(False, description="mccv: train on equal numbers of each class.")
    folds: int | None = Field(
        None,
        ge=2,
        le=100_000,
        description="kfold, and the discovery samples of holdout. Default: 5.",
    )
    repeats: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="mccv: splits at each size; default 100. kfold and holdout: rounds; up to 20.",
    )
    holdout: str | None = Field(None, description="holdout: the column that marks the test set.")
    holdout_values: tuple[str, ...] | None = Field(
        None, min_length=1, description="holdout: its marks. Default: test, validation or the like."
    )
    refit: Literal["all", "training"] = Field(
        "training",
        description="holdout column: what the locked models learn from once they are tested.",
    )
    signature_permutations: int = Field(
        1000, ge=0, le=10_000, description="Shuffles for the final signatures' maxT p; 0 skips it."
    )
    power: tuple[Rate, ...] | None = Field(
        None,
        min_length=2,
        max_length=2,
        description="Two rates: each class's power to reject the first in favour of the second.",
    )
    trend: str | None = Field(
        None, description="Two classes: test the calls for a trend over this column."
    )
    trend_order: tuple[str, ...] | None = Field(
        None, min_length=2, description="That column's values in order. Default: sorted."
    )
    pipelines: tuple[PipelineOptions, ...] | None = Field(
        None, min_length=1, max_length=100, description="All see the same splits. Default: a few."
    )

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        names = [item.name.casefold() for item in self.pipelines or () if item.name]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"more than one pipeline is named {listing(repeated)}")
        for key, needed in (("holdout_values", "holdout"), ("trend_order", "trend")):
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"{key} needs {needed}, the column")
        if self.power and self.power[0] >= self.power[1]:
            raise ValueError("power takes the rate to reject, then a higher one")
        return self
