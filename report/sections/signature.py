"""What `validate` selected: Barrier's counts, and the final signature."""

import pandas as pd
from matplotlib.figure import Figure

from panelforge.core.results import JobResults
from panelforge.core.shards import Document
from panelforge.report.blocks import Listing, Section
from panelforge.report.plots import selection
from panelforge.report.sections import calls
from panelforge.report.wording import counted, number, p_value, percent

_MOST_BARS, _MOST_ROWS = 20, 15


def rows_of(results: JobResults, table: str, **wanted: object) -> pd.DataFrame:
    """Some rows of a table of `validate`, read a part at a time, since it may be large."""
    if f"validate/{table}" not in results.table_names:
        return pd.DataFrame()
    keys, values = list(wanted), list(wanted.values())
    parts = results.read_parts(f"validate/{table}")
    return pd.concat([part[(part[keys] == values).all(axis=1)] for part in parts])


def add_signature(found: Section, results: JobResults, ranked: list[Document]) -> None:
    """Of the best pipeline that has a selector, which need not be the winner."""
    specs = {spec["name"]: spec for spec in results.spec["validate"]["pipelines"]}
    best = next((row for row in ranked if specs[row["pipeline"]]["selector"] != "all"), ranked[0])
    name, cell = best["pipeline"], {key: best[key] for key in ("pipeline", "size")}
    signature = rows_of(results, "signature", **cell)
    if signature.empty:
        return
    signature = signature.sort_values("frequency", ascending=False, kind="stable")
    found.panel_title, found.panel = f"The signature of {name}", list(signature["feature"])
    stability = rows_of(results, "stability", **cell)
    varies = specs[name]["selector"] != "fixed" and results.summaries["validate"]["splits"] > 1
    if varies and len(stability):
        last = calls.records(stability)[-1]
        caption = (
            f"{name} chose {last['ever']:,} different features: {last['in_50']:,} in half of the "
            f"splits or more, and {last['in_100']:,} in all. Its stability index is "
            f"{number(last['stability'])} (0 is random, 1 is constant)."
        )
        cell["train_size"] = last["train_size"]
        found.chart("selection", "Features chosen most often", caption, _counts, results, cell)
    if varies and len(stability) > 1:
        title = "Signature by training size"
        caption = "How many features are in at least a given share of the signatures."
        found.chart("variability", title, caption, selection.variability, stability)
    rows = [
        [row["feature"], percent(row["frequency"]), p_value(row["p_maxt"])]
        for row in calls.records(signature.head(_MOST_ROWS))
    ]
    caption = f"The locked model of {name} has {counted(len(signature), 'feature')}."
    caption += f" These are the {len(rows)} steadiest." if len(rows) < len(signature) else ""
    headings = ["Feature", ">Chosen in", ">maxT p"]
    found.blocks.append(Listing("The final signature", caption, headings, rows))


def _counts(results: JobResults, cell: Document) -> Figure:
    rows = rows_of(results, "selection", **cell).head(_MOST_BARS)
    return selection.frequencies(list(rows["feature"]), list(rows["frequency"]), "Share of splits")
