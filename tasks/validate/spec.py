"""The `[validate]` table and its pipelines."""

import re
from typing import Annotated, ClassVar, Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from panelforge.core.errors import listing
from panelforge.core.options import FeatureList
from panelforge.methods.classifiers import registry
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.tasks.spec import AnalysisSpec

Scheme: TypeAlias = Literal["mccv", "kfold", "loo", "holdout", "batch"]
Count: TypeAlias = Annotated[int, Field(ge=1, le=10_000_000)]
Rate: TypeAlias = Annotated[float, Field(gt=0, lt=1)]

_FILE_NAME = re.compile(r"\w[\w .,+=()\-]{0,59}")


class PipelineSpec(ClassifierOptions):
    name: str | None = Field(
        None, description="Names its rows and its model file. Default: SELECTOR-CLASSIFIER."
    )
    selector: Literal["all", "t", "f", "s2n", "rfe", "fixed", "ga"] | None = Field(
        None, description="Default: t for two classes, s2n for more, and all for nsc."
    )
    sizes: tuple[Count, ...] | None = Field(
        None, min_length=1, description="Panel sizes, all from one ranking. Default: 10, 30, 100."
    )
    per_classifier: bool | None = Field(
        None,
        description="Give each binary classifier its own features; a size is then per classifier. "
        "Default: on for rfe with an SVM. Off makes rfe joint.",
    )
    features: FeatureList | None = Field(
        None, description="fixed: the signature's feature ids, or a file with one to a line."
    )

    @field_validator("name")
    @classmethod
    def _names_a_file(cls, name: str | None) -> str | None:
        if name is not None and not _FILE_NAME.fullmatch(name):
            raise ValueError(
                f"{name!r} cannot name a file. Use up to 60 letters, digits, spaces and .,+=()-_, "
                "beginning with a letter or digit"
            )
        return name

    def _keys_in_use(self) -> set[str]:
        return super()._keys_in_use() | ({"c"} if self.selector == "rfe" else set())

    @model_validator(mode="after")
    def _selector_has_what_it_takes(self) -> Self:
        if self.selector == "fixed" and not self.features:
            raise ValueError('selector = "fixed" needs features')
        if self.features and self.selector not in (None, "fixed"):
            raise ValueError('features go with selector = "fixed"')
        if self.sizes and (self.selector == "all" or self.features):
            raise ValueError(f'selector = "{self.selector or "fixed"}" takes no sizes')
        if self.per_classifier and not registry.entry(self.classifier).machines:
            raise ValueError(f"per_classifier needs binary classifiers; {self.classifier} has none")
        if self.per_classifier and (self.selector in ("all", "ga") or self.features):
            raise ValueError("per_classifier needs the selector t, f, s2n or rfe")
        return self


class ValidateSpec(AnalysisSpec):
    analysis: ClassVar[str] = "panelforge.tasks.validate.analysis:Validate"

    scheme: Scheme | None = Field(
        None, description="Default: kfold, unless train_sizes or a holdout is given."
    )
    train_sizes: tuple[Count, ...] | None = Field(
        None, min_length=1, max_length=200, description="mccv: Default: two thirds of the samples."
    )
    balanced: bool = Field(False, description="mccv: train on equal numbers of each class.")
    folds: int | None = Field(None, ge=2, le=100_000, description="kfold: Default: 5.")
    repeats: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="mccv: splits at each size. kfold: rounds. Default: 100, and up to 20.",
    )
    holdout: str | None = Field(None, description="holdout: the column that marks the test set.")
    holdout_values: tuple[str, ...] | None = Field(
        None, min_length=1, description="holdout: its marks. Default: test, validation or the like."
    )
    refit: Literal["all", "training"] = Field(
        "all", description="holdout column: the samples that the locked models learn from."
    )
    permutations: int = Field(
        0, ge=0, le=1_000_000, description="Label shuffles of the whole procedure."
    )
    signature_permutations: int = Field(
        1000, ge=0, le=10_000, description="Shuffles for the final signatures' maxT p; 0 skips it."
    )
    prevalence: Rate | None = Field(
        None, description="Two classes: also give predictive values at this prevalence."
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
    pipelines: tuple[PipelineSpec, ...] | None = Field(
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
