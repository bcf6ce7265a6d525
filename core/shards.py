"""What a plan is made of, and what computing a shard gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

Document: TypeAlias = dict[str, Any]
"""Plain JSON values: no NumPy scalars, and None in place of NaN."""

Arrays: TypeAlias = Mapping[str, "NDArray[Any]"]
"""Numeric or boolean arrays by name."""

Progress: TypeAlias = Callable[[str], None]
"""Told how far a long step has come. It raises when the step should stop, so call it often."""

TableKind: TypeAlias = Literal[
    "feature_scores", "splits", "predictions", "measures", "panels", "records"
]


@dataclass(frozen=True, slots=True)
class Shard:
    """One unit of work: a pure function of the spec, the study and the shards it needs."""

    key: str
    """Unique within the job, such as `markers/count/12`."""
    step: str
    """The method that computes it, such as `markers.count`."""
    params: Document = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    """Keys of shards planned earlier. Their arrays arrive as inputs, in this order."""
    seconds: float = 0.0
    """The cost model's estimate on one core."""


@dataclass(frozen=True, slots=True)
class Table:
    """Rows of a result table. Parts from several shards share columns and join in plan order."""

    name: str
    """The export's path without `.csv`, such as `markers/markers`."""
    kind: TableKind
    """The SQL table that holds the rows."""
    frame: pd.DataFrame


@dataclass(frozen=True, slots=True)
class Output:
    """What a shard commits, in one transaction."""

    arrays: Arrays = field(default_factory=dict)
    """Inputs of later shards, dropped once those are done."""
    tables: Sequence[Table] = ()
    documents: Mapping[str, Document] = field(default_factory=dict)
    """By the export's path without `.json`. Two kinds of name are special: `ANALYSIS/summary`
    goes into `summary.json`, and `ANALYSIS/figures/NAME` is read by the report alone."""
