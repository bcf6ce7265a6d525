"""The clusters as tables, as a summary, and as what the report draws."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel

from panelforge.core.shards import Arrays, Output, Table
from panelforge.formats.study import Study
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.clustering import trees as clustering
from panelforge.methods.resampling.design import encode
from panelforge.tasks.cluster.spec import ClusterSpec
from panelforge.tasks.cluster.summary import (
    ClassAgreement,
    ClustersFrom,
    ClusterSummary,
    ConsensusMatrix,
    CutCurves,
    Dendrogram,
    MapCounts,
)
from panelforge.tasks.cluster.wording import in_words
from panelforge.tasks.heatmap import evenly, rounded

_STABLE = 0.75
_CONSENSUS_SAMPLES = 200


@dataclass(frozen=True, eq=False)
class Clustering:
    study: Study
    spec: ClusterSpec
    features: int
    linkage: Floats
    cuts: Ints
    """Each sample's cluster, in a row for each number of clusters from two upward."""
    silhouettes: Floats
    n_clusters: int
    clusters_from: ClustersFrom
    units: Ints | None
    resamples: Arrays | None

    def output(self, name: str) -> Output:
        frames = {
            "samples": self._samples(),
            "clusters": self._clusters,
            "cuts": self._by_cut,
            "tree": self._merges(),
        }
        models = {f"figures/{key}": figure for key, figure in self._figures().items()}
        return Output(
            tables=[Table(f"{name}/{key}", "records", frame) for key, frame in frames.items()],
            documents={
                f"{name}/{key}": model.model_dump(mode="json", exclude_unset=True)
                for key, model in (models | {"summary": self._summary()}).items()
            },
        )

    @property
    def _cut(self) -> Ints:
        return np.asarray(self.cuts[self.n_clusters - 2])

    @cached_property
    def _labels(self) -> Ints | None:
        return encode(self.study.labels) if len(self.study.classes) > 1 else None

    @cached_property
    def _order(self) -> Ints:
        return clustering.leaf_order(self.linkage)

    @cached_property
    def _consensus(self) -> Floats | None:
        if self.resamples is None:
            return None
        return clustering.consensus_within(self.resamples["assignments"], self._cut)

    def _samples(self) -> pd.DataFrame:
        columns = {
            "sample": self.study.samples,
            "label": self.study.labels,
            "time": self.study.times,
            "event": self.study.events,
            "value": self.study.responses,
            "cluster": self._cut + 1,
            "leaf": np.argsort(self._order) + 1,
            "silhouette": self.silhouettes[self.n_clusters - 2],
            "consensus": self._consensus,
        }
        if self.units is not None:
            row, column = np.divmod(self.units, self.spec.som_columns)
            columns |= {"som_row": row + 1, "som_column": column + 1}
        return pd.DataFrame({key: value for key, value in columns.items() if value is not None})

    @cached_property
    def _clusters(self) -> pd.DataFrame:
        sizes = np.bincount(self._cut)
        frame = pd.DataFrame({"cluster": np.arange(len(sizes)) + 1, "samples": sizes})
        frame["silhouette"] = np.bincount(self._cut, self.silhouettes[self.n_clusters - 2]) / sizes
        if self.resamples is not None:
            frame["stability"] = clustering.mean_of_known(self.resamples["overlaps"])
            frame["consensus"] = pd.Series(self._consensus).groupby(self._cut).mean()
        if self._labels is not None:
            table = clustering.cross_table(self._cut, self._labels)
            frame["main_class"] = [self.study.classes[code] for code in table.argmax(axis=1)]
            frame["purity"] = table.max(axis=1) / sizes
        return frame

    @cached_property
    def _by_cut(self) -> pd.DataFrame:
        frame = pd.DataFrame({"clusters": np.arange(len(self.cuts)) + 2})
        frame["silhouette"] = self.silhouettes.mean(axis=1)
        if self.resamples is not None:
            frame["stability"] = self.resamples["agreement"].mean(axis=0)
        if (labels := self._labels) is not None:
            frame["adjusted_rand"] = [clustering.adjusted_rand(cut, labels) for cut in self.cuts]
        return frame

    def _merges(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.linkage, columns=["left", "right", "height", "samples"])
        return frame.astype({"left": "int64", "right": "int64", "samples": "int64"})

    def _agreement(self, clusters: Ints) -> ClassAgreement:
        if self._labels is None:
            return ClassAgreement(adjusted_rand=None, purity=None)
        table = clustering.cross_table(clusters, self._labels)
        return ClassAgreement(
            adjusted_rand=clustering.adjusted_rand(clusters, self._labels),
            purity=table.max(axis=1).sum() / len(clusters),
        )

    def _summary(self) -> ClusterSummary:
        clusters, batches, stable = self._clusters, self.study.batches, None
        if self.resamples:
            stable = int(((clusters["stability"] >= _STABLE) & (clusters["samples"] > 1)).sum())
        agreement = self._agreement(self._cut)
        summary = ClusterSummary(
            headline=[],
            warnings=[],
            clusters=self.n_clusters,
            clusters_from=self.clusters_from,
            features=self.features,
            silhouette=self.silhouettes[self.n_clusters - 2].mean(),
            adjusted_rand=agreement.adjusted_rand,
            purity=agreement.purity,
            batch_adjusted_rand=(
                clustering.adjusted_rand(self._cut, encode(batches)) if batches else None
            ),
            stable_clusters=stable,
            som=None if self.units is None else self._agreement(self.units),
            by_cluster=json.loads(clusters.to_json(orient="records")),
        )
        return in_words(summary, self.spec, len(self._cut))

    def _figures(self) -> dict[str, BaseModel]:
        labels, classes = self._labels, self.study.classes
        by_cut = {name: rounded(cells.to_numpy(), 4) for name, cells in self._by_cut.items()}
        figures: dict[str, BaseModel] = {
            "dendrogram": Dendrogram(
                merges=self.linkage[:, :2].astype(np.int64).tolist(),
                heights=rounded(self.linkage[:, 2], 4),
                order=self._order.tolist(),
                samples=list(self.study.samples),
                clusters=self._cut.tolist(),
                classes=classes,
                labels=None if labels is None else labels.tolist(),
            ),
            "cuts": CutCurves.model_validate({"chosen": self.n_clusters, **by_cut}),
        }
        if self.units is not None:
            codes = np.zeros_like(self.units) if labels is None else labels
            figures["som"] = MapCounts(
                shape=(self.spec.som_rows, self.spec.som_columns),
                classes=None if labels is None else classes,
                counts=clustering.cross_table(self.units, codes).tolist(),
            )
        if self.resamples is not None:
            shown = evenly(self._order, _CONSENSUS_SAMPLES)
            shares = clustering.consensus(self.resamples["assignments"], shown, shown)
            figures["consensus"] = ConsensusMatrix(
                shares=[rounded(row, 2) for row in shares], clusters=self._cut[shown].tolist()
            )
        return figures
