"""A finished search as tables and sentences: held-out figures first, its own score by its name."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError, listing
from panelforge.core.measure import TITLES, written
from panelforge.core.shards import Arrays, Document, Output, Progress, Table, TableKind
from panelforge.core.wording import class_name, counted
from panelforge.methods.outcomes.choice import stability
from panelforge.methods.outcomes.class_measures import ClassEstimate
from panelforge.methods.outcomes.predictions import NEW_CLUSTER
from panelforge.methods.stability import Stability
from panelforge.tasks.evaluation import words
from panelforge.tasks.evaluation.conclusion import Conclusion, corrected
from panelforge.tasks.evaluation.rows import frame
from panelforge.tasks.evaluation.summary import Record, Trend
from panelforge.tasks.evaluation.trend import calls_by_level, trend_over
from panelforge.tasks.evaluation.verdict import Discovery
from panelforge.tasks.heatmap import heatmap
from panelforge.tasks.search import checks
from panelforge.tasks.search.annotation import unknown_features
from panelforge.tasks.search.baselines import Comparison
from panelforge.tasks.search.features import RELIABLE_FDR, FoundFeatures
from panelforge.tasks.search.methods import search_methods
from panelforge.tasks.search.runs import WholeSearch
from panelforge.tasks.search.spec import SearchSpec
from panelforge.tasks.search.summary import Check, HeldOutCohorts, SearchSummary

_STABLE_SUBTYPE, _BATCH_SUBTYPE = 0.75, 0.7


class WriteUp:
    def __init__(
        self,
        spec: SearchSpec,
        discovery: Discovery,
        islands: Sequence[Arrays],
        reliable: Stability | None,
        shuffled: Arrays | None,
        progress: Progress,
    ) -> None:
        self.spec, self.setup = spec, discovery.setup
        self.shuffled, self.progress = shuffled, progress
        found = self.found = Conclusion("search", discovery, progress, islands)
        self.study, self.outcome, [pipeline] = found.study, found.outcome, self.setup.contenders
        self.whole = WholeSearch(found.fold, pipeline)
        found.unvalidated = int(np.abs(np.array(pipeline.sizes) - len(self.whole.fittest)).argmin())
        self.features = FoundFeatures(found, self.whole, reliable)
        self.subtypes = (
            self.features.subtypes(progress) if spec.subtypes and self.study.classes else []
        )
        self.comparison = Comparison(self.setup, *found.validated) if found.validated else None
        self.refusal = None
        try:
            _ = found.tested
        except InputError as refusal:  # it must not cost the user the finished search
            self.refusal, found.cohorts = str(refusal), []

    def output(self) -> Output:
        found, whole, features, context = self.found, self.whole, self.features, self.setup.context
        panel, networks = features.columns[features.panel], features.networks
        comparison = self.comparison
        held_out = [test.scored.table().assign(cohort=test.name) for test in found.cohorts]
        frames: dict[tuple[str, TableKind], pd.DataFrame | None] = {
            ("predictions", "predictions"): self._predictions(),
            ("panels", "panels"): features.panels_table(),
            ("features", "feature_scores"): features.table(),
            ("stand_ins", "feature_scores"): features.stand_ins_table(),
            ("performance", "measures"): comparison.performance_table() if comparison else None,
            ("sizes", "measures"): comparison.sizes_table() if comparison else None,
            ("convergence", "records"): whole.convergence_table(),
            ("frequency", "records"): whole.frequency_table() if whole.compares_runs else None,
            ("overlap", "records"): whole.overlap_table() if whole.compares_runs else None,
            ("permutations", "measures"): self._null(),
            ("enrichment", "records"): features.enrichment_table(),
            ("networks", "records"): networks[0] if networks else None,
            ("subtypes", "records"): self._subtypes_table(),
            ("calls", "measures"): self._calls[0],
            ("cohorts", "measures"): found.cohorts_table(),
            ("holdout", "predictions"): pd.concat(held_out) if held_out else None,
        }
        documents: dict[str, Document] = found.documents(found.validated or found.on_cohorts)
        documents["search/figures/heatmap"] = heatmap(context, panel, by_class=True)
        figures: dict[str, Record | None] = {"networks": networks[1] if networks else None}
        if self.study.spectra:
            figures["spectra"] = checks.mean_spectra(context, panel)
            frames["replicates", "feature_scores"] = checks.replicates_table(self.spec, context)
        documents |= {
            f"search/figures/{name}": own.model_dump(mode="json")
            for name, own in figures.items()
            if own
        }
        documents["search/summary"] = self._summary().model_dump(mode="json")
        tables = [
            Table(f"search/{name}", kind, own.reset_index(drop=True))
            for (name, kind), own in frames.items()
            if own is not None
        ]
        return Output(tables=tables, documents=documents)

    def _predictions(self) -> pd.DataFrame | None:
        if not self.found.validated:
            return None
        rows = dict(self.found.validated[0].evidence.rows)
        own = rows.pop("candidate") == self.found.chosen
        columns = {name: cells[own] for name, cells in rows.items()}
        columns["split"] += 1
        return frame(columns, {"sample": self.study.samples, **self.outcome.vocabulary})

    def _null(self) -> pd.DataFrame | None:
        if self.shuffled is None:
            return None
        table = self.found.null_table(self.found.validated[0]) if self.found.validated else None
        if table is None:
            table = pd.DataFrame({"permutation": 0, "accuracy": self.shuffled["scores"] * np.nan})
        return table.assign(
            permutation=np.arange(len(table)) + 1, search_score=self.shuffled["scores"]
        )

    @cached_property
    def _calls(self) -> tuple[pd.DataFrame | None, Trend | None]:
        """Petricoin's table: of the test cohorts if there are any, by subgroup or else by class."""
        shown = self.found.on_cohorts or (None if self.setup.tests else self.found.validated)
        estimate = shown and shown[0].estimates[self.found.chosen]
        if shown is None or not isinstance(estimate, ClassEstimate):
            return None, None
        sheet, column = self.found.sheet(shown[0]), self.spec.subgroup
        labels = np.array(sheet.labels)
        cells = np.array(sheet.sample_columns[column]) if column else labels
        # With no order given, subgroups without the disease come first.
        usual = sorted(
            set(cells.tolist()),
            key=lambda name: ((labels[cells == name] == self.study.positive).mean(), name),
        )
        order = list(self.spec.subgroup_order or ())
        can_miss = (
            estimate.sums.calls[:, -1].any() or not self.setup.contenders[0].model.standardize
        )
        calls = [*self.study.classes, *[NEW_CLUSTER] * bool(can_miss)]
        table = calls_by_level(
            estimate, cells.tolist(), list(dict.fromkeys([*order, *usual])), calls
        )
        if self.study.positive is None:
            return table, None
        if len(order) < 2:
            column, cells = None, labels
            order = sorted(self.study.classes, key=self.study.positive.__eq__)
        return table, trend_over(estimate, column, cells.tolist(), order)

    def _subtypes_table(self) -> pd.DataFrame | None:
        """Subtypes count from 1; an outlier has none, and an undivided class has no stability."""
        rows = [
            (
                self.study.samples[row],
                self.study.classes[own.code],
                subtype + 1 if subtype >= 0 else None,
                own.stability[subtype] if subtype >= 0 and len(own.stability) else np.nan,
                np.nan if own.p is None else own.p,
                own.batch_association if self.study.batches and len(own.stability) else np.nan,
            )
            for own in self.subtypes
            for row, subtype in zip(own.samples, own.subtypes, strict=True)
        ]
        table = pd.DataFrame(
            rows, columns=["sample", "class", "subtype", "stability", "p", "batch_association"]
        )
        return table.astype({"subtype": "Int64"}) if rows else None

    def _checks(self) -> list[Check]:
        stream, context, found = self.setup.stream.child("checks"), self.setup.context, []
        if self.study.classes:
            found = checks.check_noise(context, stream, self.progress) if self.study.spectra else []
            found += checks.check_handling(self.spec, context, stream)
        return found + (self.comparison.check_random_panels() if self.comparison else [])

    def _summary(self) -> SearchSummary:
        found, whole, features, shuffled = self.found, self.whole, self.features, self.shuffled
        score, fields = whole.score(features.panel), found.fields(found.validated)
        evaluations = [own.totals.evaluations for own in found.discovery.evidence]
        evaluations += [own["evaluations"] for own in (shuffled, found.discovery.null) if own]
        if self.comparison:
            stage = self.comparison.stage
            counts = stage.evidence.selections.of(found.chosen)[1]
            fields["p"], fields["baselines"] = fields["chance"].p, self.comparison.summaries()
            fields["stability"] = stability(counts, stage.splits, whole.search.features)
        if self.study.citations is not None:
            cited = np.asarray(self.study.citations)[features.columns]
            fields["median_citations"] = {
                "panel": np.median(cited[features.panel]),
                "candidates": np.median(cited),
            }
        fields["search_score_p"] = fields["shuffled_search_score"] = fields["holdout"] = None
        if shuffled is not None:
            reached = shuffled["scores"] >= whole.score(whole.fittest) - 1e-12
            fields["search_score_p"] = (reached.sum() + 1) / (len(reached) + 1)
            fields["shuffled_search_score"] = shuffled["scores"].mean()
        if tested := found.on_cohorts:
            samples = len(tested[0].ids)
            fields["holdout"] = HeldOutCohorts(samples=samples, measures=corrected(*tested))
        summary = SearchSummary(
            headline=[],
            warnings=[],
            **fields,
            trend=self._calls[1],
            search_score=score,
            search_scores=dict(
                zip(("min", "median", "max"), np.quantile(whole.scores, (0, 0.5, 1)), strict=True)
            ),
            evaluations=whole.evaluations + sum(int(own.sum()) for own in evaluations),
            candidates=whole.search.features,
            union=len(features.union),
            reliable=len(features.reliable) if features.stability else None,
            checks=self._checks(),
            subtypes={
                self.study.classes[own.code]: own.stability.tolist()
                for own in self.subtypes
                if len(own.stability)
            },
        )
        opening, closing = search_methods(
            self.spec, self.setup, summary, networks=bool(features.networks)
        )
        findings, concerns = list(self._findings(summary)), list(self._concerns(summary))
        return words.spoken(found, summary, opening, findings, concerns, closing)

    def _findings(self, summary: SearchSummary) -> Iterator[str]:
        name, own = summary.measure, self.outcome.split_measure
        rivals = [
            f"{written(name, row.measures[name].value)} for {row.title}"
            for row in summary.baselines.values()
            if name in row.measures
        ]
        if rivals:
            yield f"On the same folds and at that size, {TITLES[name]} is {listing(rivals)}."
        if summary.reliable is not None:
            stable, panel = self.features.reliable, self.features.panel
            reliable = counted(summary.reliable, "reliable feature")
            yield (
                f"Stability selection finds {reliable} at an FDR of {RELIABLE_FDR:.0%}"
                + f"; the panel has {np.isin(panel, stable).sum()} of them" * bool(len(stable))
                + "."
            )
        line = (
            f"The panel's search score is {written(own, summary.search_score or 0)}. That is not "
            f"its {TITLES[own]}: it comes from the samples that chose the panel."
        )
        if summary.shuffled_search_score is not None:
            line += f" Shuffled outcomes reach {written(own, summary.shuffled_search_score)}."
        yield line
        for label, stabilities in summary.subtypes.items():
            count = sum(each >= _STABLE_SUBTYPE for each in stabilities)
            divided = class_name(label, self.found.study.titles)
            yield f"{divided} divides into {len(stabilities)} subtypes, {count} of them stable."

    def _concerns(self, summary: SearchSummary) -> Iterator[str]:
        yield from (check.finding for check in summary.checks if check.flagged)
        if not summary.measures and not self.setup.tests:
            yield "No samples were held out (outer_folds = 0), so there is no accuracy."
        if beaten := [
            row.title for row in summary.baselines.values() if row.lead and row.lead.high < 0
        ]:
            yield f"The search did clearly worse than {listing(beaten)}."
        for own in self.subtypes:
            if own.batch_association >= _BATCH_SUBTYPE:
                yield (
                    f"The subtypes of {self.study.classes[own.code]} follow the batches "
                    f"(Cramér’s V {own.batch_association:.2f}), so they may be nothing more."
                )
        if self.refusal:
            yield self.refusal
        if unknown := unknown_features(self.spec, self.study):
            yield f"search.include names features that the study lacks: {listing(unknown)}."
