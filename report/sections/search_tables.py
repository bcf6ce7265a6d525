"""The tables of the section on `search`."""

from collections import defaultdict
from collections.abc import Callable

import pandas as pd

from panelforge.core.results import JobResults
from panelforge.core.wording import series
from panelforge.report.blocks import Listing
from panelforge.report.reading import feature_names, rows_of, texts
from panelforge.report.sections import held_out
from panelforge.report.wording import number, p_value, percent
from panelforge.tasks.search.summary import Check, SearchSummary

_MOST_SETS, _MOST_CALLS, _MOST_NOTES, _LONGEST_NOTE = 10, 6, 2, 80
_NOT_NOTES = {
    "feature",
    "symbol",
    "in_panel",
    "count",
    "frequency",
    "fdr",
    "fold_frequency",
    "stand_ins",
}
_AMONG = {"panel": "The panel", "reliable": "The reliable features"}


def panel(results: JobResults, features: pd.DataFrame) -> Listing:
    rows, spares = features[features["in_panel"]], rows_of(results, "search/stand_ins")
    stand_ins = defaultdict(list)
    columns = (texts(spares, name) for name in ("feature", "stand_in", "stand_in_symbol"))
    for feature, stand_in, symbol in zip(*columns, strict=True):
        stand_ins[feature].append(symbol or stand_in)

    def cells(column: str, write: Callable[[float], str]) -> list[str]:
        return list(map(write, rows[column])) if column in rows and rows[column].count() else []

    notes = [column for column in rows.columns if column not in _NOT_NOTES][:_MOST_NOTES]
    table = {
        "Feature": feature_names(rows),
        # With a space, a user's column cannot take the place of one of ours.
        **{f" {name}": [cell[:_LONGEST_NOTE] for cell in texts(rows, name)] for name in notes},
        ">Folds": cells("fold_frequency", percent),
        ">Subsamples": cells("frequency", percent),
        ">FDR": cells("fdr", p_value),
        "Stand-ins": [", ".join(stand_ins[name]) for name in texts(rows, "feature")],
    }
    meanings = {
        ">Folds": "A feature that few folds chose depends on particular samples.",
        ">FDR": "Subsamples and FDR are from stability selection.",
        "Stand-ins": "A stand-in follows a feature closely enough to replace it.",
    }
    caption = " ".join(text for heading, text in meanings.items() if any(table[heading]))
    return Listing.of("The panel", caption, table, held_out.MOST_LISTED_FEATURES)


def listings(results: JobResults, summary: SearchSummary) -> list[Listing]:
    found, calls = [], rows_of(results, "search/calls")
    if len(calls) and (
        results.spec["search"]["subgroup"] or calls["call"].nunique() <= _MOST_CALLS
    ):
        found.append(_calls(calls, summary))
    if summary.holdout and not summary.cohorts:
        caption = "The locked model, on samples that the search never saw."
        found.append(held_out.measure_listing("The test set", caption, summary.holdout.measures))
    if summary.checks:
        rows = [[_result(check), check.finding] for check in summary.checks]
        caption = "Whether something other than the disease could explain the result."
        headings = ["Result", "Finding"]
        found.append(Listing("Checks for artefacts", caption, headings, rows, prose=True))
    if summary.subtypes:
        found.append(_subtypes(rows_of(results, "search/subtypes")))
    sets = rows_of(results, "search/enrichment")
    if len(sets) and len(sets := sets[sets["chosen"].isin(_AMONG)]):
        found.append(_enrichment(sets.groupby("chosen", sort=False).head(_MOST_SETS)))
    if len(peaks := rows_of(results, "search/replicates")):
        caption = "Coefficient of variation of the tallest peaks over repeats of one specimen."
        columns = {"m/z": texts(peaks, "feature"), ">Variation": list(map(percent, peaks["cv"]))}
        found.append(Listing.of("Replicates", caption, columns))
    return found


def _result(check: Check) -> str:
    made = check.value is not None or check.p is not None
    return "Concern" if check.flagged else "No concern" if made else "Not made"


def _calls(table: pd.DataFrame, summary: SearchSummary) -> Listing:
    rows = [
        [
            str(subgroup) or "Not given",
            f"{own['samples'].iloc[0]:,}",
            *(
                f"{count:,} ({percent(low)} to {percent(high)})"
                for count, low, high in zip(own["count"], own["low"], own["high"], strict=True)
            ),
        ]
        for subgroup, own in table.groupby("subgroup", sort=False, dropna=False)
    ]
    whose = "The test samples’ calls" if summary.holdout else "Each sample’s usual held-out call"
    caption = f"{whose}, with 95% intervals for the share.{held_out.trend(summary.trend)}"
    headings = ["Subgroup", ">Samples", *(f">Called {call}" for call in table["call"].unique())]
    return Listing("The table of calls", caption, headings, rows).cut()


def _subtypes(table: pd.DataFrame) -> Listing:
    rows = [
        [
            str(name),
            str(subtype),
            series(own["sample"], 12),
            number(own["stability"].iloc[0]),
            p_value(own["p"].iloc[0]),
        ]
        for (name, subtype), own in table.dropna(subset="stability").groupby(["class", "subtype"])
    ]
    caption = (
        "Classes whose samples cluster more tightly than one cloud would. A stability of 0.75 or "
        "more means that the subtype comes back in subsamples."
    )
    return Listing(
        "Subtypes", caption, ["Class", ">Subtype", "Samples", ">Stability", ">p"], rows
    ).cut()


def _enrichment(table: pd.DataFrame) -> Listing:
    sizes = zip(table["count"], table["size"], strict=True)
    columns = {
        "Set": texts(table, "set"),
        "Among": [_AMONG[name] for name in table["chosen"]],
        ">Members": [f"{count:,} of {size:,}" for count, size in sizes],
        ">Expected": [number(count, 1) for count in table["expected"]],
        ">FDR": list(map(p_value, table["fdr"])),
    }
    return Listing.of("Gene sets", "Against all that the search could have chosen.", columns)
