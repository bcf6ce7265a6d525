"""The features that a search found: how reliable each is, and what they have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from panelforge.core.shards import Progress
from panelforge.formats.study.matching import genes_of
from panelforge.methods.arrays import Ints
from panelforge.methods.clustering.subtypes import ClassSubtypes, find_subtypes
from panelforge.methods.stability import Stability
from panelforge.tasks.annotation import annotate, with_symbols
from panelforge.tasks.evaluation.conclusion import Conclusion
from panelforge.tasks.search.annotation import enrichment
from panelforge.tasks.search.runs import WholeSearch
from panelforge.tasks.search.summary import NetworkFigure, NetworkFigures

RELIABLE_FDR = 0.1
_OFTEN, _LISTED_FDR = 0.25, 0.25
_MOST_NETWORKED, _DRAWN_NETWORKS, _NETWORK_SETS = 100, 3, 3


@dataclass(eq=False)
class FoundFeatures:
    """Positions here are among the features that the search could choose."""

    found: Conclusion
    whole: WholeSearch
    stability: Stability | None

    def __post_init__(self) -> None:
        self.study, self.columns = self.found.study, self.whole.columns
        self.panel: Ints = np.searchsorted(
            self.columns, self.found.fitted(self.found.chosen).scaling.features
        )
        self.union: Ints = np.unique(np.concatenate([*self.whole.panels, self.panel]))
        self.reliable = self.panel[:0]
        if self.stability:
            order = np.argsort(-self.stability.score, kind="stable")
            self.reliable = order[self.stability.fdr[order] <= RELIABLE_FDR]

    def names(self, columns: Ints) -> list[str]:
        return [self.study.features[column] for column in columns.tolist()]

    def table(self) -> pd.DataFrame:
        """The panel, then the runs' other features and all that were often chosen."""
        stable, listed = self.stability, self.union
        if stable:
            listed = np.union1d(
                listed, np.flatnonzero((stable.frequency >= _OFTEN) | (stable.fdr <= _LISTED_FDR))
            )
        columns, in_panel = self.columns[listed], np.isin(listed, self.panel)
        table = pd.DataFrame({"feature": self.names(columns), "in_panel": in_panel})
        if self.whole.compares_runs:
            table["count"] = np.bincount(
                np.concatenate(self.whole.panels), minlength=len(self.columns)
            )[listed]
        if stable:
            table["frequency"], table["fdr"] = stable.frequency[listed], stable.fdr[listed]
        folds = np.full(len(listed), np.nan)
        if self.found.validated:
            stage = self.found.validated[0]
            chosen, counts = stage.evidence.selections.of(self.found.chosen)
            folds = np.bincount(chosen, counts, len(self.study.features))[columns] / stage.splits
        table["fold_frequency"] = folds
        model = self.found.model.file
        spare = {
            name: [own.feature for own in known.stand_ins] for name, known in model.absences.items()
        }
        table["stand_ins"] = ["; ".join(spare.get(name, ())) for name in table["feature"]]
        order = np.lexsort(
            (-np.nan_to_num(folds), -stable.score[listed] if stable else 0 * listed, ~in_panel)
        )
        return annotate(table, columns, self.study).iloc[order]

    def stand_ins_table(self) -> pd.DataFrame | None:
        model = self.found.model.file
        table = pd.DataFrame(
            [
                (name, own.feature, own.correlation)
                for name, known in model.absences.items()
                for own in known.stand_ins
            ],
            columns=["feature", "stand_in", "correlation"],
        )
        if model.symbols:
            for column, source in (("symbol", "feature"), ("stand_in_symbol", "stand_in")):
                table[column] = [model.symbols.get(name, "") for name in table[source]]
        return table if len(table) else None

    def enrichment_table(self) -> pd.DataFrame | None:
        chosen = {"panel": self.panel, "union": self.union, "reliable": self.reliable}
        lists = {name: self.columns[own] for name, own in chosen.items() if len(own)}
        return enrichment(self.study, lists, self.columns) if self.study.gene_sets else None

    @cached_property
    def networks(self) -> tuple[pd.DataFrame, NetworkFigures] | None:
        study = self.study
        if not study.interactions:
            return None
        from panelforge.methods.networks import find_networks

        symbols = study.symbols or [""] * len(study.features)
        genes = [genes_of(study.features[at], symbols[at])[0] for at in self.columns.tolist()]
        position = {gene.casefold(): at for at, gene in enumerate(genes)}
        seeds = list(
            dict.fromkeys([*self.panel.tolist(), *self.reliable[:_MOST_NETWORKED].tolist()])
        )
        position |= {genes[at].casefold(): at for at in reversed(seeds)}
        stream = self.found.setup.stream.child("networks")
        found = find_networks(study.interactions, [genes[at] for at in seeds], genes, stream)
        rows, figures = [], []
        for number, network in enumerate(found, 1):
            names = [*network.members, *network.linkers]
            own = {name: position.get(name.casefold(), -1) for name in names}
            for name, at in own.items():
                feature = study.features[self.columns[at]] if at >= 0 else name
                rows.append(
                    (number, feature, at in self.panel, network.p, name, name in network.linkers)
                )
            sets: list[str] = []
            if study.gene_sets and number <= _DRAWN_NETWORKS:
                measured = self.columns[[at for at in own.values() if at >= 0]]
                table = enrichment(study, {"network": measured}, self.columns)
                sets = list(table["set"][table["fdr"] <= 0.05][:_NETWORK_SETS])
            panel = [name for name in network.members if own[name] in self.panel]
            reliable = [name for name in network.members if name not in panel]
            figures.append(
                NetworkFigure(
                    network=number,
                    p=network.p,
                    panel=panel,
                    reliable=reliable,
                    linkers=list(network.linkers),
                    edges=list(network.edges),
                    gene_sets=sets,
                )
            )
        table = pd.DataFrame(
            rows, columns=["network", "feature", "in_panel", "p", "symbol", "linker"]
        )
        return table, NetworkFigures(networks=figures[:_DRAWN_NETWORKS])

    def subtypes(self, progress: Progress) -> list[ClassSubtypes]:
        """In all that the runs chose, at their largest size."""
        largest = [self.whole.search.unpadded(run.elites[-1]) for run in self.whole.runs]
        x = self.whole.training.matrix[:, np.unique(np.concatenate([self.union, *largest]))]
        return find_subtypes(
            x, self.whole.training.design, self.found.setup.stream.child("subtypes"), progress
        )

    def panels_table(self) -> pd.DataFrame:
        table, columns = self.whole.panels_table()
        return with_symbols(table.assign(feature=self.names(columns)), columns, self.study)
