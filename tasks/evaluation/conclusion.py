"""The end of an evaluation: lock the chosen models, test them, and say what was found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from panelforge.core.measure import Measure, flatten
from panelforge.core.shards import Arrays, Document, Progress
from panelforge.formats.study import Study
from panelforge.methods.outcomes.base import Outcome
from panelforge.methods.outcomes.choice import Choice, difference
from panelforge.methods.outcomes.class_measures import ClassEstimate
from panelforge.methods.outcomes.estimate import Estimate
from panelforge.methods.outcomes.survival import Survival
from panelforge.methods.pipelines.fold import FittedPanel, Fold
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.selectors.base import Panel
from panelforge.tasks.context import Context
from panelforge.tasks.evaluation import summary as records
from panelforge.tasks.evaluation.cohorts import CohortTest, Tested, score_cohort, try_on_cohorts
from panelforge.tasks.evaluation.figures import curve, figures_of
from panelforge.tasks.evaluation.setup import samples_for
from panelforge.tasks.evaluation.verdict import Discovery, Trialled, value_of
from panelforge.tasks.locked.file import TRAINING_SUFFIX
from panelforge.tasks.locked.locking import Locksmith
from panelforge.tasks.locked.model import LockedModel, Scored

_UNEQUAL = 1.5
# Out-of-fold scores depend on each other's outcomes, which a regression on them does not know.
_RATIO_WIDENING = 1.6


@dataclass(eq=False)
class Conclusion:
    analysis: str
    discovery: Discovery
    progress: Progress
    prepared: Sequence[Arrays] = ()
    unvalidated: int = 0
    """The candidate to lock when nothing was held out."""
    learning: Context | None = None
    """The samples that the models learn from, if more than discovery's."""
    _panels: dict[Pipeline, list[Panel]] = field(default_factory=dict)
    _models: dict[int, LockedModel] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.setup = self.discovery.setup
        self.study, self.outcome = self.setup.context.study, self.setup.samples.outcome
        self.fold: Fold = self.setup.final_fold(self.progress, self.prepared)
        if context := self.learning:
            everyone = np.arange(len(context.samples))
            samples = samples_for(self.setup.spec, context)
            self.fold = Fold(context.raw, samples, everyone, self.fold.stream, self.progress)
        self._smith = Locksmith(context or self.setup.context, self.fold, self.setup.rule)

    @property
    def chosen(self) -> int:
        return self.discovery.choice.chosen if self.setup.stages else self.unvalidated

    @cached_property
    def locked_candidates(self) -> dict[Pipeline, int]:
        """Each contender at its own recommended size."""
        own = {pipeline: choice.chosen for pipeline, choice in self.discovery.choices.items()}
        return own | {self.setup.candidates[self.chosen].pipeline: self.chosen}

    def fitted(self, candidate: int) -> FittedPanel:
        pipeline, size = self.setup.candidates[candidate]
        if pipeline not in self._panels:
            self._panels[pipeline] = self.fold.panels(pipeline)
        return self.fold.fit(pipeline, self._panels[pipeline][pipeline.sizes.index(size)])

    def locked(self, candidate: int, *, whole: bool = True) -> LockedModel:
        """Unless it is to be kept `whole`, it needs no stand-ins."""
        if candidate in self._models:
            return self._models[candidate]
        pipeline, size = self.setup.candidates[candidate]
        self.progress(f"locking {pipeline.name}")
        provenance: Document = {
            "analysis": self.analysis,
            "selector": pipeline.options.selector,
            "size": size,
            "seed": self.setup.context.seed,
        }
        if self.setup.stages and whole:
            last = self.discovery.stages[-1]
            choice = (
                self.discovery.choice
                if candidate == self.chosen
                else self.discovery.choices[pipeline]
            )
            shown = self.outcome.headline_of(corrected(last, choice))
            provenance["held_out"] = {"scheme": last.scheme, **flatten(shown)}
        fitted, calibration = self.fitted(candidate), self.discovery.calibration(candidate)
        model = self._smith.lock(pipeline, fitted, calibration, provenance, stand_ins=whole)
        return self._models.setdefault(candidate, model) if whole else model

    @property
    def model(self) -> LockedModel:
        return self.locked(self.chosen)

    @cached_property
    def cohorts(self) -> list[CohortTest]:
        spec, tests = self.setup.spec, self.setup.tests or {}
        return [
            score_cohort(self.model, name, own, spec.adjust, spec.prevalence)
            for name, own in tests.items()
        ]

    @cached_property
    def tested(self) -> Tested | None:
        if not self.cohorts:
            return None
        numbers = self.setup.numbers_of(*self.setup.contenders)
        models = [self.locked(at, whole=False) for at in numbers]
        return try_on_cohorts(self.discovery, models, self.cohorts, self.progress)

    @cached_property
    def validated(self) -> tuple[Trialled, Choice] | None:
        """The cross-validation's results, with its choice."""
        return (self.discovery.stages[-1], self.discovery.choice) if self.setup.stages else None

    @cached_property
    def on_cohorts(self) -> tuple[Trialled, Choice] | None:
        """The same for the test cohorts, where the choice made elsewhere flatters nothing."""
        if self.tested is None:
            return None
        own = self.tested.trialled
        best = self.discovery.choice.best if self.setup.stages else self.chosen
        return own, Choice(self.chosen, best, own.estimates[self.chosen].statistics)

    def sheet(self, shown: Trialled) -> Study:
        return self.tested.sheet if self.tested and shown is self.tested.trialled else self.study

    def fields(self, shown: tuple[Trialled, Choice] | None) -> dict[str, Any]:
        """Those of `EvaluationSummary` that need no words."""
        setup, model = self.setup, self.model.file
        pipeline, size = setup.candidates[self.chosen]
        symbols = [model.symbols.get(name, "") for name in model.features]
        fields: dict[str, Any] = {
            "outcome": self.outcome.kind,
            "measure": self.outcome.measure,
            "leading": self._leading(),
            "pipeline": pipeline.name,
            "title": pipeline.title,
            "size": size,
            "panel": model.features if pipeline.selects else [],
            "symbols": symbols if any(symbols) and pipeline.selects else None,
            "positive": self.study.positive,
            "horizon": model.horizon,
            "contenders": len(setup.numbers_of(*setup.contenders)),
            "permutations": setup.spec.permutations,
            "cohorts": [_cohort_result(test) for test in self.cohorts],
        }
        if self.validated:
            stage, choice = self.validated
            fields["best"] = self.result(choice.best, stage.estimates[choice.best].measures)
        if shown is None:
            return fields
        trialled, choice = shown
        estimate = trialled.estimates[choice.chosen]
        if self.validated and trialled is not self.validated[0]:
            fields["discovery"] = records.Measured(measures=corrected(*self.validated))
        return fields | {
            "measures": corrected(trialled, choice),
            "uncorrected": records.Measured(measures=estimate.measures),
            "scheme": trialled.scheme,
            "splits": trialled.splits,
            "train_size": trialled.train_size,
            "chance": chance_of(trialled.outcome, estimate, trialled.p(*self._rivals(trialled))),
            "added_value": self._added_value(trialled, choice),
        }

    def _rivals(self, trialled: Trialled) -> list[int]:
        """Those whose best is set against each shuffle's best."""
        tested = trialled.scheme == "holdout"
        return [self.chosen] if tested else self.setup.numbers_of(*self.setup.contenders)

    def _leading(self) -> list[str]:
        """Accuracy leads only where a class cannot game it."""
        names, sizes = list(self.outcome.headline), self.setup.samples.design.class_sizes
        even = "accuracy" in names and sizes.max() < _UNEQUAL * sizes.min()
        return ["accuracy", "auc"] if even else names

    def result(
        self, candidate: int, measures: dict[str, Measure], model: str | None = None
    ) -> records.PipelineResult:
        pipeline = self.setup.candidates[candidate].pipeline
        size, shown = self.discovery.stated_size(candidate), self.outcome.headline_of(measures)
        return records.PipelineResult(
            pipeline=pipeline.name, title=pipeline.title, size=size, model=model, measures=shown
        )

    def _added_value(self, trialled: Trialled, choice: Choice) -> records.AddedValue | None:
        evidence, name = trialled.evidence, self.outcome.measure
        if not evidence.clinic or name not in choice.statistics:
            return None
        both = choice.statistics[name]
        clinic, alone = (
            trialled.estimate_of(sums).statistics[name]
            for sums in (evidence.clinic[0], evidence.alone[choice.chosen])
        )
        gain = difference(trialled.estimates[choice.chosen], both, clinic)
        if (chance := self.outcome.chance) > clinic.value:
            # Useless covariates score below chance when held out, which is no credit to a panel.
            gain = Measure(*(end - chance for end in both.measure))
        # The same choice flattered the panel alone, so it gives up as much.
        flattery = trialled.estimates[choice.chosen].statistics[name].value - both.value
        ratio_name, ratio = self._ratio()
        return records.AddedValue(
            **vars(records.Interval.of(gain)),
            measure=name,
            covariates=list(self.study.covariates),
            clinic=records.Interval.of(clinic.measure),
            panel=records.Interval.of(alone.around(alone.value - flattery)),
            both=records.Interval.of(both.measure),
            ratio_name=ratio_name,
            ratio=ratio,
        )

    def _ratio(self) -> tuple[str | None, records.Interval | None]:
        held = self.discovery.out_of_fold(self.chosen)
        if held is None or self.outcome.outputs > 2 or self.outcome.kind == "value":
            return None, None
        calibration, errors = self.outcome.fit_calibration(held)
        scores = held.scores[0, :, -1] - (held.scores[0, :, 0] if self.outcome.outputs == 2 else 0)
        unit = scores[np.isfinite(scores)].std()
        reach = 1.96 * _RATIO_WIDENING * errors[0] * np.array([0, -1, 1])
        ends = np.exp(np.clip((calibration.slopes[0] + reach) * unit, -20, 20))
        name = "hazard ratio" if isinstance(self.outcome, Survival) else "odds ratio"
        return name, records.Interval.of(Measure(*ends.tolist()))

    def documents(self, shown: tuple[Trialled, Choice] | None) -> dict[str, Document]:
        """The recommended model and the figures."""
        found = model_documents(f"{self.analysis}/model", self.model)
        if shown is None:
            return found
        trialled, classes = shown[0], self.study.classes
        figures = figures_of(trialled.estimates[self.chosen], classes)
        if trialled.scheme == "holdout" and any(test.as_given for test in self.cohorts):
            figures["calibration"] = {
                f"{test.name}{when}": line
                for test in self.cohorts
                for when, own in zip(("", ", before alignment"), test.estimates, strict=True)
                for line in (
                    figures_of(own, classes).get("calibration", {}) if own else {}
                ).values()
            }
        if trialled.null is not None:
            rivals, name = self._rivals(trialled), self.outcome.measure
            reached = np.clip(trialled.null[:, rivals].max(axis=1), -1, 1).round(2)
            figures["null"] = curve(*np.array(np.unique(reached, return_counts=True)))
            figures["observed"] = max(
                -1, *(value_of(trialled.estimates[at], name) for at in rivals)
            )
        document = records.HeldOutFigures(**figures).model_dump(mode="json")
        return found | {f"{self.analysis}/figures/held_out": document}

    def cohorts_table(self) -> pd.DataFrame | None:
        """A row for each test cohort, and for several a last one that pools them."""
        if self.on_cohorts is None:
            return None
        rows = [
            {
                "cohort": test.name,
                "samples": len(test.scored.fresh),
                "aligned": aligned,
                **flatten(own.measures),
            }
            for test in self.cohorts
            for aligned, own in zip((test.as_given is not None, False), test.estimates, strict=True)
            if own
        ]
        if len(self.cohorts) > 1:
            aligned, count = any(row["aligned"] for row in rows), len(self.on_cohorts[0].ids)
            pooled = flatten(corrected(*self.on_cohorts))
            rows.append({"cohort": "pooled", "samples": count, "aligned": aligned, **pooled})
        return pd.DataFrame(rows)

    def null_table(self, shown: Trialled) -> pd.DataFrame | None:
        """What the best candidate reached in each shuffle."""
        if shown.null is None:
            return None
        columns: dict[str, Any] = {"permutation": np.arange(len(shown.null))}
        if shown.scheme != "holdout" and self.discovery.null is not None:
            columns[self.outcome.split_measure] = self.discovery.null["split"]
        columns[self.outcome.measure] = shown.null[:, self._rivals(shown)].max(axis=1)
        return pd.DataFrame(columns).replace([np.inf, -np.inf], np.nan)


