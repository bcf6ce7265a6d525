"""The tables that grow with the number of splits, which each shard emits for its own."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from panelforge.core.shards import Table
from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.classifiers.base import NEW_CLUSTER
from panelforge.methods.tally import split_accuracy
from panelforge.tasks.validate.pipelines import Outcome
from panelforge.tasks.validate.setup import Setup

Columns = dict[str, list[NDArray[Any]]]


class Rows:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.predictions: Columns = defaultdict(list)
        self.splits: Columns = defaultdict(list)

    def add(
        self,
        stage: int,
        block: range,
        trains: Bools,
        outcomes: Sequence[Outcome],
        absent: Ints,
        constant: Ints,
    ) -> None:
        setup, numbers, tested = self.setup, np.array(block), ~trains
        splits, samples = np.nonzero(tested)
        labels = setup.splits.design.labels[samples]
        for (pipeline, size), outcome in zip(setup.panels, outcomes, strict=True):
            calls = outcome.calls
            cell = {
                "pipeline": setup.pipelines.index(pipeline),
                "size": size,
                "train_size": setup.splits.train_sizes[stage],
            }
            _extend(
                self.predictions,
                cell,
                split=numbers[splits],
                sample=samples,
                label=labels,
                predicted=calls.predicted,
                confidence=calls.confidence,
            )
            _extend(
                self.splits,
                cell,
                split=numbers,
                accuracy=split_accuracy(tested, calls.predicted == labels),
                held_out=tested.sum(axis=1),
                absent_classes=absent,
                constant_features=constant,
            )

    def tables(self) -> list[Table]:
        """Hands the rows over, keeping none."""
        study = self.setup.context.study
        names = {
            "pipeline": [pipeline.name for pipeline in self.setup.pipelines],
            "sample": study.samples,
            "label": study.classes,
            "predicted": [*study.classes, NEW_CLUSTER],
        }

        def frame(columns: Columns) -> pd.DataFrame:
            whole = {name: np.concatenate(columns.pop(name)) for name in list(columns)}
            texts = {name: named(whole[name], names[name]) for name in names if name in whole}
            return pd.DataFrame({**whole, **texts}, copy=False)

        return [
            Table("validate/predictions", "predictions", frame(self.predictions)),
            Table("validate/splits", "splits", frame(self.splits)),
        ]


def _extend(columns: Columns, cell: dict[str, int], **arrays: NDArray[Any]) -> None:
    length = len(arrays["split"])
    for name, array in (
        {key: np.full(length, value) for key, value in cell.items()} | arrays
    ).items():
        columns[name].append(array)


def named(codes: Ints, names: Sequence[str]) -> "pd.Categorical[str]":
    """Positions in `names` as text. Two cohorts may use one id, so names may repeat."""
    recoded, distinct = pd.factorize(np.array(names, dtype=object))
    return pd.Categorical.from_codes(recoded[codes], pd.Index(distinct, dtype=str))
