"""An evaluation in sentences: the answer, the reasons to distrust it, and the methods."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from panelforge.core.errors import listing
from panelforge.core.measure import TITLES, Measure, written
from panelforge.core.wording import class_name, counted, series
from panelforge.tasks.confounding import describe_batches
from panelforge.tasks.evaluation.conclusion import Conclusion
from panelforge.tasks.evaluation.summary import AddedValue, EvaluationSummary

Summary = TypeVar("Summary", bound=EvaluationSummary)

_STRONG_CONFOUNDING = 0.5
_FEW_GROUPS, _FEW_EVENTS = 5, 20
_NAMED_FEATURES = 5


def stated(measures: Mapping[str, Measure], names: list[str]) -> str:
    """Such as "AUC is 0.81 (95% interval 0.70 to 0.89), and accuracy 75% (60% to 86%)"."""
    parts: list[str] = []
    for name in (name for name in names if name in measures):
        value, low, high = (written(name, end) for end in measures[name])
        said = f"{value} ({low} to {high})" if parts else f"is {measures[name].written(name)}"
        parts.append(f"{TITLES[name]} {said}")
    return series(parts) or "performance is undefined"


def cross_validation(found: Conclusion) -> str:
    last = found.setup.stages[-1]
    unit = "group" if last.samples.design.grouped else "sample"
    return {
        "mccv": f"{counted(len(last), 'random split')} with {last.train_size} training samples",
        "kfold": f"{last.repeats} × {last.folds}-fold cross-validation".removeprefix("1 × "),
        "loo": f"leaving out one {unit} at a time",
        "batch": f"leaving out each of {len(last)} batches",
        "cohort": f"leaving out each of {len(last)} cohorts",
    }[last.scheme]


def protocol(found: Conclusion, summary: EvaluationSummary) -> str:
    if summary.scheme != "holdout":
        return cross_validation(found) if summary.scheme else ""
    samples = counted(sum(own.samples for own in summary.cohorts), "sample")
    several = len(summary.cohorts) > 1
    return (
        f"{len(summary.cohorts)} test cohorts of {samples} in all"
        if several
        else f"a test set of {samples}"
    )


def spoken(
    found: Conclusion,
    summary: Summary,
    opening: str,
    findings: Sequence[str] = (),
    concerns: Sequence[str] = (),
    closing: str = "",
) -> Summary:
    """The summary with its sentences. The other arguments are the analysis's own."""
    sentences = {
        "headline": [*headline(found, summary), *findings],
        "warnings": [*warnings(found, summary), *concerns],
        "methods": " ".join([opening, *methods(found, summary), closing]).strip(),
        "protocol": protocol(found, summary),
    }
    return summary.model_copy(update=sentences)


def headline(found: Conclusion, summary: EvaluationSummary) -> Iterator[str]:
    measures, tested = summary.measures, summary.scheme == "holdout"
    if measures:
        choice = ", allowing for the choice of model" * (summary.contenders > 1 and not tested)
        held_out = stated(measures, summary.leading)
        yield f"Held-out {held_out}, by {protocol(found, summary)}{choice}."
    yield _recommendation(found, summary)
    if "sensitivity" in measures and "specificity" in measures:
        rule, cut = found.setup.rule, ""
        if rule.has_threshold:
            rate = "specificity" if rule.specificity else "sensitivity"
            cut = f" at a threshold learnt for {getattr(rule, rate):.4g} {rate}"
        rates = stated(measures, ["sensitivity", "specificity"])
        positive = class_name(summary.positive, found.study.titles)
        yield f"With {positive} as positive{cut}, {rates}."
    if added := summary.added_value:
        yield _added_value(added, found.outcome.chance)
    for cohort in summary.cohorts:
        if cohort.measures and (not tested or len(summary.cohorts) > 1 or cohort.as_given):
            after = stated(cohort.measures, summary.leading[:2])
            line = f"In {cohort.name} ({counted(cohort.samples, 'sample')}), {after}."
            if cohort.as_given:
                before = stated(cohort.as_given.measures, summary.leading[:2])
                line += " It was aligned to the training scale without its outcome; "
                line += f"as given, {before}."
            yield line
    if summary.discovery:
        yield (
            f"The discovery samples alone made every choice. By {cross_validation(found)} of them, "
            f"{stated(summary.discovery.measures, summary.leading[:1])}."
        )
    if chance := summary.chance:
        line = (
            f"Chance is {written(summary.measure, chance.value or 0)} for {TITLES[summary.measure]}"
        )
        if chance.p is not None and summary.permutations:
            shuffles = counted(summary.permutations, "shuffle")
            line += f"; against {shuffles} of the outcome, P = {chance.p:.2g}"
        if chance.majority is not None:
            line += f". Always calling the largest class would score {chance.majority:.0%} accuracy"
        if chance.p is not None and not summary.permutations:
            line += f"; against that, P = {chance.p:.2g}"
        yield line + "."


