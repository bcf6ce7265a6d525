"""The section on `validate`."""

from collections import Counter

import pandas as pd

from panelforge.core.measure import TITLES, Measure, written
from panelforge.core.results import JobResults
from panelforge.report.blocks import Listing, Section
from panelforge.report.plots import measures as plots
from panelforge.report.reading import measure_in, measures_of, rows_of, summary_of, texts
from panelforge.report.sections import held_out
from panelforge.report.sections.signature import add_signature
from panelforge.report.wording import capital, difference, interval, percent, title_of
from panelforge.tasks.evaluation.summary import PipelineResult
from panelforge.tasks.validate.summary import ValidateSummary

_MOST_LINES = 8
_WORTHWHILE_GAIN = 0.01


def section(results: JobResults) -> Section:
    summary = summary_of(results, "validate", ValidateSummary)
    found = held_out.section(results, "validate", "Validation", summary)
    ranked = sorted(summary.pipelines, key=lambda own: -_main(own, summary))
    titles = _titles(ranked)
    _add_curves(found, results, summary, titles)
    add_signature(found, results, summary)
    if len(ranked) > 1:
        _add_comparison(found, results, summary, ranked, titles)
    if summary.outcome == "classes" and summary.positive is None:
        found.blocks.append(_classes(results, summary))
    found.blocks += _asked_for(results, summary)
    return found


def _main(own: PipelineResult, summary: ValidateSummary) -> float:
    measure = own.measures.get(summary.measure)
    return measure.value if measure else float("-inf")


def _titles(pipelines: list[PipelineResult]) -> dict[str, str]:
    """Plain names, with the job's own where two would read alike."""
    uses = Counter(own.title for own in pipelines)
    return {
        own.pipeline: capital(own.title) + f" ({own.pipeline})" * (uses[own.title] > 1)
        for own in pipelines
    }


def _line(rows: pd.DataFrame, x: str, measure: str) -> plots.Line:
    points = zip(rows[x].tolist(), measure_in(rows, measure), strict=True)
    return {at: own for at, own in sorted(points) if own.value == own.value}


def _add_curves(
    found: Section, results: JobResults, summary: ValidateSummary, titles: dict[str, str]
) -> None:
    """Of the samples that made the choice, which a test cohort's are not."""
    table, name = rows_of(results, "validate/discovery"), summary.measure
    if table.empty:
        table = rows_of(results, "validate/performance")
    shown = list(dict.fromkeys([summary.pipeline, *titles]))[:_MOST_LINES]
    own = {pipeline: table[table["pipeline"] == pipeline] for pipeline in shown}
    largest, chance = table["train_size"].max(), held_out.chance_of(summary)
    sizes = {each.pipeline: each.size for each in summary.pipelines}
    by_size = {
        titles[pipeline]: _line(rows[rows["train_size"] == largest], "size", name)
        for pipeline, rows in own.items()
    }
    if any(len(line) > 1 for line in by_size.values()):
        caption = (
            f"Single candidates{' in the discovery samples' * bool(summary.discovery)}, so the "
            "highest points flatter. The ring is the recommended one, and the shading its "
            "pipeline’s 95% interval."
        )
        arguments = by_size, "Features", name, chance, sizes[summary.pipeline]
        found.chart("sizes", "Performance against panel size", caption, plots.curves, *arguments)
    by_samples = {
        titles[pipeline]: _line(rows[rows["size"] == sizes[pipeline]], "train_size", name)
        for pipeline, rows in own.items()
    }
    if len(line := by_samples[titles[summary.pipeline]]) > 1:
        caption = f"Single candidates, each pipeline at its locked size. {more_samples(line, name)}"
        unringed = by_samples, "Training samples", name, chance, None
        found.chart("learning", "Learning curves", caption, plots.curves, *unringed)
    elif summary.scheme != "holdout":
        found.notes.append(
            "To see whether more samples would help, give validate.train_sizes several sizes."
        )


