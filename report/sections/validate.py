"""The section on `validate`."""

from dataclasses import dataclass
from functools import cached_property

from panelforge.core.results import JobResults
from panelforge.core.shards import Document
from panelforge.report.blocks import Listing, Section, figure_documents
from panelforge.report.plots import accuracy
from panelforge.report.sections import calls
from panelforge.report.sections.signature import add_signature, rows_of
from panelforge.report.wording import counted, interval, p_value, percent, series

_SELECTORS = {
    "all": "all features",
    "fixed": "a fixed signature",
    "t": "the {} features of largest t",
    "f": "the {} features of largest F",
    "s2n": "the {} features of best signal to noise",
    "rfe": "the {} features kept by recursive feature elimination",
    "ga": "{} features found by a genetic algorithm",
}
_MOST_ROWS, _MOST_OPENING_ROWS = 40, 6


def section(results: JobResults) -> Section:
    return _Validation(results, results.summaries["validate"]).section()


@dataclass(frozen=True)
class _Validation:
    results: JobResults
    summary: Document

    def section(self) -> Section:
        summary, figures = self.summary, figure_documents(self.results, "validate")
        found = Section("Validation", _methods(self.results.spec["validate"], summary))
        self._open(found)
        chosen = " Not corrected for its being the best." if summary["candidates"] > 1 else ""
        caption = f"For {self._winner}, on held-out samples.{chosen}"
        found.blocks.append(
            calls.measures("Performance", caption, summary["uncorrected"], summary["positive"])
        )
        own = next(
            each
            for each in figures["calls"]["pipelines"]
            if each["pipeline"] == summary["pipeline"]
        )
        calls.add_figures(found, own, figures["calls"]["classes"], own["roc"])
        if null := figures.get("null"):
            caption = (
                f"The whole procedure, run again on shuffled labels: P = {p_value(null['p'])}."
            )
            found.chart(
                "null",
                "Against shuffled labels",
                caption,
                accuracy.null,
                null["accuracy"],
                null["count"],
                null["observed"],
            )
        self._add_curves(found)
        self._add_comparison(found)
        add_signature(found, self.results, self._ranked)
        if summary["positive"] is None:
            found.blocks.append(self._classes())
        found.blocks += _asked_for(summary, self.results.spec["validate"])
        return found

    @property
    def _winner(self) -> str:
        return f"{self.summary['pipeline']} on {counted(self.summary['size'], 'feature')}"

    @cached_property
    def _ranked(self) -> list[Document]:
        """Each pipeline at its best size, the winner first."""
        winner = self.summary["pipeline"]
        return sorted(
            self.summary["pipelines"], key=lambda row: (row["pipeline"] != winner, -row["accuracy"])
        )

    def _open(self, found: Section) -> None:
        alone = len(self._ranked) == 1
        found.scores = [
            calls.score(f"{row['pipeline']}, {counted(row['size'], 'feature')}", row, main=alone)
            for row in self._ranked[:_MOST_OPENING_ROWS]
        ]
        if not alone:
            best = calls.score("The best, corrected for choosing it", self.summary, main=True)
            found.scores.insert(0, best)
        found.chance = self.summary["chance"]["majority"]

    def _add_curves(self, found: Section) -> None:
        table, summary = self.results.table("validate/performance"), self.summary
        ranked, chance = self._ranked[: accuracy.MOST_LINES], summary["chance"]["majority"]
        own = {row["pipeline"]: table[table["pipeline"] == row["pipeline"]] for row in ranked}
        if any(rows["size"].nunique() > 1 for rows in own.values()):
            found.chart(
                "sizes",
                "Accuracy against panel size",
                "Shading is a 95% interval. The highest point flatters its pipeline; the figure "
                "at the top of the page allows for that.",
                accuracy.curves,
                {
                    name: rows[rows["train_size"] == summary["train_size"]]
                    for name, rows in own.items()
                },
                "size",
                "Features",
                ("accuracy_low", "accuracy_high"),
                chance,
            )
        if table["train_size"].nunique() > 1:
            found.chart(
                "learning",
                "Learning curves",
                "Each pipeline at its best size. Shading is the range that holds 95% of single "
                "splits, which is not a confidence interval.",
                accuracy.curves,
                {
                    row["pipeline"]: rows[rows["size"] == row["size"]]
                    for row, rows in zip(ranked, own.values(), strict=True)
                },
                "train_size",
                "Training samples",
                ("split_q025", "split_q975"),
                chance,
            )

    def _add_comparison(self, found: Section) -> None:
        if "validate/comparison" not in self.results.table_names:
            return
        table, winner = self.results.table("validate/comparison"), self.summary["pipeline"]
        table = table[table["train_size"] == self.summary["train_size"]]
        pairs = {row["other"]: row for row in calls.records(table[table["pipeline"] == winner])}
        for row in calls.records(table[table["other"] == winner]):
            ends = {
                "difference_low": -row["difference_high"],
                "difference_high": -row["difference_low"],
            }
            swapped = {
                "wins": row["losses"],
                "losses": row["wins"],
                "difference": -row["difference"],
            }
            pairs[row["pipeline"]] = row | ends | swapped
        rivals = [row["pipeline"] for row in self._ranked[1:_MOST_ROWS]]
        found.chart(
            "comparison",
            "Paired comparison",
            f"How far {winner} is ahead of each rival on the same splits, with 95% intervals. "
            "One that crosses zero shows no clear difference.",
            lambda: accuracy.intervals(
                [calls.score(name, pairs[name], "difference", main=True) for name in rivals],
                "Lead in accuracy, in points",
                0.0,
                points=True,
            ),
        )
        specs = self.results.spec["validate"]["pipelines"]
        classifiers = {spec["name"]: calls.classifier(spec) for spec in specs}
        rows = [
            [
                row["pipeline"],
                classifiers[row["pipeline"]],
                f"{row['size']:,}",
                interval(row, "accuracy"),
                *(
                    f"{pairs[row['pipeline']][key]:,}" if row["pipeline"] in pairs else ""
                    for key in ("wins", "ties", "losses")
                ),
            ]
            for row in self._ranked[:_MOST_ROWS]
        ]
        caption = (
            "Each at its best size, corrected for that choice alone. The counts are the splits on "
            f"which {winner} did better, the same or worse."
        )
        headings = [
            "Pipeline",
            "Classifier",
            ">Features",
            ">Accuracy (95% interval)",
            ">Wins",
            ">Ties",
            ">Losses",
        ]
        found.blocks.append(Listing("The pipelines", caption, headings, rows))

    def _classes(self) -> Listing:
        keys = ("sensitivity", "specificity", "ppv", "npv")
        table = rows_of(self.results, "classes", pipeline=self.summary["pipeline"])
        rows = [
            [row["class"], *(interval(row, key) for key in keys)] for row in calls.records(table)
        ]
        headings = [
            "Class",
            ">Sensitivity",
            ">Specificity",
            ">Positive predictive value",
            ">Negative predictive value",
        ]
        return Listing("Class by class", f"For {self._winner}, with 95% intervals.", headings, rows)


