"""Each classifier's leave-one-out calls, tuned to score many panels of one matrix.

"One" is a whole group where the design has groups.
"""

from abc import ABC, abstractmethod

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.kernels import cluster_map
from panelforge.methods.kernels.all_pairs import all_pairs_of, leave_one_out
from panelforge.methods.kernels.leave_one_out import gaussian_calls, neighbour_calls
from panelforge.methods.kernels.svm import Kernel
from panelforge.methods.resampling.design import Design

_CELLS_AT_ONCE = 2**17


class Scorer(ABC):
    def __init__(self, x: Floats, design: Design, centred: bool = False) -> None:
        """`x` is samples × features. One more feature, all zero, pads short panels."""
        self.design = design
        self.features = x.shape[1]
        self._columns = np.zeros((self.features + 1, len(x)))
        np.subtract(x.T, x.mean(axis=0)[:, None] if centred else 0.0, out=self._columns[:-1])

    def errors(self, panels: Ints, allowed: Floats) -> Ints:
        """Wrong calls of each panel; counting may stop once they are more than `allowed`."""
        calls = np.empty((len(panels), len(self.design)), dtype=np.int64)
        calls[:] = self.design.labels
        step = max(1, _CELLS_AT_ONCE // self._cells(panels.shape[1]))
        for start in range(0, len(panels), step):
            part = slice(start, start + step)
            self._call(panels[part], allowed[part], calls[part])
        return np.asarray((calls != self.design.labels).sum(axis=1))

    def calls(self, panel: Ints) -> Ints:
        """Each sample's plain leave-one-out call."""
        calls = np.full((1, len(self.design)), -1)
        self._call(panel[None], np.array([np.inf]), calls)
        return np.asarray(calls[0])

    def _cells(self, size: int) -> int:
        return len(self.design) * max(size, len(self.design))

    def _sizes(self, panels: Ints) -> Ints:
        return np.asarray((panels < self.features).sum(axis=1))

    @abstractmethod
    def _call(self, panels: Ints, allowed: Floats, calls: Ints) -> None: ...


def _grams(values: Floats) -> Floats:
    # A copy, because NumPy's routine for a matrix times its own transpose is slow on small ones.
    return values.transpose(0, 2, 1) @ values.copy()


class SvmScorer(Scorer):
    def __init__(self, x: Floats, design: Design, cost: float, kernel: Kernel) -> None:
        super().__init__(x, design, centred=kernel.name != "poly")
        self._cost, self._kernel = float(cost), kernel
        self._pairs = all_pairs_of(design)

    def _call(self, panels: Ints, allowed: Floats, calls: Ints) -> None:
        grams = _grams(self._columns[panels])
        if self._kernel.name != "linear":
            squares = np.diagonal(grams, axis1=1, axis2=2)
            sizes = self._sizes(panels)[:, None, None]
            grams = self._kernel.of_products(grams, squares[:, :, None], squares[:, None], sizes)
        leave_one_out(self._pairs, grams, self._cost, allowed, calls)


class NeighbourScorer(Scorer):
    def __init__(self, x: Floats, design: Design, neighbours: int, correlation: bool) -> None:
        super().__init__(x, design)
        self._neighbours, self._correlation = neighbours, correlation

    def _call(self, panels: Ints, allowed: Floats, calls: Ints) -> None:
        values, design = self._columns[panels], self.design
        if self._correlation:  # between centred unit vectors, distance falls as correlation rises
            values -= values.sum(axis=1, keepdims=True) / self._sizes(panels)[:, None, None]
            values[panels == self.features] = 0.0
            lengths = np.sqrt(np.einsum("bfs,bfs->bs", values, values))[:, None]
            values /= np.where(lengths > 0, lengths, 1)
        neighbour_calls(
            _grams(values), self._neighbours, design.labels, design.n_classes, design.groups, calls
        )


class GaussianScorer(Scorer):
    """DLDA when `diagonal`, and MLHD otherwise."""

    def __init__(self, x: Floats, design: Design, diagonal: bool) -> None:
        super().__init__(x, design, centred=True)
        self._diagonal = diagonal
        members = design.labels[:, None] == np.arange(design.n_classes)
        self._means = self._columns @ (members / np.maximum(design.class_sizes, 1))
        self._residuals = self._columns - self._means[:, design.labels]
        self._scatters = np.einsum("ij,ij->i", self._residuals, self._residuals)
        totals = np.einsum("ij,ij->i", self._columns, self._columns)
        self._scatters[self._scatters < 1e-20 * totals] = 0.0

    def _cells(self, size: int) -> int:
        return len(self.design) * size

    def _call(self, panels: Ints, allowed: Floats, calls: Ints) -> None:
        values, means, scatters = self._columns[panels], self._means[panels], self._scatters[panels]
        if not self._diagonal:
            residuals = self._residuals[panels]
            scatter = residuals @ residuals.transpose(0, 2, 1).copy()
            # The ridge shows only when features are collinear or outnumber the samples.
            diagonal = np.arange(panels.shape[1])
            scatter[:, diagonal, diagonal] += np.where(scatters > 0, 1e-9 * scatters, 1e30)
            whitening = np.linalg.inv(np.linalg.cholesky(scatter))
            values, means = whitening @ values, whitening @ means
        design, means = self.design, means.transpose(0, 2, 1).copy()
        layout = (design.labels, design.class_sizes, *design.mates)
        gaussian_calls(values, means, scatters, self._diagonal, *layout, calls)


class ClusterMapScorer(Scorer):
    """The search scores one map of all the samples; only `calls` builds a map per group."""

    def __init__(self, x: Floats, design: Design, seed: int = 0) -> None:
        super().__init__(x, design)
        self._seed, self._order = seed, cluster_map.visiting_order(len(x), seed)

    def _cells(self, size: int) -> int:
        return len(self.design) * size

    def _call(self, panels: Ints, allowed: Floats, calls: Ints) -> None:
        layout = (self.design.labels, self.design.n_classes, *self.design.mates)
        values, sizes = self._columns[panels], self._sizes(panels)
        cluster_map.peer_calls(values, sizes, self._order, *layout, calls)

    def calls(self, panel: Ints) -> Ints:
        x, design = self._columns[panel[panel < self.features]].T, self.design
        calls = np.empty(len(design), dtype=np.int64)
        for group in range(design.n_groups):
            held = design.groups == group
            centroids, counts = cluster_map.fit_map(
                x[~held], design.labels[~held], design.n_classes, self._seed
            )
            clusters, _ = cluster_map.match_map(x[held], centroids)
            calls[held] = np.append(counts.argmax(axis=1), cluster_map.NEW_CLUSTER)[clusters]
        return calls
