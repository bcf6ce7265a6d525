"""The tables that grow with the number of splits, which each shard emits for its own."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from panelforge.core.shards import Table
from panelforge.methods.arrays import Ints
from panelforge.methods.outcomes.base import Columns, Outcome
from panelforge.tasks.evaluation.assess import Assessed
from panelforge.tasks.evaluation.setup import Setup


def row_tables(
    analysis: str,
    setup: Setup,
    outcome: Outcome,
    ids: Sequence[str],
    train_size: int,
    rounds: Sequence[Assessed],
) -> list[Table]:
    """Every candidate's predictions, and its measure on each split."""
    predictions, splits = [], []
    for own in rounds:
        for at, (pipeline, size) in enumerate(setup.candidates):
            cell = {
                "pipeline": setup.pipelines.index(pipeline),
                "size": size,
                "train_size": train_size,
            }
            predictions.append(_with(cell, own.columns(at, outcome)))
            columns = {
                "split": own.numbers,
                outcome.split_measure: own.by_split[at],
                "held_out": np.bincount(own.held.splits),
                "absent_classes": own.absent,
                "constant_features": own.constant,
            }
            splits.append(_with(cell, columns))
    names = {"pipeline": [own.name for own in setup.pipelines], "sample": ids, **outcome.vocabulary}
    return [
        Table(f"{analysis}/predictions", "predictions", frame(stacked(predictions), names)),
        Table(f"{analysis}/splits", "splits", frame(stacked(splits), names)),
    ]


def _with(cell: Mapping[str, int], columns: Columns) -> Columns:
    return {name: np.full(len(columns["split"]), value) for name, value in cell.items()} | columns


def stacked(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def frame(columns: Columns, names: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """The columns that `names` covers hold positions in its lists."""
    texts = {name: named(columns[name], names[name]) for name in names if name in columns}
    return pd.DataFrame({**columns, **texts}, copy=False)


def named(codes: Ints, names: Sequence[str]) -> "pd.Categorical[str]":
    """Positions in `names` as text. Two cohorts may use one id, so names may repeat."""
    recoded, distinct = pd.factorize(np.array(names, dtype=object))
    return pd.Categorical.from_codes(recoded[codes], pd.Index(distinct, dtype=str))
