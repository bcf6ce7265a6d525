"""What shards pass on: counts for each stage, whose size the number of splits does not change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.resampling.design import Design
from panelforge.methods.tally import Tally
from panelforge.tasks.validate.pipelines import Outcome

_SELECTED = "selected"


def count_block(
    stage: int, design: Design, trains: Bools, outcomes: Sequence[Outcome], features: int
) -> Arrays:
    """Arrays named `STAGE.NAME`, with a row per outcome where that makes sense."""
    tested = ~trains
    tallies = [Tally.of(design, tested, outcome.calls).arrays() for outcome in outcomes]
    arrays = {name: np.stack([tally[name] for tally in tallies]) for name in tallies[0]}
    rows = np.nonzero(tested)[1]
    right = np.array([outcome.calls.predicted == design.labels[rows] for outcome in outcomes])
    sizes = tested.sum(axis=1)
    scores = np.add.reduceat(right * 1, np.cumsum(sizes) - sizes, axis=1)
    arrays["wins"] = (scores[:, None] > scores).sum(axis=2)
    keys = np.concatenate([at * features + outcome.selected for at, outcome in enumerate(outcomes)])
    arrays[_SELECTED] = np.array(np.unique(keys, return_counts=True))
    return {f"{stage}.{name}": array for name, array in arrays.items()}


def merge(parts: Iterable[Arrays]) -> Arrays:
    total: dict[str, Ints] = {}
    for part in parts:
        for name, array in part.items():
            if name not in total:
                total[name] = array
            elif name.endswith(_SELECTED):
                keys, counts = np.concatenate([total[name], array], axis=1)
                keys, at = np.unique(keys, return_inverse=True)
                total[name] = np.array([keys, np.bincount(at, counts)], dtype=np.int64)
            else:
                total[name] = total[name] + array
    return total


@dataclass(frozen=True, eq=False)
class Counts:
    """Merged counts. A panel is a pipeline at a size, numbered in the order of the outcomes."""

    arrays: Arrays
    features: int

    def tally(self, stage: int, panel: int) -> Tally:
        names = Tally.__dataclass_fields__
        return Tally(**{name: self.arrays[f"{stage}.{name}"][panel] for name in names})

    def wins(self, stage: int, first: int, second: int) -> int:
        """Splits on which the first panel made more right calls than the second."""
        return int(self.arrays[f"{stage}.wins"][first, second])

    def selected(self, stage: int, panel: int) -> tuple[Ints, Ints]:
        """The features that were ever selected, and in how many splits."""
        keys, counts = self.arrays[f"{stage}.{_SELECTED}"]
        own = slice(*np.searchsorted(keys, np.array([panel, panel + 1]) * self.features))
        return keys[own] % self.features, counts[own]
