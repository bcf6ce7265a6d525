"""A self-organising map of the samples, on the same correlation as the tree."""

import numpy as np
from minisom import MiniSom
from scipy.sparse.linalg import eigsh

from panelforge.core.shards import Progress
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.streams import Stream

COMPONENTS = 100


def map_samples(
    distances: Floats, shape: tuple[int, int], epochs: int, stream: Stream, progress: Progress
) -> Ints:
    """Each sample's unit, numbered row by row."""
    points, random = coordinates(distances), stream.generator()
    som = MiniSom(
        *shape,
        points.shape[1],
        sigma=max(max(shape) / 3, 1.0),  # narrows to a third of this
        decay_function="linear_decay_to_zero",
        random_seed=stream.key % 2**32,
    )
    som.random_weights_init(points)
    for epoch in range(epochs):
        progress(f"epoch {epoch + 1} of {epochs}")
        for point in points[random.permutation(len(points))]:
            som.update(point, som.winner(point), epoch, epochs)
    return np.array([np.ravel_multi_index(som.winner(point), shape) for point in points])


def coordinates(distances: Floats) -> Floats:
    """Points whose squared distances are 2(1 − r): exact up to `COMPONENTS` samples.

    A step of the map then costs the same however many features there are.
    """
    correlations = 1.0 - distances
    if len(distances) <= 10 * COMPONENTS:
        variances, axes = np.linalg.eigh(correlations)
    else:
        variances, axes = eigsh(correlations, COMPONENTS, v0=np.cos(np.arange(len(distances))))
    return np.ascontiguousarray((axes * np.sqrt(np.maximum(variances, 0.0)))[:, -COMPONENTS:])
