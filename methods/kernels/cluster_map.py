"""Petricoin's cluster map, as we read the paper's outline.

Each sample's amplitudes are scaled to 0..1. In one pass, a sample joins the nearest centroid
within 0.1·√N or starts a cluster. Centroids are running means and take their majority class.
"""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import helper, kernel
from panelforge.methods.streams import Stream

NEW_CLUSTER = -1
_BOUNDARY = 0.1


def visiting_order(samples: int, seed: int = 0) -> Ints:
    return np.asarray(Stream(seed, ("cluster map",)).orders(range(1), samples)[0])


def fit_map(x: Floats, labels: Ints, n_classes: int, seed: int = 0) -> tuple[Floats, Ints]:
    """Centroids (clusters × features) and each one's members by class (clusters × classes)."""
    samples, size = x.shape
    centroids, cluster_of = np.empty((size, samples)), np.empty(samples, dtype=np.int64)
    clusters = _fit(np.array(x.T, order="C"), visiting_order(samples, seed), centroids, cluster_of)
    counts = np.zeros((clusters, n_classes), dtype=np.int64)
    np.add.at(counts, (cluster_of, labels), 1)
    return centroids[:, :clusters].T.copy(), counts


def match_map(x: Floats, centroids: Floats) -> tuple[Ints, Floats]:
    """Each sample's cluster, or NEW_CLUSTER, and its nearest centroid's distance in boundaries."""
    clusters, distances = np.empty(len(x), dtype=np.int64), np.empty(len(x))
    _match(np.array(x.T, order="C"), np.array(centroids.T, order="C"), clusters, distances)
    return clusters, distances


@helper
def _scale(amplitudes: Floats, sample: int, size: int, pattern: Floats) -> None:
    low = high = amplitudes[0, sample]
    for feature in range(size):
        low, high = min(low, amplitudes[feature, sample]), max(high, amplitudes[feature, sample])
    for feature in range(size):
        pattern[feature] = (amplitudes[feature, sample] - low) / (high - low) if high > low else 0.0


@helper
def _nearest(
    pattern: Floats, size: int, centroids: Floats, clusters: int, squares: Floats
) -> tuple[int, float]:
    """The nearest centroid and its squared distance over the boundary's."""
    for cluster in range(clusters):
        squares[cluster] = 0.0
    for feature in range(size):
        row, amplitude = centroids[feature], pattern[feature]
        for cluster in range(clusters):
            squares[cluster] += (row[cluster] - amplitude) ** 2
    nearest, least = NEW_CLUSTER, np.inf
    for cluster in range(clusters):
        if squares[cluster] < least:
            nearest, least = cluster, squares[cluster]
    return nearest, least / (_BOUNDARY**2 * size)


@kernel
def _fit(amplitudes: Floats, order: Ints, centroids: Floats, cluster_of: Ints) -> int:
    """Arrays are features × samples and features × clusters. Returns the number of clusters."""
    size, samples = amplitudes.shape
    pattern, squares, members = np.empty(size), np.empty(samples), np.zeros(samples)
    clusters = 0
    for sample in order:
        _scale(amplitudes, sample, size, pattern)
        cluster, reach = _nearest(pattern, size, centroids, clusters, squares)
        if reach > 1:
            cluster = clusters
            clusters += 1
            for feature in range(size):
                centroids[feature, cluster] = 0.0
        members[cluster] += 1
        for feature in range(size):
            centroids[feature, cluster] += (
                pattern[feature] - centroids[feature, cluster]
            ) / members[cluster]
        cluster_of[sample] = cluster
    return clusters


@kernel
def _match(amplitudes: Floats, centroids: Floats, clusters: Ints, distances: Floats) -> None:
    size, count = centroids.shape
    pattern, squares = np.empty(size), np.empty(count)
    for sample in range(len(clusters)):
        _scale(amplitudes, sample, size, pattern)
        nearest, reach = _nearest(pattern, size, centroids, count, squares)
        clusters[sample], distances[sample] = nearest if reach <= 1 else NEW_CLUSTER, np.sqrt(reach)


@kernel
def peer_calls(
    amplitudes: Floats,
    sizes: Ints,
    order: Ints,
    labels: Ints,
    n_classes: int,
    mates: Ints,
    mate_starts: Ints,
    calls: Ints,
) -> None:
    """Purity that singletons cannot fake: each sample is called by the rest of its cluster,
    less its own group. `amplitudes` is panels × features × samples.
    """
    _, largest, samples = amplitudes.shape
    centroids, cluster_of = np.empty((largest, samples)), np.empty(samples, np.int64)
    for panel in range(len(sizes)):
        clusters = _fit(amplitudes[panel, : sizes[panel]], order, centroids, cluster_of)
        counts = np.zeros((clusters, n_classes), np.int64)
        for sample in range(samples):
            counts[cluster_of[sample], labels[sample]] += 1
        for group in range(len(mate_starts) - 1):
            held_out = mates[mate_starts[group] : mate_starts[group + 1]]
            for sample in held_out:
                counts[cluster_of[sample], labels[sample]] -= 1
            for sample in held_out:
                call, most = NEW_CLUSTER, 0
                for code in range(n_classes):
                    if counts[cluster_of[sample], code] > most:
                        call, most = code, counts[cluster_of[sample], code]
                calls[panel, sample] = call
            for sample in held_out:
                counts[cluster_of[sample], labels[sample]] += 1
