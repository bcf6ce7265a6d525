"""The plan of `[validate]` and its steps."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from panelforge.core.shards import Arrays, Output, Progress, Shard, Table
from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.resampling.permutations import permuted_labels
from panelforge.tasks.analysis import Analysis, batches, summed
from panelforge.tasks.validate import costs, counts, resolving, signatures, tables
from panelforge.tasks.validate.findings import NULL_STEPS, Findings
from panelforge.tasks.validate.pipelines import Block, Outcome
from panelforge.tasks.validate.rows import Rows
from panelforge.tasks.validate.schemes import Splits
from panelforge.tasks.validate.setup import Setup
from panelforge.tasks.validate.spec import ValidateSpec
from panelforge.tasks.validate.summary import figures, summarise

_SHARD_ROWS = 80_000
_BLOCK_CELLS = 2_000_000
_BLOCK_SPLITS = 256
_TIE = 1e-12


class Validate(Analysis[ValidateSpec]):
    def resolve(self) -> ValidateSpec:
        return resolving.resolve(self.spec, self.context, self.stream)

    @cached_property
    def setup(self) -> Setup:
        return Setup.of(self.spec, self.context, self.stream)

    def plan(self) -> Iterator[Shard]:
        setup, splits = self.setup, self.setup.splits
        design, features = splits.design, len(setup.context.study.features)
        trained = sum(splits.train_sizes) // len(splits.train_sizes)
        fitting = costs.split_seconds(
            setup.pipelines, design, self.context.recipe, features, trained
        )
        rows = len(setup.panels) * (len(design) - trained + 1)
        each = fitting + rows * costs.ROW_SECONDS
        runs = batches(len(splits), each)
        leaves = (
            self.shard("test", run.start, seconds=len(run) * each, first=run.start, stop=run.stop)
            for run in _no_longer(runs, max(1, _SHARD_ROWS // rows))
        )
        parts = yield from self.tree(leaves, "merge")
        yield (choice := self.shard("choose", needs=parts, seconds=0.05))
        needs = [choice.key]
        if self.spec.signature_permutations and any(p.selects for p in setup.pipelines):
            seconds = 2e-10 * len(design) * features * self.spec.signature_permutations
            yield (significance := self.shard("significance", seconds=seconds))
            needs.append(significance.key)
        for number in range(len(setup.pipelines)):
            yield self.shard("lock", number, needs=needs, seconds=fitting + 0.05, number=number)
        # Each judgement adds to the one before, so null results never pile up.
        judged: list[str] = []
        for run in batches(self.spec.permutations, fitting * len(splits)):
            shuffles = [
                self.shard(
                    "shuffle",
                    run.start,
                    part.start,
                    seconds=len(run) * len(part) * fitting,
                    permutations=[run.start, run.stop],
                    numbers=[part.start, part.stop],
                )
                for part in (
                    batches(len(splits), fitting) if len(run) == 1 else [range(len(splits))]
                )
            ]
            yield from shuffles
            needs = [choice.key, *judged, *(shard.key for shard in shuffles)]
            yield (judge := self.shard("judge", run.start, needs=needs, first=run.start))
            judged = [judge.key]
        yield self.shard("conclude", needs=[*parts, *judged], seconds=0.2)

    def _run(
        self, splits: Splits, numbers: range, progress: Progress
    ) -> Iterator[tuple[int, range, Bools, list[Outcome], Ints]]:
        """For each block: its stage, split numbers, training masks, outcomes and constants."""
        setup, design = self.setup, splits.design
        stacked = [p.sizes[-1] for p in setup.pipelines if p.stacks(self.context.recipe)]
        held = sum(size for _, size in setup.panels) + len(setup.panels) * len(design) * 8
        features = len(setup.context.study.features)
        widest = max(len(design) * max(stacked, default=1), held, features // 8)
        most = min(max(_BLOCK_CELLS // widest, 1), _BLOCK_SPLITS)
        for stage, block, trains in splits.blocks(numbers, most):
            text = f"split {block.start + 1:,} of {len(splits):,}"
            streams = [splits.stream.child("fit", number) for number in block]
            work = Block(setup.context.profiles, design, trains, streams, partial(progress, text))
            yield stage, block, trains, *work.run(setup.pipelines)

    def test(self, inputs: Sequence[Arrays], progress: Progress, first: int, stop: int) -> Output:
        """Call the held-out samples of some splits."""
        setup, rows = self.setup, Rows(self.setup)
        design, features = setup.splits.design, len(setup.context.study.features)
        total: Arrays = {}
        for stage, block, trains, outcomes, constant in self._run(
            setup.splits, range(first, stop), progress
        ):
            absent = ~design.present_in(trains)
            rows.add(stage, block, trains, outcomes, absent.sum(axis=1), constant)
            counted = counts.count_block(stage, design, trains, outcomes, features)
            oddities = {"absent": absent.sum(axis=0), "constant": constant.sum(keepdims=True)}
            total = counts.merge([total, counted, oddities])
        return Output(total, rows.tables())

    def merge(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        return Output(counts.merge(inputs))

    def choose(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        """What the locked models and the permutation test need to know of the results."""
        return Output(Findings(self.setup, counts.merge(inputs)).choice())

    def significance(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        return Output(signatures.significance(self.setup))

    def lock(self, inputs: Sequence[Arrays], progress: Progress, number: int) -> Output:
        known = {name: array for part in inputs for name, array in part.items()}
        return signatures.lock_pipeline(self.setup, number, known)

    def shuffle(
        self,
        inputs: Sequence[Arrays],
        progress: Progress,
        permutations: list[int],
        numbers: list[int],
    ) -> Output:
        """Repeat some splits of the whole procedure under each of some shufflings."""
        setup, units = self.setup, range(*permutations)
        right = np.zeros((len(units), len(setup.splits.train_sizes), len(setup.panels)), np.int64)
        tested, stream = np.zeros_like(right), self.stream.child("labels")
        for at, unit in enumerate(units):
            labels = permuted_labels(setup.splits.exchangeable, stream, range(unit, unit + 1))[0]
            shuffled = setup.splits.shuffled(labels, unit)
            for stage, _, trains, outcomes, _ in self._run(shuffled, range(*numbers), progress):
                truth = labels[np.nonzero(~trains)[1]]
                right[at, stage] += [(item.calls.predicted == truth).sum() for item in outcomes]
                tested[at, stage] += len(truth)
        return Output({"right": right, "tested": tested})

    def judge(self, inputs: Sequence[Arrays], progress: Progress, first: int) -> Output:
        """Count the shufflings that did as well: for each panel, and for the best of them."""
        observed, earlier = inputs[0]["accuracy"], inputs[1:2] if first else []
        shuffled = summed(inputs[1 + len(earlier) :])
        null = shuffled["right"] / shuffled["tested"]
        best = null[:, -1].max(axis=1)
        tally = {
            "null.panels": (null >= observed - _TIE).sum(axis=0),
            "null.best": (best >= observed[-1].max() - _TIE).sum(keepdims=True),
            "null.steps": np.bincount(np.rint(best * NULL_STEPS).astype(int), None, NULL_STEPS + 1),
        }
        frame = pd.DataFrame({"permutation": first + np.arange(len(best)), "accuracy": best})
        table = Table(f"{self.name}/permutations", "measures", frame)
        return Output(summed([*earlier, tally]), [table])

    def conclude(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        findings = Findings(self.setup, counts.merge(inputs))
        documents = {
            f"{self.name}/figures/{name}": item for name, item in figures(findings).items()
        }
        documents[f"{self.name}/summary"] = summarise(findings)
        return Output(tables=tables.all_tables(findings), documents=documents)


def _no_longer(runs: Iterator[range], most: int) -> Iterator[range]:
    """A shard holds its rows in memory, so its length has a bound."""
    for run in runs:
        pieces = -(-len(run) // most)
        yield from (
            run[len(run) * at // pieces : len(run) * (at + 1) // pieces] for at in range(pieces)
        )
