"""Calls by a column of the sheet, and tests for a trend over its levels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError, listing
from panelforge.methods import diagnostics
from panelforge.methods.arrays import Floats
from panelforge.methods.outcomes.class_measures import ClassEstimate
from panelforge.tasks.evaluation.summary import Trend


def ordered_levels(key: str, cells: Sequence[str], given: Sequence[str] | None) -> tuple[str, ...]:
    levels = sorted(set(cells) - {""})
    if all(level.replace(".", "", 1).isdecimal() for level in levels):
        levels.sort(key=float)
    if unknown := [level for level in given or () if level not in levels]:
        raise InputError(f"{key}: no sample is {listing(map(repr, unknown))}.")
    return tuple(given or levels)


def _shares(estimate: ClassEstimate, cells: Sequence[str], level: str) -> Floats:
    """Groups × calls: how each group's samples of that level were called. A group counts once."""
    calls = estimate.sums.calls * (np.array(cells) == level)[:, None]
    counts = np.column_stack([estimate.by_group(column) for column in calls.T])
    counts = counts[counts.any(axis=1)]
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def trend_over(
    estimate: ClassEstimate, column: str | None, cells: Sequence[str], levels: Sequence[str]
) -> Trend:
    """Calls are graded as Petricoin's were: negative, new cluster, positive."""
    shares = [_shares(estimate, cells, level) for level in levels]
    grades = [own[:, estimate.positive] + own[:, -1] / 2 for own in shares]
    positive = [int((own[:, estimate.positive] > 0.5).sum()) for own in shares]
    totals = [len(own) for own in shares]
    armitage_p = jonckheere_p = None
    if np.count_nonzero(totals) > 1:
        # Held-out calls share their training samples, so they vary more than independent ones.
        counts = 1 / estimate.inflation * np.array([positive, totals])
        _, armitage_p = diagnostics.cochran_armitage(*counts)
        _, jonckheere_p = diagnostics.jonckheere(grades, inflation=estimate.inflation)
    return Trend(
        column=column,
        levels=list(levels),
        called_positive=positive,
        tested=totals,
        cochran_armitage_p=armitage_p,
        jonckheere_p=jonckheere_p,
    )


def calls_by_level(
    estimate: ClassEstimate, cells: Sequence[str], levels: Sequence[str], calls: Sequence[str]
) -> pd.DataFrame:
    """Each sample counts by its commonest call. Intervals count groups, as all others do."""
    usual, tested, rows = estimate.sums.calls.argmax(axis=1), estimate.sums.tested > 0, []
    for level in levels:
        among = (tested & (np.array(cells) == level)) * 1.0
        for code, call in enumerate(calls):
            if share := estimate.share(among * (usual == code), among):
                count = round(share.value * among.sum())
                rows.append((level, call, count, int(among.sum()), *share.measure))
    return pd.DataFrame(
        rows, columns=["subgroup", "call", "count", "samples", "value", "low", "high"]
    )