def _added_value(added: AddedValue, chance: float) -> str:
    name = added.measure
    clinic, panel, both = (
        written(name, own.estimate) for own in (added.clinic, added.panel, added.both)
    )
    gain = f"{added.estimate:+z.3f} (95% interval {added.low:+z.3f} to {added.high:+z.3f})"
    line = (
        f"{TITLES[name]} is {clinic} for the covariates ({listing(added.covariates)}) alone, "
        f"{panel} for the panel alone and {both} for both: the panel adds {gain.replace('-', '−')}"
    )
    line += " to chance." if added.clinic.estimate < chance else "."
    if ratio := added.ratio:
        line += (
            f" Its adjusted {added.ratio_name} is {ratio.estimate:.2f} for one SD "
            f"({ratio.low:.2f} to {ratio.high:.2f})."
        )
    return line


def _contenders(found: Conclusion, summary: EvaluationSummary) -> str:
    return f"{summary.contenders} {'pipelines and ' * (len(found.setup.contenders) > 1)}sizes"


def _recommendation(found: Conclusion, summary: EvaluationSummary) -> str:
    features, best = found.model.file.features, summary.best
    names = [
        symbol or name
        for name, symbol in zip(summary.panel, summary.symbols or summary.panel, strict=True)
    ]
    named = f" ({listing(names)})" if 0 < len(names) <= _NAMED_FEATURES else ""
    whose = "recommended" if found.analysis == "validate" else f"{found.analysis}'s"
    line = f"The {whose} model has {counted(len(features), 'feature')}{named}: {summary.title}."
    if best is None or found.validated is None or summary.contenders == 1:
        return line
    stage, choice = found.validated
    if choice.best == choice.chosen:
        return f"{line} It was the best of {_contenders(found, summary)}."
    gap = stage.gap(choice.best, choice.chosen, summary.measure)
    points = max(int(np.ceil(100 * gap.value - 1e-9)), 1) if gap else 1
    return (
        f"{line} It is within {counted(points, 'point')} of {TITLES[summary.measure]} of the best "
        f"of {_contenders(found, summary)}, which has about "
        f"{counted(round(found.discovery.sizes[choice.best]), 'feature')}."
    )


