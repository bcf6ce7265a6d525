"""The features of `validate`'s recommended model, and how steadily they were chosen."""

import pandas as pd

from panelforge.core.results import JobResults
from panelforge.core.wording import counted
from panelforge.report.blocks import Listing, Section
from panelforge.report.plots import selection
from panelforge.report.reading import feature_labels, feature_names, rows_of
from panelforge.report.sections.held_out import MOST_LISTED_FEATURES, whole_panel
from panelforge.report.wording import number, p_value, percent
from panelforge.tasks.validate.summary import ValidateSummary

_MOST_OUTSIDERS = 5


def add_signature(found: Section, results: JobResults, summary: ValidateSummary) -> None:
    cell = {"pipeline": summary.pipeline, "size": summary.size}
    panel = rows_of(results, "validate/signature", **cell)
    if panel.empty:
        return
    panel = panel.sort_values(["frequency", "p_maxt"], ascending=[False, True], kind="stable")
    caption = f"The recommended model’s {counted(len(panel), 'feature')}, the steadiest first."
    columns = {
        "Feature": feature_names(panel),
        ">Splits that chose it": list(map(percent, panel["frequency"])),
        ">maxT p": list(map(p_value, panel["p_maxt"])) if panel["p_maxt"].count() else [],
    }
    found.blocks.append(Listing.of("The panel", caption, columns, MOST_LISTED_FEATURES))
    stability = rows_of(results, "validate/stability", **cell)
    if len(stability) and stability["ever"].max() > len(panel):
        stability = stability.sort_values("train_size")
        largest = stability["train_size"].iloc[-1]
        chosen = rows_of(results, "validate/selection", **cell, train_size=largest)
        _add_frequencies(found, panel, chosen, stability["stability"].iloc[-1])
        if len(stability) > 1:
            title = "Panels by training size"
            caption = "How many features are in at least a given share of the splits’ panels."
            found.chart("variability", title, caption, selection.variability, stability)
    found.blocks += whole_panel(summary)


def _add_frequencies(
    found: Section, panel: pd.DataFrame, chosen: pd.DataFrame, index: float
) -> None:
    """The whole panel in its table's order, and then the likeliest features outside it."""
    title, outside = "How often each was chosen", chosen[~chosen["feature"].isin(panel["feature"])]
    caption = (
        f"The splits chose {len(chosen):,} different features; the stability index is "
        f"{number(index)} (0 is random, 1 is constant)."
    )
    if len(panel) > MOST_LISTED_FEATURES:
        caption += f" Every split chose {(panel['frequency'] == 1).sum():,} of the panel’s."
        shares = panel["frequency"].tolist(), outside["frequency"].head(len(panel)).tolist()
        found.chart("selection", title, caption, selection.frequency_profile, *shares)
        return
    rows = pd.concat([panel, outside.head(_MOST_OUTSIDERS)])
    in_panel = [row < len(panel) for row in range(len(rows))]
    bars = feature_labels(rows), rows["frequency"].tolist(), in_panel, "Share of splits"
    found.chart("selection", title, caption, selection.frequencies, *bars)
