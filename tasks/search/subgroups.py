"""Petricoin's table: the calls in each clinical subgroup, with exact intervals and trend tests."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from panelforge.core.shards import Document
from panelforge.formats.study import Study
from panelforge.methods import diagnostics
from panelforge.methods.classifiers.base import NEW_CLUSTER
from panelforge.tasks.search.spec import SearchSpec


def calls_by_subgroup(
    spec: SearchSpec, trained: Study, tested: Study, calls: Sequence[str]
) -> tuple[pd.DataFrame, Document | None]:
    """`calls` has each sample's call, or "" to leave it out. The classes are the default rows."""
    labels = np.array(tested.labels or [""] * len(calls))
    subgroups = np.array(tested.sample_columns[spec.subgroup]) if spec.subgroup else labels
    called = np.array(calls)
    labels, subgroups, called = (column[called != ""] for column in (labels, subgroups, called))
    kinds = [*trained.classes, *([NEW_CLUSTER] if spec.classifier == "cluster_map" else [])]
    # With no order given, subgroups without the disease come first.
    diseased = {
        name: (labels[subgroups == name] == trained.positive).mean()
        for name in set(subgroups.tolist())
    }
    usual = sorted(diseased, key=lambda name: (diseased[name], name))
    rows = []
    order = [name for name in spec.subgroup_order or () if name in diseased]
    for name in dict.fromkeys([*order, *usual]):
        among = called[subgroups == name]
        for kind in kinds:
            count = int((among == kind).sum())
            low, high = diagnostics.clopper_pearson(count, len(among))
            rows.append((name, kind, count, len(among), count / len(among), low, high))
    table = pd.DataFrame(
        rows, columns=["subgroup", "call", "count", "samples", "value", "low", "high"]
    )
    if trained.positive is None or len(set(labels.tolist()) - {""}) < 2:
        return table, None
    # Calls are ordered as in the paper: unaffected, new cluster, cancer.
    grade = np.where(called == trained.positive, 2, called == NEW_CLUSTER)
    totals = np.bincount(grade[labels != ""], minlength=3)
    events = np.bincount(grade[labels == trained.positive], minlength=3)
    ordered = [grade[subgroups == name] for name in order]
    if len(ordered) < 2:
        ordered = [
            grade[(labels != trained.positive) & (labels != "")],
            grade[labels == trained.positive],
        ]
    seen = np.flatnonzero(totals)
    if len(seen) < 2 or not events.any():
        return table, None
    return table, {
        "cochran_armitage_p": diagnostics.cochran_armitage(events[seen], totals[seen], seen)[1],
        "jonckheere_p": diagnostics.jonckheere(ordered)[1],
    }
