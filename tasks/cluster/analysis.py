"""One tree of all samples, the map beside it, and resamples as shards."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from panelforge.core.errors import InputError
from panelforge.core.shards import Arrays, Output, Progress, Shard
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.clustering import trees as clustering
from panelforge.methods.clustering.som import map_samples
from panelforge.methods.preprocess.scaling import Scaled
from panelforge.methods.resampling.design import encode
from panelforge.tasks.analysis import Analysis, batches, joined
from panelforge.tasks.cluster.findings import Clustering
from panelforge.tasks.cluster.spec import MOST_CLUSTERS, ClusterSpec
from panelforge.tasks.cluster.summary import ClustersFrom
from panelforge.tasks.overview import count_kept, scaling_of_all

# The distances between this many samples take 1.8 GB.
_MOST_SAMPLES = 15_000
_MOST_ASSIGNMENTS = 20_000_000
_FEWEST = 3


class Cluster(Analysis[ClusterSpec]):
    def resolve(self) -> ClusterSpec:
        study, spec = self.context.study, self.spec
        samples = len(study.samples)
        if not _FEWEST <= samples <= _MOST_SAMPLES:
            raise InputError(
                f"cluster takes {_FEWEST} to {_MOST_SAMPLES:,} samples, not {samples:,}."
            )
        if count_kept(self.context) < _FEWEST:
            raise InputError(f"cluster needs at least {_FEWEST} features to correlate samples.")
        if spec.clusters is not None and spec.clusters >= samples:
            raise InputError(f"cluster.clusters must be below the {samples} samples.")
        if spec.resamples and self._groups.max() + 1 < _FEWEST:
            raise InputError(f"cluster.resamples needs {_FEWEST} groups to draw from; set it to 0.")
        if spec.resamples * samples > _MOST_ASSIGNMENTS:
            most = _MOST_ASSIGNMENTS // samples
            raise InputError(f"cluster.resamples: at most {most:,} with {samples:,} samples.")
        # `clusters` stays unset, so that the summary can say where the number came from.
        most = min(max(spec.max_clusters, spec.clusters or self._one_per_class), samples - 1)
        return spec.replace(max_clusters=most)

    @property
    def _one_per_class(self) -> int:
        """0 where the labels give no number of clusters."""
        study = self.context.study
        classes = len(study.classes)
        return classes if 2 <= classes < min(len(study.samples), MOST_CLUSTERS) else 0

    def plan(self) -> Iterator[Shard]:
        spec, samples = self.spec, len(self.context.study.samples)
        needs, distances = [], self.context.study.values.size * (4e-9 + 2.5e-11 * samples)
        if spec.som_epochs:
            som = self.shard("som", seconds=distances + 2e-5 * spec.som_epochs * samples)
            needs.append(som.key)
            yield som
        each = 5.5e-4 * spec.max_clusters + 1e-8 * samples**2
        runs = batches(spec.resamples, each)
        needs += yield from self.tree(
            (
                self.shard("resample", number, seconds=len(run) * each, run=[run.start, run.stop])
                for number, run in enumerate(runs)
            ),
            step="join",
        )
        yield self.shard("finish", needs=needs, seconds=5 * each)

    @cached_property
    def _groups(self) -> Ints:
        study = self.context.study
        return encode(study.groups or study.samples)

    @cached_property
    def _distances(self) -> Floats:
        values, scaling = self.context.profiles.values, scaling_of_all(self.context)
        return clustering.correlation_distances(Scaled(values, np.arange(len(values)), scaling))

    @cached_property
    def _linkage(self) -> Floats:
        return clustering.average_linkage(self._distances)

    @cached_property
    def _cuts(self) -> Ints:
        """From two clusters upward."""
        return clustering.cuts(self._linkage, self.spec.max_clusters)[1:]

    @cached_property
    def _silhouettes(self) -> Floats:
        return np.array([clustering.silhouettes(self._distances, cut) for cut in self._cuts])

    @cached_property
    def _clusters(self) -> int:
        given = self.spec.clusters or self._one_per_class
        return given or int(self._silhouettes.mean(axis=1).argmax()) + 2

    def som(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        spec, stream = self.spec, self.stream.child("som")
        shape = spec.som_rows, spec.som_columns
        units = map_samples(self._distances, shape, spec.som_epochs, stream, progress)
        return Output({"units": units})

    def resample(self, inputs: Sequence[Arrays], progress: Progress, run: list[int]) -> Output:
        spec, units, chosen = self.spec, range(*run), self._clusters - 2
        draws = clustering.subsamples(self._groups, spec.subsample, self.stream, units)
        assignments = np.full(draws.shape, -1, dtype=np.int16)
        agreement, overlaps = [], []
        for row, taken in enumerate(draws):
            progress(f"{row:,} of {len(units):,} resamples")
            first = self._cuts[:, taken]
            again = clustering.recut(self._distances, taken, spec.max_clusters)[1:]
            assignments[row, taken] = again[chosen]
            agreement.append(list(map(clustering.adjusted_rand, first, again)))
            overlaps.append(clustering.best_overlaps(first[chosen], again[chosen], self._clusters))
        measures = {"agreement": np.array(agreement), "overlaps": np.array(overlaps)}
        return Output({"assignments": assignments, **measures})

    def finish(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        mapped = bool(self.spec.som_epochs)
        chosen_by: ClustersFrom = "labels" if self._one_per_class else "silhouette"
        found = Clustering(
            study=self.context.study,
            spec=self.spec,
            features=count_kept(self.context),
            linkage=self._linkage,
            cuts=self._cuts,
            silhouettes=self._silhouettes,
            n_clusters=self._clusters,
            clusters_from="job" if self.spec.clusters else chosen_by,
            units=inputs[0]["units"] if mapped else None,
            resamples=joined(inputs[mapped:]) if self.spec.resamples else None,
        )
        return found.output(self.name)
