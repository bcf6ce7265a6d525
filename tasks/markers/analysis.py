"""Plan the permutations as shards, add up their counts, and write the results."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.core.shards import Arrays, Output, Progress, Shard, Table
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.markers.max_t import PermutationTest
from panelforge.methods.markers.statistics import (
    Contrasts,
    Statistic,
    centre_pairs,
    pair_up,
    paired_design,
)
from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.permutations import Labellings
from panelforge.tasks.analysis import Analysis, batches, summed
from panelforge.tasks.markers.findings import Findings
from panelforge.tasks.markers.spec import MarkersSpec
from panelforge.tasks.markers.summary import figures, summarize
from panelforge.tasks.overview import count_kept, scaling_of_all

_MOST_HYPOTHESES = 20_000_000
_MOST_RANKS_IN_ALL = 25_000
_MOST_SECONDS = 3e6


class Markers(Analysis[MarkersSpec]):
    @property
    def statistic(self) -> Statistic:
        return self.spec.statistic or ("t" if self.context.design.n_classes == 2 else "s2n")

    def resolve(self) -> MarkersSpec:
        if self.spec.sd_floor and self.statistic != "s2n":
            raise InputError('markers.sd_floor applies only to statistic = "s2n".')
        self._require_replicates()
        if self.statistic == "paired":
            self._require_pairs()
        if self._labellings == 1:
            raise InputError(
                "markers: no label can be shuffled without splitting a group or leaving a batch, "
                "so the class cannot be told from them. Check data.group and data.batch."
            )
        self._require_bounded()
        return self.spec.replace(statistic=self.statistic)

    def _require_pairs(self) -> None:
        design = self.context.design
        if design.n_classes != 2:
            raise InputError(
                f'markers.statistic = "paired" compares two classes, not {design.n_classes}. '
                "Choose two with data.classes."
            )
        pairs = design.classes_by(design.groups).all(axis=1).sum()
        if pairs < 2:
            raise InputError(
                'markers.statistic = "paired" needs at least two groups that hold both classes, '
                f"and found {pairs}. Name the column of pairs, such as the patient, in data.group."
            )

    def _require_replicates(self) -> None:
        lone = np.array(self.context.study.classes)[self.context.design.class_sizes == 1]
        if len(lone):
            raise InputError(
                f"markers needs two samples of each class, and there is only one of "
                f"{listing(map(repr, lone.tolist()))}. Correct the label if it is misspelt, or "
                "name the classes to keep in data.classes (--classes)."
            )

    def _require_bounded(self) -> None:
        if self._contrasts * self._kept > _MOST_HYPOTHESES:
            raise InputError(
                f"markers: {self._contrasts:,} classes × {self._kept:,} features is more than "
                f'{_MOST_HYPOTHESES:,} tests. Use statistic = "f" or preprocess.top_variance.'
            )
        if self._contrasts * self.spec.ranks > _MOST_RANKS_IN_ALL:
            most = _MOST_RANKS_IN_ALL // self._contrasts
            raise InputError(f"markers.ranks: at most {most} with {self._contrasts} classes.")
        if self._units * self._seconds_each > _MOST_SECONDS:
            raise InputError(
                f"markers.permutations: at most {_MOST_SECONDS / self._seconds_each:,.0f} "
                "for a study of this size, which is already a month on one core."
            )

    @cached_property
    def _design(self) -> Design:
        design = self.context.design
        return paired_design(design)[0] if self.statistic == "paired" else design

    @cached_property
    def _labellings(self) -> int:
        return Labellings.of(self._design).total

    @property
    def _units(self) -> int:
        return min(self._labellings, self.spec.permutations)

    @cached_property
    def _kept(self) -> int:
        return count_kept(self.context)

    @property
    def _contrasts(self) -> int:
        classes = self._design.n_classes
        return 1 if classes == 2 or self.statistic == "f" else classes

    @property
    def _seconds_each(self) -> float:
        design = self._design
        added = len(design) / 4 if design.n_classes == 2 else len(design)
        return float(
            1e-10 * self._kept * (added + 15 * self._contrasts) + 3e-8 * len(design) + 3e-6
        )

    def plan(self) -> Iterator[Shard]:
        each = self._seconds_each
        leaves = (
            self.shard("count", number, seconds=len(run) * each, start=run.start, stop=run.stop)
            for number, run in enumerate(batches(self._units, each))
        )
        keys = yield from self.tree(leaves, step="merge")
        yield self.shard("finish", needs=keys, seconds=2e-6 * self._kept * self._contrasts)

    @cached_property
    def _features(self) -> Ints:
        return scaling_of_all(self.context).features

    @cached_property
    def _values(self) -> Floats:
        """What effects are measured on; for the paired test, a row for each side of a pair."""
        values = self.context.profiles.floored(self._features)
        if self.statistic == "paired":
            return pair_up(values, paired_design(self.context.design)[1])
        return values

    @cached_property
    def _test(self) -> PermutationTest:
        spec, design = self.spec, self._design
        values = centre_pairs(self._values) if self.statistic == "paired" else self._values
        contrasts = Contrasts(
            values, design.labels, design.n_classes, self.statistic, spec.sd_floor
        )
        return PermutationTest(contrasts, design, self.stream, spec.permutations, spec.ranks)

    def count(self, inputs: Sequence[Arrays], progress: Progress, start: int, stop: int) -> Output:
        def report(done: int) -> None:
            progress(f"{done:,} of {stop - start:,} permutations")

        return Output(self._test.count(range(start, stop), report))

    def merge(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        counts = [{name: part[name] for name in part if name != "best"} for part in inputs]
        return Output({**summed(counts), "best": np.concatenate([p["best"] for p in inputs])})

    def finish(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        self._test.release()
        counts = self.merge(inputs, progress).arrays
        findings = Findings(self.context, self._features, self._values, self._test, counts)
        tables = [Table(f"{self.name}/markers", "feature_scores", findings.markers)]
        if self.spec.ranks:
            tables.append(Table(f"{self.name}/ranks", "records", findings.ranks))
        documents = {
            f"{self.name}/figures/{name}": figure
            for name, figure in figures(findings, self.spec).items()
        }
        documents[f"{self.name}/summary"] = summarize(findings, self.spec)
        return Output(tables=tables, documents=documents)
