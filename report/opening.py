"""The first screen: the one model that the job stands by."""

from dataclasses import dataclass

from panelforge.core.measure import Measure, written
from panelforge.core.results import JobResults
from panelforge.core.wording import counted
from panelforge.report.reading import summary_of
from panelforge.report.study import StudyFacts
from panelforge.report.wording import title_of
from panelforge.tasks.evaluation.summary import EvaluationSummary

_MOST_MEASURES = 3
_UNTESTED = (
    "It has not been tested on an independent cohort. Whatever is peculiar to how these samples "
    "were chosen and handled may flatter the figures above."
)
_UNSEEN = (
    "No automatic check raised a concern, but none can see how the samples were chosen or "
    "handled, or whether they resemble the people on whom the model would be used."
)


@dataclass(frozen=True)
class Tile:
    title: str
    value: str
    interval: str

    @classmethod
    def of(cls, name: str, measure: Measure) -> "Tile":
        value, low, high = (written(name, end) for end in measure)
        return cls(title_of(name), value, f"{low} to {high}")


@dataclass(frozen=True)
class Recommendation:
    analysis: str
    file: str
    summary: EvaluationSummary

    @classmethod
    def of(cls, results: JobResults) -> "Recommendation | None":
        if (document := results.recommended_model) is None:
            return None
        analysis = document.split("/")[0]
        return cls(analysis, f"{document}.json", summary_of(results, analysis, EvaluationSummary))

    @property
    def description(self) -> str:
        summary = self.summary
        size = counted(len(summary.panel) or summary.size or 0, "feature")
        clinic = " and the covariates" if summary.added_value else ""
        return f"{size}{clinic}: {summary.title}"

    @property
    def tiles(self) -> list[Tile]:
        summary = self.summary
        names = [name for name in summary.leading if name in summary.measures]
        return [Tile.of(name, summary.measures[name]) for name in names[:_MOST_MEASURES]]

    @property
    def basis(self) -> str:
        """What the tiles are."""
        summary = self.summary
        text = "On held-out samples" + f", by {summary.protocol}" * bool(summary.protocol)
        if summary.scheme == "holdout":
            text = f"On {summary.protocol or 'a test set'}"
        elif summary.contenders > 1:
            text += ", allowing for the choice of model"
        text += ", with 95% intervals."
        if summary.chance and summary.chance.value is not None:
            chance = written(summary.measure, summary.chance.value)
            text += f" {title_of(summary.measure)} by chance is {chance}."
        return text

    @property
    def genes(self) -> list[str]:
        panel = self.summary.panel
        return [own or name for name, own in zip(panel, self.summary.symbols or panel, strict=True)]

    def caution(self, study: StudyFacts, of_the_study: list[str]) -> str:
        """The main reason to distrust it."""
        tested = study.holdout_samples or self.summary.scheme in ("holdout", "cohort")
        standing = _UNSEEN if tested else _UNTESTED
        return next(iter([*self.summary.warnings, *of_the_study]), standing)
