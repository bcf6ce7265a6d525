"""The section on `search`."""

import numpy as np
import pandas as pd

from panelforge.core.results import JobResults
from panelforge.core.shards import Document
from panelforge.report.blocks import Score, Section, figure_documents
from panelforge.report.plots import accuracy, heatmap, selection
from panelforge.report.sections import calls, search_tables
from panelforge.report.wording import counted, p_value

_BASELINES = {
    "rfe": "Recursive elimination (RFE)",
    "filter": "Best features one by one",
    "all": "All features",
    "random": "Random panels",
}


def section(results: JobResults) -> Section:
    summary, figures = results.summaries["search"], figure_documents(results, "search")
    tables = {
        name.removeprefix("search/"): results.table(name)
        for name in results.table_names
        if name.startswith("search/")
        and name not in ("search/predictions", "search/panels", "search/holdout")
    }
    found = Section("Panel search", _methods(results.spec["search"], summary))
    found.panel_title, found.panel = "The panel", summary["panel"]
    if results.study["spectra"]:
        found.panel_title, found.panel = "The panel, by m/z", sorted(summary["panel"], key=float)
    if summary["accuracy"] is not None:
        found.chance = summary["chance"]["majority"]
        found.scores = [calls.score("The searched panel", summary, main=True)] + [
            calls.score(_BASELINES[name], row) for name, row in summary["baselines"].items()
        ]
    _add_scores(found, summary, tables.get("permutations"))
    if held_out := figures.get("held_out"):
        caption = "On held-out samples, with the whole search repeated in each fold."
        found.blocks.append(calls.measures("Performance", caption, summary, summary["positive"]))
        curves = {summary["positive"]: held_out["roc"]} if held_out["roc"] else {}
        calls.add_figures(found, held_out, held_out["classes"], curves)
    if summary["holdout"]:
        caption = "The locked model, on samples that the search never saw."
        found.blocks.append(
            calls.measures("The second cohort", caption, summary["holdout"], summary["positive"])
        )
    _add_runs(found, summary, tables, results.spec["search"]["seeded"])
    if "spectra" in figures:
        caption = "The mean of each class after preprocessing, with the panel’s m/z values marked."
        found.chart("spectra", "Mean spectra", caption, selection.spectra, figures["spectra"])
    panel = figures["heatmap"]
    found.chart("heatmap", "The panel by class", heatmap.caption(panel), heatmap.heatmap, panel)
    found.blocks += search_tables.listings(results, tables)
    return found


def _add_scores(found: Section, summary: Document, null: pd.DataFrame | None) -> None:
    runs = summary["search_scores"]
    own = summary["search_score"]
    scores = [Score("Search score", own, min(runs["min"], own), max(runs["max"], own))]
    caption = (
        "A search score comes from the samples that chose the panel, so it flatters. "
        "Its bar spans the runs"
    )
    if null is not None:
        scores.append(_range("Search score, shuffled", null["search_score"]))
    if found.scores:
        scores.append(calls.score("Held-out accuracy", summary, main=True))
        caption += "; the accuracy’s is a 95% interval"
        if null is not None:
            scores.append(_range("Held-out, shuffled", null["accuracy"]))
    caption += "." if null is None else "; those of shuffled labels span 95% of the shuffles."
    caption += " The dotted line is chance." if found.scores else ""
    found.chart(
        "scores",
        "Search score and accuracy",
        caption,
        accuracy.intervals,
        scores,
        "Share called right",
        found.chance,
    )
    if null is not None and found.scores:
        found.chart(
            "null",
            "Against shuffled labels",
            f"The whole nested search, run again on shuffled labels: p = {p_value(summary['p'])}.",
            accuracy.null,
            null["accuracy"],
            np.ones(len(null)),
            summary["accuracy"],
        )


def _range(name: str, values: pd.Series) -> Score:
    middle, low, high = np.quantile(values, [0.5, 0.025, 0.975])
    return Score(name, middle, low, high)


def _add_runs(
    found: Section, summary: Document, tables: dict[str, pd.DataFrame], seeded: bool
) -> None:
    if "sizes" in tables:
        found.chart(
            "sizes",
            "Accuracy against panel size",
            "The best panel of each size in every fold, with 95% intervals.",
            accuracy.curves,
            {"Search": tables["sizes"]},
            "size",
            "Features",
            ("accuracy_low", "accuracy_high"),
            found.chance,
        )
    caption = "The first run’s islands are in colour. One still falling needs more generations."
    found.chart("convergence", "Convergence", caption, selection.convergence, tables["convergence"])
    if "frequency" in tables:
        found.chart(
            "frequency",
            "How often a feature is chosen",
            f"The runs chose {counted(summary['union'], 'different feature')}. They share their "
            f"samples{' and starting panels' if seeded else ''}, so they can agree on noise too.",
            selection.against_random,
            tables["frequency"],
            "runs",
            "Runs that chose it",
            "Features",
        )
        found.chart(
            "overlap",
            "How far the runs overlap",
            "Features that two runs’ panels have in common.",
            selection.against_random,
            tables["overlap"],
            "shared",
            "Features in common",
            "Pairs of runs",
        )


def _methods(spec: Document, summary: Document) -> str:
    fixed = spec["min_size"] in (None, spec["size"])
    size = spec["size"] if fixed else f"{spec['min_size']} to {spec['size']}"
    learner = calls.classifier(spec)
    fitness = f"the leave-one-out errors of {learner}"
    if spec["fitness"] == "guided":
        fitness = f"a shrunken estimate of the classes’ overlap, together with {fitness}"
    start = (
        "recursive feature elimination and univariate filters"
        if spec["seeded"]
        else "random panels"
    )
    final = "the fittest of all runs" if spec["final"] == "best" else "the features chosen most"
    lines = [
        f"A genetic algorithm searched {summary['candidates']:,} features for panels of {size}, "
        f"starting from {start}. It made {counted(spec['runs'], 'run')} with "
        f"{counted(spec['islands'], 'island')} of {spec['population']:,} panels, for "
        f"{'up to ' if spec['early_stop'] else ''}{spec['generations']:,} generations of two "
        f"children (tournaments of {spec['tournament']}, crossover {spec['crossover']:g}, "
        f"{spec['mutation']:g} mutations a child).",
        f"Panels were judged by {fitness}, and the final panel was {final}.",
    ]
    if spec["islands"] > 1:
        lines.append(
            f"Each island passed on {counted(spec['migrants'], 'panel')} every "
            f"{counted(spec['migration_interval'], 'generation')}."
        )
    if spec["outer_folds"]:
        lines.append(
            f"Accuracy was estimated by repeating the whole search in {spec['outer_folds']} "
            f"stratified folds ({counted(spec['outer_repeats'], 'round')}), and the baselines used "
            f"the same folds, classifier and panel size. {calls.INTERVALS}"
        )
    else:
        lines.append("No samples of the study were held out, so it gives no accuracy.")
    if spec["permutations"]:
        lines.append(f"All of it was repeated on {spec['permutations']:,} label permutations.")
    if spec["subtypes"]:
        lines.append(
            "Subtypes were sought by average linkage within each class, on features kept by "
            "shrunken centroids, and tested against random rotations of the class."
        )
    return " ".join(lines)
