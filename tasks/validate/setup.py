"""A resolved `[validate]` table bound to its samples, splits and pipelines."""

from dataclasses import dataclass
from functools import cached_property

from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.overview import count_kept
from panelforge.tasks.validate.pipelines import Pipeline
from panelforge.tasks.validate.schemes import Splits, splits_of
from panelforge.tasks.validate.spec import ValidateSpec


@dataclass(frozen=True, eq=False)
class Setup:
    spec: ValidateSpec
    original: Context
    """The study alone, on which the final models are fitted."""
    context: Context
    """With any second cohort after it."""
    splits: Splits
    kept: int
    """How many features pass the filters on all samples."""
    pipelines: list[Pipeline]

    @classmethod
    def of(cls, spec: ValidateSpec, context: Context, stream: Stream) -> "Setup":
        kept = count_kept(context)
        pipelines = [
            Pipeline.of(item, context.study.features, kept) for item in spec.pipelines or ()
        ]
        return cls(spec, context, *splits_of(spec, context, stream), kept, pipelines)

    @cached_property
    def panels(self) -> list[tuple[Pipeline, int]]:
        """Every pipeline at each of its sizes. Results number them in this order."""
        return [(pipeline, size) for pipeline in self.pipelines for size in pipeline.sizes]

    def panels_of(self, pipeline: Pipeline) -> list[int]:
        return [panel for panel, (own, _) in enumerate(self.panels) if own is pipeline]
