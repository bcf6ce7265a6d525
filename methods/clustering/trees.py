"""Average linkage on centred Pearson correlation, and the measures of a clustering."""

import warnings

import numpy as np
from scipy.cluster import hierarchy
from scipy.linalg.blas import dsyrk
from scipy.spatial.distance import squareform

from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.matrix import Matrix, blocks, by_columns
from panelforge.methods.streams import Stream

_ROWS_AT_ONCE = 512


def correlation_distances(values: Matrix) -> Floats:
    """1 − Pearson's r between rows, as a square. A flat row has r = 0 with every other."""
    means = sum(block.sum(axis=1, keepdims=True) for _, block in by_columns(values))
    means /= values.shape[1]
    # In place, since the square of many samples may be the largest thing in memory.
    products = np.zeros((len(values), len(values)), order="F")
    for _, block in by_columns(values):
        dsyrk(1.0, (block - means).T, 1.0, products, trans=True, overwrite_c=True)
    distances, norms = products.T, np.sqrt(products.diagonal())
    norms[norms <= 1e-12 * np.abs(values[:, :1][:, 0])] = np.inf
    for rows in blocks(*distances.shape):  # only the lower triangle has been filled
        distances[rows] /= np.outer(norms[rows], norms)
        distances[: rows.start, rows] = distances[rows, : rows.start].T
        distances[rows, rows] += np.tril(distances[rows, rows], -1).T
    np.subtract(1.0, distances, out=distances)
    np.fill_diagonal(distances, 0.0)
    return np.maximum(distances, 0.0, out=distances)


def average_linkage(distances: Floats) -> Floats:
    """The tree, in SciPy's form: a row of (child, child, height, size) per merge."""
    tree: Floats = hierarchy.linkage(squareform(distances, checks=False), method="average")
    return tree


def cuts(tree: Floats, most: int) -> Ints:
    """Row k − 1 gives each leaf's cluster among exactly k, even where merges tie in height."""
    leaves = len(tree) + 1
    order = leaf_order(tree)
    sizes = np.concatenate([np.ones(leaves), tree[:, 3]]).astype(np.int64)
    starts = {2 * leaves - 2: 0}
    opens = np.zeros((most, leaves), dtype=np.int64)
    for undone in range(1, min(most, leaves)):
        left, right = tree[-undone, :2].astype(np.int64)
        starts[left] = starts[2 * leaves - 1 - undone]
        starts[right] = starts[left] + sizes[left]
        opens[undone:, starts[right]] = 1
    return opens.cumsum(axis=1)[:, np.argsort(order)]


def leaf_order(tree: Floats) -> Ints:
    return np.asarray(hierarchy.leaves_list(tree), dtype=np.int64)


def cross_table(first: Ints, second: Ints) -> Ints:
    width = int(second.max()) + 1
    cells = np.bincount(first * width + second, minlength=(first.max() + 1) * width)
    return cells.reshape(-1, width)


def adjusted_rand(first: Ints, second: Ints) -> float:
    """Agreement of two partitions: 1 when they are the same, and 0 on average by chance."""
    from sklearn.metrics import adjusted_rand_score

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of many small clusters
        return float(adjusted_rand_score(first, second))


def silhouettes(distances: Floats, clusters: Ints) -> Floats:
    """How much nearer each sample is to its own cluster than to the next, from −1 to 1."""
    from sklearn import config_context
    from sklearn.metrics import silhouette_samples

    with config_context(assume_finite=True, working_memory=64):
        return np.asarray(silhouette_samples(distances, clusters, metric="precomputed"))


def subsamples(groups: Ints, share: float, stream: Stream, units: range) -> Bools:
    """Units × samples: a share of the groups, each taken whole; at least two, and never all."""
    n_groups = int(groups.max()) + 1
    taken = max(2, min(round(share * n_groups), n_groups - 1))
    return (stream.orders(units, n_groups) < taken)[:, groups]


def recut(distances: Floats, taken: Bools, most: int) -> Ints:
    """`cuts` of the tree that the taken samples grow on their own."""
    return cuts(average_linkage(distances[taken][:, taken]), most)


def best_overlaps(clusters: Ints, again: Ints, n_clusters: int) -> Floats:
    """Each cluster's Jaccard index with its best match in `again`; NaN if it has no samples."""
    table = cross_table(clusters, again)
    union = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    overlaps = np.full(n_clusters, np.nan)
    overlaps[: len(table)] = np.where(table.any(axis=1), (table / union).max(axis=1), np.nan)
    return overlaps


def consensus(assignments: Ints, rows: Ints, columns: Ints) -> Floats:
    """The share of resamples holding both samples that put them together; NaN if none does.

    `assignments` is resamples × samples, with −1 for a sample that was left out.
    """
    left, right = assignments[:, rows], assignments[:, columns]

    def together(first: Bools, second: Bools) -> Floats:
        return np.asarray(first.T.astype(np.float32) @ second.astype(np.float32), dtype=np.float64)

    met = together(left >= 0, right >= 0)
    joined = sum(together(left == code, right == code) for code in range(left.max() + 1))
    return np.asarray(joined / np.where(met > 0, met, np.nan))


def consensus_within(assignments: Ints, clusters: Ints) -> Floats:
    """Each sample's mean consensus with the others of its cluster; NaN where it has none."""
    means = np.empty(len(clusters))
    for code in range(clusters.max() + 1):
        members = np.flatnonzero(clusters == code)
        for start in range(0, len(members), _ROWS_AT_ONCE):
            rows = members[start : start + _ROWS_AT_ONCE]
            shares = consensus(assignments, rows, members)
            shares[rows[:, None] == members] = np.nan
            means[rows] = mean_of_known(shares.T)
    return means


def mean_of_known(values: Floats) -> Floats:
    """Column means over what is not NaN, without a warning where nothing is."""
    known = (~np.isnan(values)).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(known > 0, known, np.nan))
