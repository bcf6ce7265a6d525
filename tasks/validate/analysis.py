"""`[validate]`: several pipelines on the same splits, and the one to recommend."""

from collections.abc import Generator, Iterator, Sequence
from itertools import starmap

import numpy as np

from panelforge.core.shards import Arrays, Document, Output, Progress, Shard, Table
from panelforge.methods import diagnostics
from panelforge.methods.outcomes.class_measures import ClassEstimate
from panelforge.tasks.analysis import in_roles
from panelforge.tasks.evaluation import words
from panelforge.tasks.evaluation.analysis import Evaluation
from panelforge.tasks.evaluation.conclusion import Conclusion, model_documents
from panelforge.tasks.evaluation.rows import row_tables
from panelforge.tasks.evaluation.setup import Setup
from panelforge.tasks.evaluation.trend import trend_over
from panelforge.tasks.evaluation.verdict import Trialled
from panelforge.tasks.validate import resolving, signatures, tables
from panelforge.tasks.validate.spec import ValidateSpec
from panelforge.tasks.validate.summary import ValidateSummary


class Validate(Evaluation[ValidateSpec]):
    def resolve(self) -> ValidateSpec:
        return resolving.resolve(self.spec, self.context, self.stream)

    def make_setup(self) -> Setup:
        return resolving.setup_of(self.spec, self.context, self.stream)

    def plan(self) -> Iterator[Shard]:
        setup, needs = self.setup, (yield from self.plan_evaluation())
        selects = any(own.selects for own in setup.pipelines)
        if self.spec.signature_permutations and selects and setup.context.study.classes:
            needs["significance"] = yield from self._test_signatures()
        yield self.gathering("conclude", needs=needs, seconds=self.concluding_seconds())

    def _test_signatures(self) -> Generator[Shard, None, list[str]]:
        def shard(run: range, seconds: float, needs: Sequence[str] = ()) -> Shard:
            span = [run.start, run.stop]
            return self.shard("significance", run.start, needs=needs, seconds=seconds, run=span)

        context, permutations = self.setup.context, self.spec.signature_permutations
        *earlier, last = signatures.runs_of_permutations(context, permutations)
        counted = yield from self.tree(starmap(shard, earlier), name="significance")
        yield (final := shard(*last, counted))
        return [final.key]

    def significance(self, inputs: Sequence[Arrays], progress: Progress, run: list[int]) -> Output:
        context, permutations = self.setup.context, self.spec.signature_permutations
        return Output(signatures.significance(context, permutations, range(*run), inputs, progress))

    def conclude(self, inputs: Sequence[Arrays], progress: Progress, roles: list[str]) -> Output:
        given = in_roles(inputs, roles)
        found = Conclusion(self.name, self.discover(given), progress)
        shown = found.on_cohorts or found.validated
        assert shown is not None
        trialled, rows = shown[0], []
        if found.tested:
            own = found.tested.assessed
            rows = row_tables(
                self.name, self.setup, trialled.outcome, trialled.ids, trialled.train_size, [own]
            )
        summary = self._summary(found, trialled, found.fields(shown))
        documents = found.documents(shown) | {
            f"{self.name}/summary": summary.model_dump(mode="json")
        }
        final = self._refitted(found) if self.spec.refit == "all" else found
        documents |= model_documents(f"{self.name}/model", final.model)
        for pipeline, candidate in found.locked_candidates.items():
            documents |= model_documents(
                f"{self.name}/models/{pipeline.name}", final.locked(candidate)
            )
        frames = tables.summing_up(found, trialled)
        frames["signature", "panels"] = signatures.table(found, final, *given["significance"])
        made = [
            Table(f"{self.name}/{name}", kind, own)
            for (name, kind), own in frames.items()
            if own is not None and own.shape[1]
        ]
        return Output(tables=[*rows, *made], documents=documents)

    def _refitted(self, found: Conclusion) -> Conclusion:
        """The same choices and calibrations, with the test samples learnt from too."""
        return Conclusion(self.name, found.discovery, found.progress, learning=self.context)

    def _summary(self, found: Conclusion, trialled: Trialled, fields: Document) -> ValidateSummary:
        spec, estimate = self.spec, trialled.estimates[found.chosen]
        if spec.trend and spec.trend_order and isinstance(estimate, ClassEstimate):
            cells = found.sheet(trialled).sample_columns[spec.trend]
            fields["trend"] = trend_over(estimate, spec.trend, cells, spec.trend_order)
        constant = sum(int(own.totals.constant[0]) for own in found.discovery.evidence)
        summary = ValidateSummary(
            headline=[],
            warnings=[],
            **fields,
            candidates=len(self.setup.candidates),
            pipelines=[
                found.result(
                    at, trialled.estimates[at].measures, f"{self.name}/models/{own.name}.json"
                )
                for own, at in found.locked_candidates.items()
            ],
            absent_classes=words.absent_classes(found),
            constant_features=constant / sum(map(len, self.setup.stages)),
            power=self._power(found, trialled),
        )
        described = "; ".join(
            own.words
            + (f", at {', '.join(map(str, own.sizes))} features" if own.options.sizes else "")
            for own in self.setup.pipelines
        )
        return words.spoken(found, summary, opening=f"Panels were made of {described}.")

    def _power(self, found: Conclusion, trialled: Trialled) -> dict[str, float] | None:
        """Of an exact one-sided test at 5%, for each class's tested groups."""
        if self.spec.power is None:
            return None
        design, tested = trialled.samples.design, trialled.evidence.sums[0].tested > 0
        return {
            name: diagnostics.binomial_power(
                len(np.unique(design.groups[tested & (design.labels == code)])), *self.spec.power
            )
            for code, name in enumerate(found.study.classes)
        }
