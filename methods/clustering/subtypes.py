"""Liu's subtypes: shrunken centroids pick each class's genes, and its samples are clustered.

Liu read the subtypes off heat maps. Any tree has branches, so here a class is divided only when
its clusters are tighter than those of one cloud of the same covariance, Gaussian or skewed.
"""

from dataclasses import dataclass

import numpy as np

from panelforge.core.shards import Progress
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.clustering import trees as clustering
from panelforge.methods.kernels import shrinkage
from panelforge.methods.resampling.design import Design, cramers_v
from panelforge.methods.streams import Stream

ALPHA = 0.05
"""The chance that any class of a study without subtypes is divided."""
SMALLEST_SUBTYPE = 3
UNASSIGNED = -1

_MOST_CLUSTERS = 6
_FEWEST_FEATURES = 30
_MOST_FEATURES = 100
_MOST_GROUPS = 100
_FOLDS, _REPEATS = 5, 20
_FIRST_DRAWS, _DRAWS_PER_CLASS = 19, 60
_RESAMPLES, _SUBSAMPLE = 100, 0.8


@dataclass(frozen=True, eq=False)
class ClassSubtypes:
    code: int
    samples: Ints
    """Rows of the class, in the order of its tree."""
    subtypes: Ints
    """For each of `samples`: from 0, all 0 in an undivided class, `UNASSIGNED` for an outlier."""
    features: Ints
    """The columns that were clustered, the most characteristic first."""
    p: float | None
    """Against one cloud, adjusted for the classes tested; None for a class too small to test."""
    stability: Floats
    """Each subtype's mean Jaccard index over subsamples; empty for an undivided class."""
    batch_association: float = 0.0
    """Cramér's V between subtype and batch."""


