"""What `summary.json` holds under `validate`."""

from panelforge.tasks.evaluation.summary import EvaluationSummary, PipelineResult


class ValidateSummary(EvaluationSummary):
    candidates: int
    """Pipelines and sizes."""
    pipelines: list[PipelineResult]
    """Each at the size at which it is locked, with that candidate's own measures."""
    absent_classes: dict[str, int]
    constant_features: float
    power: dict[str, float] | None
