"""The samples that a scheme sees, and its numbered splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.resampling import splits
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.validate.spec import ValidateSpec

_CELLS_AT_ONCE = 1_000_000


def with_second_cohort(context: Context) -> Context:
    """The study followed by those samples of its second cohort that are of one of its classes."""
    first, second = context.study, context.study.holdout
    assert first.labels is not None
    assert second is not None
    assert second.labels is not None
    rows = [row for row, label in enumerate(second.labels) if label in first.classes]
    own, other = context.design.groups, second.groups or second.samples
    study = replace(
        first,
        values=np.concatenate([first.values, second.values[rows]]),
        samples=[*first.samples, *(second.samples[row] for row in rows)],
        labels=[*first.labels, *(second.labels[row] for row in rows)],
        groups=[*(f"1/{group:09}" for group in own), *(f"2/{other[row]}" for row in rows)],
        batches=first.batches and [*first.batches, *[""] * len(rows)],
        sample_columns={
            name: [*first.sample_columns.get(name, [""] * len(own)), *(cells[row] for row in rows)]
            for name, cells in second.sample_columns.items()
        },
        holdout=None,
    )
    return replace(context, study=study)


@dataclass(frozen=True, eq=False)
class Splits:
    """Numbered from 0. A stage is the run of splits that share a training size."""

    spec: ValidateSpec
    design: Design
    stream: Stream
    held_out: Bools | None = None
    """The test set of the holdout scheme."""

    @cached_property
    def per_stage(self) -> int:
        if self.spec.scheme == "loo":
            return self.design.n_groups
        if self.spec.scheme == "batch":
            return int(self.design.batches.max()) + 1
        return (self.spec.repeats or 1) * (self.spec.folds or 1)

    def __len__(self) -> int:
        return self.per_stage * len(self.spec.train_sizes or (0,))

    @cached_property
    def train_sizes(self) -> list[int]:
        """Of each stage: the size asked for, or the largest where splits differ."""
        if self.spec.train_sizes:
            return list(self.spec.train_sizes)
        if self.spec.folds and not self.design.grouped:
            return [len(self.design) - len(self.design) // self.spec.folds]
        return [max(int(trains.sum(axis=1).max()) for _, _, trains in self.blocks())]

    def blocks(
        self, numbers: range | None = None, most: int | None = None
    ) -> Iterator[tuple[int, range, Bools]]:
        """A stage, some of its splits, and their training masks."""
        numbers = range(len(self)) if numbers is None else numbers
        most = most or max(1, _CELLS_AT_ONCE // len(self.design))
        start = numbers.start
        while start < numbers.stop:
            stage, first = divmod(start, self.per_stage)
            count = min(most, numbers.stop - start, self.per_stage - first)
            trains = self._trains(stage, range(first, first + count))
            yield stage, range(start, start + count), trains
            start += count

    def _trains(self, stage: int, units: range) -> Bools:
        spec, design = self.spec, self.design
        if self.held_out is not None:
            return ~self.held_out[None]
        if spec.train_sizes:
            size = spec.train_sizes[stage]
            stream = self.stream.child("mccv", size)
            return splits.monte_carlo(design, size, stream, units, balanced=spec.balanced)
        if spec.folds:
            repeats, folds = np.divmod(np.array(units), spec.folds)
            rounds = range(repeats[0], repeats[-1] + 1)
            assigned = splits.kfold(design, spec.folds, self.stream.child("kfold"), rounds)
            return np.asarray(assigned[repeats - repeats[0]] != folds[:, None])
        codes = design.groups if spec.scheme == "loo" else design.batches
        return splits.leave_out(codes, design.groups, units)

    @cached_property
    def exchangeable(self) -> Design:
        """Labels are shuffled within batches, and on each side of a holdout."""
        if self.held_out is None:
            return self.design
        strata: Ints = np.unique(2 * self.design.batches + self.held_out, return_inverse=True)[1]
        return replace(self.design, batches=strata)

    def shuffled(self, labels: Ints, permutation: int) -> "Splits":
        """The same scheme, stratified anew by these labels."""
        stream = self.stream.child("shuffled", permutation)
        return replace(self, design=self.design.relabel(labels), stream=stream)


def splits_of(spec: ValidateSpec, context: Context, stream: Stream) -> tuple[Context, Splits]:
    """The context whose samples the splits number, which may include a second cohort."""
    held_out = None
    if spec.holdout is not None:
        held_out = np.isin(context.study.sample_columns[spec.holdout], spec.holdout_values or ())
    elif spec.scheme == "holdout":
        first = len(context.study.samples)
        context = with_second_cohort(context)
        held_out = np.arange(len(context.study.samples)) >= first
    return context, Splits(spec, context.design, stream, held_out)
