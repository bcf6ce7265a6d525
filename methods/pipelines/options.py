"""One `[[validate.pipelines]]` table."""

import re
from typing import Annotated, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from panelforge.core.errors import listing
from panelforge.methods.classifiers import registry as classifiers
from panelforge.methods.options import StepOptions
from panelforge.methods.selectors import registry as selectors

Count: TypeAlias = Annotated[int, Field(ge=1, le=10_000_000)]

_FILE_NAME = re.compile(r"\w[\w .,+=()\-]{0,59}")


class PipelineOptions(StepOptions):
    name: str | None = Field(
        None, description="Names its rows and its model file. Default: SELECTOR-CLASSIFIER."
    )
    selector: str | None = Field(
        None,
        description=f"One of {', '.join(selectors.BUILT_IN)}. Default: t, or s2n for more than two "
        "classes, or all for nsc.",
    )
    sizes: tuple[Count, ...] | None = Field(
        None,
        min_length=1,
        description="Panel sizes. Default: 10, 30 and 100; the lasso chooses its own.",
    )

    @field_validator("name")
    @classmethod
    def _names_a_file(cls, name: str | None) -> str | None:
        if name is not None and (not _FILE_NAME.fullmatch(name) or name.endswith(".training")):
            raise ValueError(
                f"{name!r} cannot name a file. Use up to 60 letters, digits, spaces and .,+=()-_, "
                "beginning with a letter or digit"
            )
        return name

    @model_validator(mode="after")
    def _every_setting_is_used(self) -> Self:
        selector_name = self.selector or ("fixed" if self.features else "t")
        selector = selectors.selector_class(selector_name)
        model_name = self.classifier or selector.own_model or "dlda"
        model = classifiers.model_class(model_name)
        if "features" in selector.keys and not self.features:
            raise ValueError(f'selector = "{selector_name}" needs features')
        if self.sizes and not selector.takes_sizes:
            raise ValueError(f'selector = "{selector_name}" takes no sizes')
        if self.per_classifier and not model.binary:
            raise ValueError(f"per_classifier needs binary classifiers; {model_name} has none")
        used = {"classifier"} | selector.keys_in_use(self) | model.keys_in_use(self)
        if model_name not in classifiers.BUILT_IN:
            used.add("parameters")
        if self.classifier is None:  # the outcome has yet to choose the model
            used.add("ridge")
        if not self.per_classifier:  # off is what settling it gives where it does not apply
            used.add("per_classifier")
        idle = [
            key
            for key, field in StepOptions.model_fields.items()
            if key not in used and getattr(self, key) != field.default
        ]
        if idle:
            raise ValueError(
                f"{listing(idle)} would have no effect on {selector_name} with {model_name}"
            )
        return self