def corrected(trialled: Trialled, choice: Choice) -> dict[str, Measure]:
    measures = {name: statistic.measure for name, statistic in choice.statistics.items()}
    return trialled.estimates[choice.chosen].completed(measures)


def performance(model: LockedModel, scored: Scored) -> records.Performance | None:
    if (estimate := scored.estimate()) is None:
        return None
    calls = estimate if isinstance(estimate, ClassEstimate) else None
    return records.Performance(
        measures=estimate.measures,
        samples=len(scored.fresh),
        positive=model.file.positive,
        chance=chance_of(scored.outcome, estimate, calls.beats_majority_p() if calls else None),
        classes=model.file.classes,
        confusion=calls and calls.confusion.tolist(),
        horizon=model.file.horizon,
    )


def chance_of(outcome: Outcome, estimate: Estimate, p: float | None) -> records.Chance:
    if not isinstance(estimate, ClassEstimate):
        return records.Chance(value=outcome.chance, p=p)
    shares = estimate.class_shares
    return records.Chance(
        value=outcome.chance, majority=shares.max(), proportional=shares @ shares, p=p
    )


def model_documents(name: str, model: LockedModel) -> dict[str, Document]:
    own, beside = model.documents()
    return {name: own, **({name + TRAINING_SUFFIX: beside} if beside else {})}


def _cohort_result(test: CohortTest) -> records.CohortResult:
    after, before = test.estimates
    return records.CohortResult(
        name=test.name,
        samples=len(test.scored.fresh),
        measures=after.measures if after else {},
        aligned=test.as_given is not None,
        as_given=before and records.Measured(measures=before.measures),
    )