def find_subtypes(
    x: Floats, design: Design, stream: Stream, progress: Progress = lambda text: None
) -> list[ClassSubtypes]:
    """One entry per class, from scaled samples × panel. Every class must be present."""
    centroids = shrinkage.Centroids.of(x, design)
    repeats = int(np.clip(_REPEATS * _MOST_GROUPS // len(design), 1, _REPEATS))
    threshold = shrinkage.choose_threshold(x, design, centroids, _FOLDS, repeats, stream)
    testable = np.count_nonzero(design.classes_by(design.groups), axis=0) >= 2 * SMALLEST_SUBTYPE
    testable &= x.shape[1] >= 3
    found = []
    for code, contrasts in enumerate(np.abs(centroids.contrasts)):
        progress(f"subtypes of class {code + 1} of {design.n_classes}")
        # An easy class survives on a gene or two, which is too few to correlate samples on.
        kept = np.clip(np.count_nonzero(contrasts > threshold), _FEWEST_FEATURES, _MOST_FEATURES)
        features = np.argsort(-contrasts, kind="stable")[:kept]
        rows = np.flatnonzero(design.labels == code)
        if testable[code]:
            tests, own = int(testable.sum()), stream.child("class", code)
            found.append(_divide(x, design, rows, features, tests, own))
        else:
            found.append(
                ClassSubtypes(code, rows, np.zeros_like(rows), features, None, np.empty(0))
            )
    return found


def _divide(
    x: Floats, design: Design, rows: Ints, features: Ints, tests: int, stream: Stream
) -> ClassSubtypes:
    # Replicates resemble each other for a duller reason, so each group counts once.
    members = design.take(rows)
    points = np.zeros((members.n_groups, len(features)))
    np.add.at(points, members.groups, x[np.ix_(rows, features)])
    points /= np.bincount(members.groups)[:, None]
    points -= points.mean(axis=0)

    # In a large class, each group that is not drawn goes with the nearest that is.
    drawn = _at_most(_MOST_GROUPS, len(points), stream.child("groups"))
    nearest = _nearest(points, drawn)[members.groups]
    points = points[drawn] - points[drawn].mean(axis=0)

    distances = clustering.correlation_distances(points)
    tree = clustering.average_linkage(distances)
    order = np.argsort(np.argsort(clustering.leaf_order(tree))[nearest], kind="stable")
    p, significant = _test(points, tests, stream.child("null").generator())
    code = int(members.labels[0])
    if p > ALPHA:
        return ClassSubtypes(code, rows[order], np.zeros_like(rows), features, p, np.empty(0))
    # Finer cuts of true subtypes are significant too, but less distinct.
    cuts = clustering.cuts(tree, _MOST_CLUSTERS)[significant + 1]
    cut = max(cuts, key=lambda cut: clustering.silhouettes(distances, cut).mean())
    large = np.bincount(cut) >= SMALLEST_SUBTYPE
    subtypes = np.where(large, large.cumsum() - 1, UNASSIGNED)[cut][nearest]
    stability = _stability(distances, cut, stream.child("subsample"))[large]
    assigned = subtypes != UNASSIGNED
    batch = cramers_v(clustering.cross_table(subtypes[assigned], members.batches[assigned]))
    return ClassSubtypes(code, rows[order], subtypes[order], features, p, stability, batch)


def _at_most(most: int, count: int, stream: Stream) -> Ints:
    return np.sort(stream.generator().permutation(count)[:most])


def _nearest(points: Floats, drawn: Ints) -> Ints:
    """For each point, the place in `drawn` of the one with which it correlates best."""
    centres = points[drawn] - points[drawn].mean(axis=1, keepdims=True)
    centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-300)
    nearest: Ints = (points @ centres.T).argmax(axis=1)
    nearest[drawn] = np.arange(len(drawn))
    return nearest


def _test(points: Floats, tests: int, random: np.random.Generator) -> tuple[float, Ints]:
    """The adjusted p of the best-separated cut, and which of the cuts from 2 are significant.

    Rotating the samples at random keeps the covariance and the class's mean, and so the choice
    of genes. For Gaussian samples every rotation is as likely as the data, so the test is exact.
    A skewed cloud has a tail that can be cut off more cleanly than any part of a Gaussian one,
    so a cut must also beat clouds whose components are exponential.
    """
    frame, lengths, axes = np.linalg.svd(points, full_matrices=False)
    rank = np.count_nonzero(lengths > 1e-9 * lengths[0])
    shape = (lengths[:, None] * axes)[:rank]
    observed = _separations(frame[:, :rank], shape)
    p = np.zeros(len(observed))
    for draw in (random.standard_normal, random.standard_exponential):
        separations = [observed]
        for draws in (_FIRST_DRAWS, _DRAWS_PER_CLASS * max(tests, 2)):
            while len(separations) <= draws:
                noise = draw(size=(len(points), rank))
                frame, triangle = np.linalg.qr(noise - noise.mean(axis=0))
                separations.append(_separations(frame * np.sign(np.diag(triangle)), shape))
            spreads = np.std(separations, axis=0) + 1e-9
            scores = (separations - np.mean(separations, axis=0)) / spreads
            own = np.mean(scores.max(axis=1, keepdims=True) >= scores[0] - 1e-6, axis=0)
            if own.min() > 0.25:  # more draws are most unlikely to bring this below the level
                break
        p = np.maximum(p, own)
        if p.min() * tests > ALPHA:
            break
    return min(float(p.min()) * tests, 1.0), np.flatnonzero(p * tests <= ALPHA)


def _separations(frame: Floats, shape: Floats) -> Floats:
    """For each cut into k ≥ 2, −log Wilks' Λ of its large clusters on k − 1 leading components.

    The samples are `frame @ shape`, and `frame` has their components as orthonormal columns.
    """
    most = min(_MOST_CLUSTERS, len(frame) // SMALLEST_SUBTYPE + 1)
    tree = clustering.average_linkage(clustering.correlation_distances(frame @ shape))
    separations = np.zeros(most - 1)
    for place, cut in enumerate(clustering.cuts(tree, most)[1:]):
        sizes = np.bincount(cut)
        large = np.flatnonzero(sizes >= SMALLEST_SUBTYPE)
        if len(large) > 1:
            means = (cut == large[:, None]) @ frame[:, : place + 1] / np.sqrt(sizes[large, None])
            wilks = np.linalg.det(np.eye(len(large)) - means @ means.T)
            separations[place] = -np.log(max(wilks, 1e-12))
    return separations


def _stability(distances: Floats, cut: Ints, stream: Stream) -> Floats:
    n_clusters = int(cut.max()) + 1
    draws = clustering.subsamples(np.arange(len(cut)), _SUBSAMPLE, stream, range(_RESAMPLES))
    overlaps = [
        clustering.best_overlaps(
            cut[taken], clustering.recut(distances, taken, n_clusters)[-1], n_clusters
        )
        for taken in draws
    ]
    return clustering.mean_of_known(np.array(overlaps))