def _asked_for(summary: Document, spec: Document) -> list[Listing]:
    found = []
    if trend := summary["trend"]:
        counts = zip(trend["levels"], trend["called_positive"], trend["tested"], strict=True)
        rows = [[level, f"{called:,} of {tested:,}"] for level, called, tested in counts]
        headings = ["Level", f">Called {summary['positive']}"]
        found.append(Listing(f"Calls by {trend['column']}", calls.trend(trend), headings, rows))
    if power := summary["power"]:
        low, high = map(percent, spec["power"])
        caption = f"To reject a rate of {low} if it is truly {high} (exact, one-sided, 5%)."
        rows = [[name, percent(value)] for name, value in power.items()]
        found.append(Listing("Power", caption, ["Class", ">Power"], rows))
    return found


def _pipeline(spec: Document) -> str:
    sizes = series(spec["sizes"] or ()).replace(" and ", " or ")
    selector = _SELECTORS[spec["selector"]].format(sizes)
    each = " for each binary classifier" if spec["per_classifier"] else ""
    return f"{spec['name']} used {calls.classifier(spec)} on {selector}{each}"


def _methods(spec: Document, summary: Document) -> str:
    repeats = spec["repeats"] or 1
    scheme = {
        "kfold": f"stratified {spec['folds']}-fold cross-validation, in "
        f"{counted(repeats, 'round')}",
        "mccv": f"Monte Carlo cross-validation, with {counted(repeats, 'split')} "
        f"({'equal classes' if spec['balanced'] else 'stratified'}) for each training size of "
        f"{series(spec['train_sizes'] or ())}",
        "loo": "leave-one-out cross-validation",
        "batch": "leaving out one batch at a time",
        "holdout": f"a held-out test set, after training on {summary['train_size']:,} samples",
    }[spec["scheme"]]
    lines = [
        f"Accuracy was estimated by {scheme}, with features selected anew in each training set.",
        f"Pipeline {'; '.join(map(_pipeline, spec['pipelines']))}.",
        calls.INTERVALS,
    ]
    if summary["candidates"] > 1:
        lines.append(
            f"The accuracy of the best of the {summary['candidates']} pipelines and sizes was "
            "corrected for that choice, by repeating the choice on perturbed results."
        )
    if spec["permutations"]:
        lines.append(f"All of it was repeated on {spec['permutations']:,} label permutations.")
    if spec["prevalence"]:
        lines.append(f"Predictive values are also given at a prevalence of {spec['prevalence']:g}.")
    return " ".join(lines)
