"""The tables of the section on `search`."""

import pandas as pd

from panelforge.core.results import JobResults
from panelforge.core.shards import Document
from panelforge.report.blocks import Listing
from panelforge.report.sections import calls
from panelforge.report.wording import MISSING, number, p_value, percent, series

_MOST_FEATURES, _MOST_SETS, _MOST_SUBGROUPS, _MOST_CALLS = 60, 10, 60, 6
_MOST_BARE_FEATURES = 12
_NOT_ANNOTATION = {"feature", "in_panel", "count", "frequency", "p", "fdr", "fold_frequency"}


def listings(results: JobResults, tables: dict[str, pd.DataFrame]) -> list[Listing]:
    summary, spec = results.summaries["search"], results.spec["search"]
    found = []
    if "calls" in tables and (spec["subgroup"] or tables["calls"]["call"].nunique() <= _MOST_CALLS):
        found.append(_calls(tables["calls"], summary))
    found.append(_panel(tables["features"], spec))
    if summary["checks"]:
        rows = [
            [
                "Concern" if check["flagged"] else "No concern" if _was_made(check) else "Not made",
                check["finding"],
            ]
            for check in summary["checks"]
        ]
        caption = "Whether something other than the disease could explain the result."
        found.append(
            Listing("Checks for artefacts", caption, ["Result", "Finding"], rows, wide=True)
        )
    if summary["subtypes"]:
        found.append(_subtypes(tables["subtypes"]))
    if len(tables.get("enrichment", ())):
        found.append(_enrichment(tables["enrichment"]))
    if "replicates" in tables:
        rows = [[row["feature"], percent(row["cv"])] for row in calls.records(tables["replicates"])]
        caption = "Coefficient of variation of the tallest peaks over repeats of one specimen."
        found.append(Listing("Replicates", caption, ["m/z", ">Variation"], rows))
    return found


def _was_made(check: Document) -> bool:
    return check["value"] is not None or check["p"] is not None


def _calls(table: pd.DataFrame, summary: Document) -> Listing:
    rows = [
        [
            str(subgroup) or "Not given",
            f"{own['samples'].iloc[0]:,}",
            *(
                f"{row['count']:,} ({row['low'] * 100:.0f}–{row['high']:.0%})"
                for row in calls.records(own)
            ),
        ]
        for subgroup, own in table.groupby("subgroup", sort=False, dropna=False)
    ]
    whose = (
        "The second cohort’s calls" if summary["holdout"] else "Each sample’s usual held-out call"
    )
    caption = f"{whose}, with exact 95% intervals for the share.{calls.trend(summary['trend'])}"
    headings = ["Subgroup", ">Samples", *(f">Called {call}" for call in table["call"].unique())]
    return Listing("The table of calls", caption, headings, rows[:_MOST_SUBGROUPS], wide=True)


def _panel(features: pd.DataFrame, spec: Document) -> Listing:
    panel = features[features["in_panel"]]
    notes = [column for column in panel.columns if column not in _NOT_ANNOTATION][:3]
    rows = [
        [
            row["feature"],
            *(str(row[column])[:120] for column in notes),
            percent(row["frequency"]),
            percent(row["fold_frequency"]),
        ]
        for row in calls.records(panel.head(_MOST_FEATURES if notes else _MOST_BARE_FEATURES))
    ]
    caption = f"The {len(rows)} steadiest of its {len(panel)}. " if len(rows) < len(panel) else ""
    if spec["outer_folds"]:
        caption += "A feature that few folds chose depends on particular samples."
    headings = ["Feature", *(column.lstrip(">") for column in notes), ">Runs", ">Folds"]
    return Listing("The panel’s features", caption, headings, rows, wide=bool(notes))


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
    return Listing("Subtypes", caption, ["Class", ">Subtype", "Samples", ">Stability", ">p"], rows)


def _enrichment(table: pd.DataFrame) -> Listing:
    rows = [
        [
            row["set"],
            {"panel": "The panel", "union": "All runs"}.get(row["chosen"], MISSING),
            f"{row['count']:,} of {row['size']:,}",
            number(row["expected"], 1),
            p_value(row["fdr"]),
        ]
        for row in calls.records(table.groupby("chosen", sort=False).head(_MOST_SETS))
    ]
    caption = "Against all the features that the search could have chosen."
    return Listing("Gene sets", caption, ["Set", "Among", ">Members", ">Expected", ">FDR"], rows)
