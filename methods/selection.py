"""Selectors: rankings of features, of which every panel size takes the first few."""

import numpy as np

from panelforge.methods.arrays import Bools, Floats, Ints, aligned
from panelforge.methods.classifiers.binary import compact, contrasts_of, signs_of
from panelforge.methods.classifiers.options import Multiclass
from panelforge.methods.kernels import moments, rfe, univariate
from panelforge.methods.resampling.design import Design

UNIVARIATE = ("t", "f", "s2n")


def rank_features(
    selector: str,
    x: Floats,
    design: Design,
    size: int,
    *,
    c: float = 1.0,
    multiclass: Multiclass = "ova",
) -> Ints:
    """The best `size` columns of a scaled training matrix, best first, as one panel.

    `f` ranks by F, and `t` of two classes by |t|. Otherwise `t` and `s2n` give each class in turn
    its highest feature against the rest. `rfe` is joint over the `multiclass` scheme's machines.
    """
    design, size = compact(design)[0], min(size, x.shape[1])
    if selector == "rfe":
        return rfe.rank_jointly(x, signs_of(multiclass, design), c, size)[:size]
    return np.asarray(rank_splits(selector, x, design, *_whole(design), size)[0][0])


def rank_per_machine(
    selector: str,
    x: Floats,
    design: Design,
    size: int,
    *,
    c: float = 1.0,
    multiclass: Multiclass = "ova",
) -> Ints:
    """Machines × size: each binary classifier's own best columns, for the classes present."""
    design, size = compact(design)[0], min(size, x.shape[1])
    if selector == "rfe":
        return rfe.rank_per_machine(x, signs_of(multiclass, design), c, size)[:, :size]
    statistic = univariate.S2N if selector == "s2n" else univariate.T
    contrasts = contrasts_of(multiclass, design.n_classes)
    ranked, _ = _sweep(x, design, *_whole(design), size, statistic, contrasts, signed=False)
    return np.asarray(ranked[0])


def rank_splits(
    selector: str,
    values: Floats,
    design: Design,
    trains: Bools,
    floors: Floats,
    size: int,
    median: bool = False,
    barred: Bools | None = None,
) -> tuple[Ints, Ints]:
    """`rank_features` for many splits at once, and each one's count of constant features.

    The univariate statistics do not depend on scaling, so `values` may be unscaled profiles.
    """
    split = (values, design, trains, floors, size)
    if selector == "f" or (selector == "t" and design.n_classes <= 2):
        one = contrasts_of("ova", 2)
        ranked, constant = _sweep(
            *split, univariate.F, one, signed=False, median=median, barred=barred
        )
        return ranked[:, 0], constant
    statistic = univariate.S2N if selector == "s2n" else univariate.T
    contrasts = np.array([(code, univariate.REST) for code in range(design.n_classes)])
    ranked, constant = _sweep(
        *split, statistic, contrasts, signed=True, median=median, barred=barred
    )
    present = design.present_in(trains)
    in_turn = (lists[seen].T.ravel().tolist() for lists, seen in zip(ranked, present, strict=True))
    return np.array([list(dict.fromkeys(turns))[:size] for turns in in_turn]), constant


def _whole(design: Design) -> tuple[Bools, Floats]:
    return np.ones((1, len(design)), dtype=bool), np.array([-np.inf])


def _sweep(
    values: Floats,
    design: Design,
    trains: Bools,
    floors: Floats,
    size: int,
    statistic: int,
    contrasts: Ints,
    *,
    signed: bool,
    median: bool = False,
    barred: Bools | None = None,
) -> tuple[Ints, Ints]:
    orders, bounds = moments.arrange(design.labels, trains, design.n_classes)
    best = np.full((len(trains), len(contrasts), size), -np.inf)
    columns, constant = np.zeros(best.shape, dtype=np.int64), np.zeros(len(trains), dtype=np.int64)
    barred = np.zeros((1, values.shape[1]), dtype=bool) if barred is None else barred
    split = (moments.frozen(values), orders, bounds, floors, median, barred)
    tile = moments.new_tile(len(design))
    space = aligned((2 * design.n_classes + 4, tile.shape[1]))
    univariate.sweep(*split, statistic, contrasts, signed, tile, space, best, columns, constant)
    return np.take_along_axis(columns, np.lexsort((columns, -best)), axis=2), constant