def warnings(found: Conclusion, summary: EvaluationSummary) -> Iterator[str]:
    setup, study, chance = found.setup, found.study, summary.chance
    main, design = summary.measures.get(summary.measure), setup.samples.design
    if caveat := setup.candidates[found.chosen].pipeline.selector.caveat:
        yield caveat
    shuffled = chance is not None and chance.p is not None and summary.permutations > 0
    if (
        main
        and chance
        and main.low <= (chance.value or 0)
        and not (shuffled and (chance.p or 1) <= 0.05)
    ):
        hint = "" if shuffled else f" Set {found.analysis}.permutations to test it."
        yield f"The held-out performance is not clearly above chance.{hint}"
    if summary.added_value and summary.added_value.low <= 0:
        yield "The panel does not clearly add to the covariates."
    batches = describe_batches(setup.context)
    if (
        batches
        and batches["cramers_v"] >= _STRONG_CONFOUNDING
        and summary.scheme not in ("batch", "cohort")
    ):
        yield (
            f"The batch alone gives the class with {batches['accuracy_from_batch']:.0%} accuracy, "
            'so a model may be learning the batch. Try validate with scheme = "batch".'
        )
    groups = (design.classes_by(design.groups) > 0).sum(axis=0)
    if few := [
        name for name, count in zip(study.classes, groups, strict=False) if count < _FEW_GROUPS
    ]:
        yield f"Fewer than {_FEW_GROUPS} independent samples stand for {listing(few)}."
    if study.events is not None and sum(study.events) < _FEW_EVENTS:
        yield f"Everything rests on {counted(sum(study.events), 'event')}."
    if absent := absent_classes(found):
        total = sum(map(len, setup.stages))
        where = listing(f"{name} ({count:,} of {total:,})" for name, count in absent.items())
        yield f"Some splits had no training sample of a class, so could not call it: {where}."
    for test in found.cohorts:
        yield from (f"In {test.name}: {note}" for note in test.scored.cautions)
    for pipeline in setup.contenders:
        if pipeline.selector.caveat not in (None, caveat):
            yield f"{pipeline.name}: {pipeline.selector.caveat}"


def absent_classes(found: Conclusion) -> dict[str, int]:
    """For each class, how many splits did not train on it, if any."""
    counts = np.sum(
        [own.totals.absent for own in found.discovery.evidence] or [np.zeros(0, int)], axis=0
    )
    return {name: int(n) for name, n in zip(found.study.classes, counts, strict=False) if n}


def methods(found: Conclusion, summary: EvaluationSummary) -> Iterator[str]:
    """What follows an analysis's own account of its pipelines."""
    setup, name = found.setup, TITLES[summary.measure]
    if not setup.stages:
        return
    yield (
        f"Performance was estimated by {cross_validation(found)}, with preprocessing and selection "
        "learnt anew from each training set (Ambroise and McLachlan 2002)."
    )
    if summary.contenders > 1:
        yield (
            f"Of {_contenders(found, summary)}, the smallest within 0.01 of the best "
            f"{name} was recommended, and its figures were corrected for that choice by repeating "
            "it on reweighted samples (after Tsamardinos et al. 2018)."
        )
    source = (
        "inner folds of each training set"
        if setup.stages[-1].nested
        else "its training samples’ out-of-fold scores"
    )
    how = {"classes": "logistic regression (Platt 1999)", "survival": "Cox regression (Cox 1972)"}
    if summary.outcome in how or setup.rule.restate:
        regression = how.get(summary.outcome, "linear regression")
        yield f"Each model was calibrated by {regression} on {source}."
    if summary.added_value:
        yield (
            "Features were selected given the covariates, and the panel joined them as one "
            "pre-validated score (Tibshirani and Efron 2002)."
        )
    if summary.horizon:
        yield (
            "Discrimination is given as Harrell’s C (Harrell et al. 1982) and Uno’s (Uno et al. "
            f"2011), and at time {summary.horizon:g} as the cumulative AUC and the Brier score "
            "(Graf et al. 1999)."
        )
    yield (
        "Intervals are 95% intervals on the number of independent samples tested, widened where "
        "training sets overlap."
    )
    if summary.cohorts:
        aligned = listing(own.name for own in summary.cohorts if own.aligned)
        yield "The model was then locked and applied once to each test set." + (
            f" Features of {aligned} were first aligned to the training scale, without the outcome."
            if aligned
            else ""
        )
    if summary.permutations:
        what = (
            "The test outcomes were shuffled"
            if summary.scheme == "holdout"
            else "All of it was repeated on outcomes shuffled"
        )
        yield f"{what} {counted(summary.permutations, 'time')} for a P (Radmacher et al. 2002)."
