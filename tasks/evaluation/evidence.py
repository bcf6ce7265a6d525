"""What splits show, in a form that adds up over shards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.outcomes.base import Columns, Outcome
from panelforge.methods.outcomes.estimate import Accumulator
from panelforge.methods.pipelines.evaluate import Trial


@dataclass(frozen=True, eq=False)
class Selections:
    """How many splits chose each column, for each candidate."""

    candidate: Ints
    column: Ints
    count: Ints

    @classmethod
    def counted(cls, candidate: Ints, column: Ints, count: Ints | None = None) -> "Selections":
        width = int(column.max(initial=0)) + 1
        cells, at = np.unique(candidate * width + column, return_inverse=True)
        return cls(*np.divmod(cells, width), np.bincount(at, count).astype(np.int64))

    def __add__(self, other: "Selections") -> "Selections":
        return self.counted(*(np.r_[own, vars(other)[name]] for name, own in vars(self).items()))

    def of(self, candidate: int) -> tuple[Ints, Ints]:
        own = slice(*np.searchsorted(self.candidate, [candidate, candidate + 1]))
        return self.column[own], self.count[own]


@dataclass(frozen=True, eq=False)
class Totals:
    wins: Ints
    """Candidates × candidates: splits on which the first did better than the second."""
    absent: Ints
    """For each class, the splits that did not train on it."""
    constant: Ints
    evaluations: Ints

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(**{name: own + vars(other)[name] for name, own in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Scores:
    """The models' own held-out scores in the first few splits, to calibrate the locked ones."""

    rows: Ints
    scores: Floats
    """Rows × candidates × outputs."""

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(np.r_[self.rows, other.rows], np.concatenate([self.scores, other.scores]))


@dataclass(frozen=True, eq=False)
class Evidence:
    sums: Sequence[Accumulator]
    """For each candidate, with any covariates."""
    alone: Sequence[Accumulator]
    """With covariates: for each candidate without them."""
    clinic: Sequence[Accumulator]
    """With covariates: one, for them alone."""
    totals: Totals
    selections: Selections
    scores: Scores
    rows: Columns = field(default_factory=dict)
    """Predictions that wait for the choice of a candidate before they become a table."""

    def __add__(self, other: "Evidence") -> "Evidence":
        sums: dict[str, Any] = {
            name: list(map(add, vars(self)[name], vars(other)[name])) for name in _LISTS
        }
        rows = {name: np.concatenate([own, other.rows[name]]) for name, own in self.rows.items()}
        parts = {name: vars(self)[name] + vars(other)[name] for name in _PARTS}
        return Evidence(**sums, **parts, rows=rows)

    def arrays(self) -> Arrays:
        found = {}
        for name in _LISTS:
            for part in vars(self.sums[0]) if vars(self)[name] else ():
                found[f"{name}.{part}"] = np.stack([vars(own)[part] for own in vars(self)[name]])
        for name in _PARTS:
            found |= _prefixed(name, vars(vars(self)[name]))
        return found | _prefixed("rows", self.rows)

    @classmethod
    def merged(cls, parts: Sequence[Arrays], outcome: Outcome) -> "Evidence":
        return reduce(add, (cls._restored(part, outcome) for part in parts))

    @classmethod
    def _restored(cls, arrays: Arrays, outcome: Outcome) -> "Evidence":
        found: dict[str, Any] = {
            name: kind(**_under(name, arrays)) for name, kind in _PARTS.items()
        }
        for name in _LISTS:
            stacks = _under(name, arrays)
            each = (
                dict(zip(stacks, own, strict=True)) for own in zip(*stacks.values(), strict=True)
            )
            found[name] = [outcome.accumulator(**own) for own in each]
        return cls(**found, rows=_under("rows", arrays))


_LISTS = ("sums", "alone", "clinic")
_PARTS = {"totals": Totals, "selections": Selections, "scores": Scores}


def pack_trials(trials: Sequence[Trial], constant: Ints) -> Arrays:
    found: Columns = {"constant": constant}
    for at, trial in enumerate(trials):
        own = {name: vars(trial)[name] for name in ("columns", "lengths", "evaluations")}
        predictions = trial.predictions.arrays()
        predictions.pop("probabilities", None)  # calibration replaces them
        found |= _prefixed(f"{at}.trial", own) | _prefixed(f"{at}.predictions", predictions)
    return found


def unpack_trials(
    parts: Sequence[Arrays], candidates: int, outcome: Outcome
) -> tuple[list[Trial], Ints]:
    def trial(at: int, arrays: Arrays) -> Trial:
        predictions = outcome.predictions(**_under(f"{at}.predictions", arrays))
        return Trial(predictions, **_under(f"{at}.trial", arrays))

    trials = [Trial.join([trial(at, part) for part in parts]) for at in range(candidates)]
    return trials, np.concatenate([part["constant"] for part in parts])


def _prefixed(prefix: str, arrays: Mapping[str, Any]) -> Columns:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Columns:
    own = (name for name in arrays if name.startswith(f"{prefix}."))
    return {name.removeprefix(f"{prefix}."): arrays[name] for name in own}
