"""What `validate` and `search` both show of the model that they lock."""

from collections.abc import Mapping
from dataclasses import replace

from panelforge.core.measure import TITLES, Measure
from panelforge.core.results import JobResults
from panelforge.core.wording import counted, series
from panelforge.report.blocks import MOST_ROWS, Listing, Names, Section
from panelforge.report.plots import held_out as plots
from panelforge.report.plots import measures
from panelforge.report.plots.measures import Row
from panelforge.report.reading import figure_of
from panelforge.report.study import StudyFacts
from panelforge.report.wording import difference, feature_name, interval, number, p_value, title_of
from panelforge.tasks.evaluation.summary import (
    EvaluationSummary,
    HeldOutFigures,
    Interval,
    Trend,
)

_MOST_CONFUSED_CLASSES, _MOST_NAMES = 80, 20_000
_UNCORRECTED = "It shows one candidate, uncorrected for its being chosen."
MOST_LISTED_FEATURES = 25


def as_measure(own: Interval) -> Measure:
    return Measure(own.estimate, own.low, own.high)


def chance_of(summary: EvaluationSummary) -> float | None:
    return summary.chance.value if summary.chance else None


def is_one_of_many(summary: EvaluationSummary) -> bool:
    """The recommended candidate's own figures are flattered by its having been chosen."""
    return summary.contenders > 1 and not (summary.scheme == "holdout" and summary.cohorts)


def section(results: JobResults, analysis: str, title: str, summary: EvaluationSummary) -> Section:
    found = Section(title, summary.headline, summary.warnings, summary.methods)
    study = StudyFacts.of(results)
    if not (results.recommended_model or "").startswith(f"{analysis}/"):
        found.preface = (
            "This section describes a model of its own. The one that the job stands by is at the "
            "top of the page."
        )
    if summary.measures:
        found.blocks.append(_performance(summary, study))
    if figures := figure_of(results, analysis, "held_out", HeldOutFigures):
        _add_discrimination(found, figures, summary, study)
        _add_risks(found, figures, summary)
        _add_calls(found, figures)
        if is_one_of_many(summary):
            found.blocks[1:] = [
                replace(own, caption=f"{own.caption} {_UNCORRECTED}") for own in found.blocks[1:]
            ]
        _add_null(found, figures, summary)
    _add_added_value(found, summary)
    _add_cohorts(found, summary)
    return found


def _performance(summary: EvaluationSummary, study: StudyFacts) -> Listing:
    caption = "On the test samples." if summary.scheme == "holdout" else "On held-out samples."
    if is_one_of_many(summary):
        caption = "Of the whole procedure, the choice of model included, on held-out samples."
    if summary.positive is not None:
        caption += f" Positive is {study.class_name(summary.positive)}."
    if summary.horizon:
        caption += f" The horizon is time {summary.horizon:g}."
    names = [name for name in (*summary.leading, *TITLES) if name in summary.measures]
    return measure_listing("Performance", caption, {name: summary.measures[name] for name in names})


def measure_listing(title: str, caption: str, found: Mapping[str, Measure]) -> Listing:
    rows = [[title_of(name), interval(name, own)] for name, own in found.items()]
    return Listing(title, caption, ["Measure", ">Value (95% interval)"], rows)


def _add_discrimination(
    found: Section, figures: HeldOutFigures, summary: EvaluationSummary, study: StudyFacts
) -> None:
    if figures.roc:
        caption = "Each class against the rest. " if len(figures.classes) > 2 else ""
        caption += "The dotted line is chance."
        if summary.scheme == "loo" and not study.groups:
            caption += " A split of one sample has no curve, so the scores of all are pooled."
        elif summary.scheme != "holdout":
            caption += (
                " Scores of different fits do not compare, so this is the mean of the splits’ "
                "curves. To redraw it from predictions.csv, draw one for each split of this "
                "pipeline and size, and average their sensitivities. Pooled rows give another."
            )
        elif len(summary.cohorts) > 1:
            caption += " It is the mean of the cohorts’ curves."
        found.chart("roc", "ROC curve", caption, plots.roc, figures.roc)
    if figures.risk_groups:
        caption = "Kaplan–Meier curves. A sample is in the group that it was given most often "
        caption += "by models that had not seen it."
        if figures.hazard_ratio:
            caption += f" The hazard ratio between them is {number(figures.hazard_ratio)}."
        if summary.chance and summary.chance.p is not None:
            caption += (
                f" For {TITLES[summary.measure]} against chance, P = {p_value(summary.chance.p)}."
            )
        else:
            caption += " A log-rank test does not hold for such groups; set permutations for a P."
        time = study.columns.get("time", "")
        found.chart("risk_groups", "Risk groups", caption, plots.risk_groups, figures, time)
    if figures.scatter:
        caption = "Each sample’s mean held-out prediction. On the dotted line it is exact."
        value = study.columns.get("value", "value")
        title = "Predicted against measured"
        found.chart("predicted", title, caption, plots.predicted, figures.scatter, value)


