"""Test cohorts. They choose nothing: models are locked first, then scored as `predict` would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from panelforge.core.errors import InputError
from panelforge.core.shards import Progress
from panelforge.formats.study import Study
from panelforge.methods.arrays import Floats
from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.estimate import Estimate, HeldOut
from panelforge.methods.outcomes.predictions import Predictions
from panelforge.methods.preprocess import alignment
from panelforge.methods.preprocess.kinds import TRANSFORMS
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.tasks.context import Context, kind_of
from panelforge.tasks.evaluation.assess import Assessed, measure, uninformed
from panelforge.tasks.evaluation.verdict import Discovery, Trialled
from panelforge.tasks.locked.model import LockedModel, Scored, Scoring


@dataclass(frozen=True, eq=False)
class CohortTest:
    """The recommended model on one cohort."""

    name: str
    scored: Scored
    as_given: Scored | None
    """If it had to be aligned: what the model made of it before."""

    @cached_property
    def estimates(self) -> tuple[Estimate | None, Estimate | None]:
        return self.scored.estimate(), self.as_given.estimate() if self.as_given else None


def score_cohort(
    model: LockedModel, name: str, study: Study, adjust: str, prevalence: float | None
) -> CohortTest:
    large = len(study.samples) >= alignment.FEWEST_SAMPLES
    aligns = adjust == "cohort" or (adjust == "auto" and large and model.needs_alignment(study))
    try:
        scored = model.score(study, Scoring(adjust=aligns, any_scale=adjust == "none"))
        before = model.score(study, Scoring(any_scale=True)) if aligns else None
    except InputError as error:
        raise InputError(f"The test cohort ({name}) cannot be scored. {error}") from None
    outcome, _ = model.truth(study, prevalence)
    return CohortTest(
        name, replace(scored, outcome=outcome), before and replace(before, outcome=outcome)
    )


@dataclass(frozen=True, eq=False)
class Tested:
    """Every contender on all the cohorts together. A cohort is a split, so samples are ranked
    only against their own."""

    trialled: Trialled
    assessed: Assessed
    sheet: Study


def try_on_cohorts(
    discovery: Discovery,
    models: Sequence[LockedModel],
    tests: Sequence[CohortTest],
    progress: Progress,
) -> Tested:
    """`models` has one for each contender's size. Each is given the cohorts as `tests` were."""
    setup, fresh = discovery.setup, [test.scored.fresh for test in tests]
    if not (tests := [test for test, rows in zip(tests, fresh, strict=True) if len(rows)]):
        raise InputError("No test sample is both new to the model and of a known outcome.")
    fresh = [rows for rows in fresh if len(rows)]
    sheet = joined_sheets(
        [own.scored.study.take(rows) for own, rows in zip(tests, fresh, strict=True)]
    )
    outcome, _ = models[0].truth(sheet, setup.spec.prevalence)
    covariates = np.vstack(
        [own.scored.covariates[rows] for own, rows in zip(tests, fresh, strict=True)]
    )
    samples = Samples.of(outcome, sheet.groups, sheet.batches, covariates)
    cohorts, everyone = np.arange(len(tests)).repeat(list(map(len, fresh))), np.arange(len(samples))
    held = HeldOut(cohorts, everyone, len(tests), len(samples))
    final: list[Predictions] = []
    own: list[Predictions] = []
    for model in models:
        progress(f"testing {model.file.name}")
        scored = [
            model.score(
                test.scored.study, Scoring(adjust=test.as_given is not None, any_scale=True)
            )
            for test in tests
        ]
        for found, parts in (
            (final, [s.predictions for s in scored]),
            (own, [s.own for s in scored]),
        ):
            taken: list[Predictions] = [
                part.take(rows) for part, rows in zip(parts, fresh, strict=True)
            ]
            found.append(type(taken[0]).join(taken))
    clinic, calibration = None, discovery.calibration(None) if covariates.shape[1] else None
    if calibration:
        blank = uninformed(outcome, len(samples))
        clinic = outcome.restate(blank, 0 * everyone, covariates, calibration, setup.rule)
    assessed = measure(samples, held, np.arange(len(tests)), final, own, clinic)
    null = _null(discovery, samples, held, final, progress) if setup.spec.permutations else None
    size = len(setup.samples)
    trialled = Trialled(
        samples, sheet.samples, "holdout", size, len(tests), assessed.evidence, null
    )
    return Tested(trialled, assessed, sheet)


def _null(
    discovery: Discovery,
    samples: Samples,
    held: HeldOut,
    final: Sequence[Predictions],
    progress: Progress,
) -> Floats:
    """The models are locked, so only the test samples' outcomes need shuffling."""
    null = np.empty((discovery.setup.spec.permutations, len(final)))
    for at, row in enumerate(null):
        progress(f"shuffle {at + 1:,} of the test outcomes")
        outcome = samples.shuffled(discovery.setup.stream.child("test shuffle", at)).outcome
        row[:] = [outcome.quick_measure(held, own.scores) for own in final]
    return np.nan_to_num(null, nan=np.inf)


def joined_sheets(studies: Sequence[Study]) -> Study:
    """Cohorts end to end, without their values. No group or batch spans two of them."""

    def cells(name: str) -> list[object] | None:
        parts = [getattr(study, name) for study in studies]
        return None if parts[0] is None else [cell for part in parts for cell in part]

    def columns(name: str) -> dict[str, list[str]]:
        titles = dict.fromkeys(title for study in studies for title in getattr(study, name))
        return {
            title: [
                cell
                for own in studies
                for cell in getattr(own, name).get(title, [""] * len(own.samples))
            ]
            for title in titles
        }

    numbered = list(enumerate(studies))
    plain = {name: cells(name) for name in ("samples", "labels", "times", "events", "responses")}
    return replace(
        studies[0],
        **plain,  # type: ignore[arg-type]
        groups=[f"{at}/{name}" for at, own in numbered for name in own.groups or own.samples],
        batches=[f"{at:04}" for at, own in numbered for _ in own.samples],
        covariates=columns("covariates"),
        sample_columns=columns("sample_columns"),
        cohorts={},
    )


def pooled(context: Context, cohorts: Mapping[str, Study]) -> Context:
    """The study and its cohorts as one, with a batch each. Every cohort is transformed for its own
    kind of measurement and standardised to the first, or else left to be ranked."""
    main, recipe = context.study, context.recipe
    studies = [main]
    for study in cohorts.values():
        known = [at for at, name in enumerate(study.labels or ()) if name in main.classes]
        studies.append(study if study.labels is None else study.take(known))
    if recipe.transform == "rank":
        values = [study.values for study in studies]
    else:
        everything = np.arange(len(main.features))
        values = [context.profiles.floored(everything)]
        filled = np.where(np.isnan(values[0]).all(axis=0), 0.0, values[0])
        one = np.ones(1), np.zeros(len(everything), dtype=bool)
        anchors = alignment.Anchors(
            np.nanmean(filled, axis=0)[None], np.nanstd(filled, axis=0), *one
        )
        for study in studies[1:]:
            own = Context(context.seed, study, Recipe(TRANSFORMS[kind_of(study)]))
            values.append(alignment.align(own.profiles.floored(everything), anchors)[0])
        recipe = replace(recipe, transform="none", floor=None, ceiling=None, references=None)
    study = replace(joined_sheets(studies), values=np.vstack(values), kind="logged")
    return Context(context.seed, study, recipe)
