"""How far the batch gives the class away."""

import pandas as pd

from panelforge.core.errors import InputError
from panelforge.core.shards import Document
from panelforge.methods.resampling.design import cramers_v
from panelforge.tasks.context import Context


def describe_batches(context: Context) -> Document | None:
    """The batch-by-class table, its Cramér's V, and the accuracy of guessing from the batch."""
    study = context.study
    if study.batches is None or study.labels is None:
        return None
    counts = context.design.classes_by(context.design.batches)
    return {
        "batches": sorted(set(study.batches)),
        "classes": study.classes,
        "counts": counts.tolist(),
        "cramers_v": cramers_v(counts),
        "accuracy_from_batch": float(counts.max(axis=1).sum() / counts.sum()),
    }


def refuse_confounded(context: Context) -> None:
    batches = describe_batches(context)
    if batches is None or batches["accuracy_from_batch"] < 1:
        return
    table = pd.DataFrame(batches["counts"], batches["batches"], batches["classes"])
    table.columns.name = context.study.titles.get("batch", "batch")
    raise InputError(
        "Every batch holds a single class, so no analysis can tell the class from the batch.\n"
        f"{table.to_string(max_rows=40)}\n"
        "Measure samples of different classes in the same batch."
    )