def _add_risks(found: Section, figures: HeldOutFigures, summary: EvaluationSummary) -> None:
    risk = f"risk of an event by time {summary.horizon:g}" if summary.horizon else "probability"
    if figures.calibration:
        caption = (
            f"Held-out samples in bands of predicted {risk}, with 95% intervals. On the dotted "
            "line, a stated risk comes true as often as it says."
        )
        if len(figures.classes) > 2:
            caption += " The probability is that of the class called."
        found.chart("calibration", "Calibration", caption, plots.calibration, figures.calibration)
    if figures.decision:
        caption = (
            f"Net benefit of acting when the {risk} passes a threshold (Vickers and Elkin 2006). "
            "The model helps where it is above both other lines. It holds for this study’s case "
            "mix only."
        )
        found.chart("decision", "Decision curve", caption, plots.decision, figures.decision)


def _add_calls(found: Section, figures: HeldOutFigures) -> None:
    if figures.confusion and len(figures.classes) <= _MOST_CONFUSED_CLASSES:
        caption = "Percent of each true class’s held-out calls, with all of them pooled."
        title, counts = "Where the calls went", figures.confusion
        found.chart("confusion", title, caption, plots.confusion, counts, figures.classes)
    # Calibration says the same, and more.
    if figures.confidence and not figures.calibration:
        caption = "Confidence is useful if wrong calls gather to the left of right ones."
        title = "Confidence of right and wrong calls"
        found.chart("confidence", title, caption, plots.confidence, **figures.confidence)


def _add_null(found: Section, figures: HeldOutFigures, summary: EvaluationSummary) -> None:
    if figures.null is None or figures.observed is None:
        return
    caption = (
        "The test outcomes" if summary.scheme == "holdout" else "The whole procedure, on outcomes"
    )
    caption += f" shuffled {counted(round(sum(figures.null.y)), 'time')}"
    caption += f": P = {p_value(summary.chance.p if summary.chance else None)}."
    if is_one_of_many(summary):
        caption += " Like each shuffle, the line is the best single candidate, uncorrected."
    arguments = figures.null, figures.observed, summary.measure
    found.chart("null", "Against shuffled outcomes", caption, measures.null, *arguments)


def _add_added_value(found: Section, summary: EvaluationSummary) -> None:
    if (added := summary.added_value) is None:
        return
    caption = (
        f"On the same splits, with 95% intervals. To {series(added.covariates)}, the panel adds "
        f"{difference(as_measure(added))}. Judge by that paired interval, not by the overlap here."
    )
    if is_one_of_many(summary):
        caption += " The panel’s figures allow for the choice of model."
    rows = [
        Row("The clinic alone", as_measure(added.clinic)),
        Row("The panel alone", as_measure(added.panel)),
        Row("Both", as_measure(added.both), main=True),
    ]
    title, arguments = "What the panel adds to the clinic", (added.measure, chance_of(summary))
    found.chart("added_value", title, caption, measures.forest, rows, *arguments)


def _add_cohorts(found: Section, summary: EvaluationSummary) -> None:
    if not summary.cohorts:
        return
    name, tests = summary.measure, []
    for own in summary.cohorts:
        label = f"{own.name} ({own.samples:,})"
        tests.append((label + ", aligned" * own.aligned, own.measures, False))
        if own.as_given:
            tests.append((f"{label}, as given", own.as_given.measures, False))
    if len(summary.cohorts) > 1 and summary.scheme == "holdout":
        tests.append(("Pooled", summary.measures, True))
    if summary.discovery:
        tests.insert(0, ("Discovery, cross-validated", summary.discovery.measures, False))
    rows = [Row(label, own[name], main) for label, own, main in tests if name in own]
    caption = "The locked model on each test set, with its samples and a 95% interval."
    if len(rows) > 1:
        arguments = rows[-MOST_ROWS:], name, chance_of(summary)
        found.chart("cohorts", "Cohort by cohort", caption, measures.forest, *arguments)
    if any(own.aligned for own in summary.cohorts):
        caption += (
            " Aligning moves a cohort to the training scale without its outcome. It changes calls "
            "and risks more than the order of samples."
        )
    shown = [*summary.leading[:2], "sensitivity", "specificity", "brier"]
    columns = {
        f">{title_of(key)}": [interval(key, own.get(key)) for _, own, _ in tests]
        for key in shown
        if any(key in own for _, own, _ in tests)
    }
    labels = [label for label, *_ in tests]
    found.blocks.append(Listing.of("The test sets", caption, {"Cohort": labels, **columns}))


def whole_panel(summary: EvaluationSummary) -> list[Names]:
    """For a panel that its table has no room for."""
    if len(summary.panel) <= MOST_LISTED_FEATURES:
        return []
    names = list(map(feature_name, summary.panel, summary.symbols or summary.panel))
    caption = f"All {len(names):,} features."
    if len(names) > _MOST_NAMES:
        caption = f"The first {_MOST_NAMES:,} features of {len(names):,}."
    return [Names("The whole panel", caption, names[:_MOST_NAMES])]


def trend(tests: Trend | None) -> str:
    if not tests:
        return ""
    return (
        f" For a trend, p = {p_value(tests.cochran_armitage_p)} (Cochran–Armitage) and "
        f"{p_value(tests.jonckheere_p)} (Jonckheere)."
    )