def more_samples(line: plots.Line, name: str) -> str:
    """A reading of the learning curve's last third or so."""
    *earlier, last = line
    start = min(earlier, key=lambda size: abs(size - 2 * last / 3))
    before, after = line[start].value, line[last].value
    verdict = "The learning curve has levelled, so a few more samples may add little"
    if after - before >= _WORTHWHILE_GAIN:
        verdict = "The learning curve is still rising, so more samples would probably help"
    return (
        f"{verdict}: the chosen candidate’s {TITLES[name]} goes from {written(name, before)} "
        f"with {start:,} training samples to {written(name, after)} with {last:,}."
    )


def _gaps(results: JobResults, summary: ValidateSummary) -> dict[str, Measure]:
    """Each rival's main measure less the recommended pipeline's."""
    table, gaps = rows_of(results, "validate/comparison", train_size=summary.train_size), {}
    paired = measure_in(table, f"{summary.measure}_difference")
    for first, other, gap in zip(
        texts(table, "pipeline"), texts(table, "other"), paired, strict=True
    ):
        if other == summary.pipeline:
            gaps[first] = gap
        elif first == summary.pipeline:
            gaps[other] = Measure(-gap.value, -gap.high, -gap.low)
    return gaps


def _add_comparison(
    found: Section,
    results: JobResults,
    summary: ValidateSummary,
    ranked: list[PipelineResult],
    titles: dict[str, str],
) -> None:
    name, gaps = summary.measure, _gaps(results, summary)
    caption = (
        f"Single candidates, ranked by {TITLES[name]}, with 95% intervals: none is corrected for "
        "being chosen. The difference from the recommended one is paired, on the same splits. "
    )
    caption += (
        "These are the test samples, which chose nothing."
        if summary.scheme == "holdout" and summary.cohorts
        else "A smaller panel that is about as good as the best is preferred to it."
    )
    columns = {
        "Pipeline": [titles[own.pipeline] for own in ranked],
        "Name in the files": [own.pipeline for own in ranked],
        ">Features": [f"{own.size:,}" for own in ranked],
        f">{title_of(name)}": [interval(name, own.measures.get(name)) for own in ranked],
        ">Difference": [
            "recommended"
            if own.pipeline == summary.pipeline
            else difference(gaps.get(own.pipeline))
            for own in ranked
        ],
    }
    found.blocks.append(Listing.of("The pipelines", caption, columns))
    gaps[summary.pipeline] = Measure(0, 0, 0)
    rows = [
        plots.Row(titles[own.pipeline], gaps[own.pipeline], own.pipeline == summary.pipeline)
        for own in ranked[: 2 * _MOST_LINES]
        if own.pipeline in gaps
    ]
    caption = (
        "Single candidates on the same splits, ranked as in the table of pipelines. An interval "
        "that crosses zero shows no clear difference."
    )
    label = f"{title_of(name)}, less the recommended"
    found.chart("comparison", "Paired comparison", caption, plots.differences, rows, label)


def _classes(results: JobResults, summary: ValidateSummary) -> Listing:
    table = rows_of(results, "validate/classes", pipeline=summary.pipeline)
    rows = measures_of(table)
    columns = {
        f">{title_of(name)}": [interval(name, own.get(name)) for own in rows]
        for name in ("sensitivity", "specificity", "ppv", "npv")
    }
    caption = "Of the chosen candidate alone, uncorrected, with 95% intervals."
    return Listing.of("Class by class", caption, {"Class": texts(table, "class"), **columns})


def _asked_for(results: JobResults, summary: ValidateSummary) -> list[Listing]:
    found = []
    if trend := summary.trend:
        counts = zip(trend.levels, trend.called_positive, trend.tested, strict=True)
        rows = [[level, f"{called:,} of {tested:,}"] for level, called, tested in counts]
        headings = ["Level", f">Called {summary.positive}"]
        found.append(Listing(f"Calls by {trend.column}", held_out.trend(trend), headings, rows))
    if summary.power:
        low, high = map(percent, results.spec["validate"]["power"])
        caption = f"To reject a rate of {low} if it is truly {high} (exact, one-sided, 5%)."
        rows = [[name, percent(value)] for name, value in summary.power.items()]
        found.append(Listing("Power", caption, ["Class", ">Power"], rows))
    return found
