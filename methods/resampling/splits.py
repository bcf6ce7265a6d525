"""Stratified splits that keep groups together. A split depends on its own number alone."""

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream


def kfold(design: Design, folds: int, stream: Stream, repeats: range) -> Ints:
    """Each sample's fold, with a row per repeat. No fold is empty."""
    if design.n_groups < folds:
        units = "groups" if design.grouped else "samples"
        raise InputError(
            f"{folds} folds need at least {folds} {units}, but there are {design.n_groups}. "
            "Ask for fewer folds."
        )
    counts = design.classes_by(design.groups)
    orders = stream.orders(repeats, design.n_groups)
    # Large groups are placed first, while small ones are left to even the folds out.
    priority = _strata(design, counts) - design.n_classes * counts.sum(axis=1)
    orders = np.take_along_axis(orders, np.argsort(priority[orders], axis=1, kind="stable"), 1)
    if design.grouped:
        dealt = _deal_groups(counts, orders, folds)
    else:
        dealt = np.arange(design.n_groups)[None, :] % folds
    fold_of_group = np.empty_like(orders)
    np.put_along_axis(fold_of_group, orders, dealt, axis=1)
    return np.take(fold_of_group, design.groups, axis=1)


def _strata(design: Design, counts: Ints) -> Ints:
    """A group is drawn with the rarest class that it holds."""
    return np.asarray(np.where(counts > 0, design.class_sizes, len(design) + 1).argmin(axis=1))


def _deal_groups(counts: Ints, orders: Ints, folds: int) -> Ints:
    """Give each group in turn to the fold that has least of its classes, then fewest samples."""
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    held = np.zeros((len(orders), folds, counts.shape[1]))
    dealt = np.empty_like(orders)
    for turn, groups in enumerate(orders.T):
        crowding = ((shares[groups][:, None, :] + 1e-9) * held).sum(axis=2)
        dealt[:, turn] = crowding.argmin(axis=1)
        held[np.arange(len(orders)), dealt[:, turn]] += counts[groups]
    return dealt


def monte_carlo(
    design: Design, train_size: int, stream: Stream, repeats: range, *, balanced: bool = False
) -> Bools:
    """Which samples train, with a row per repeat.

    Classes are drawn in proportion, or in equal numbers when `balanced`. Each is on both sides
    wherever it has two groups. Whole groups are drawn, as near to `train_size` samples as they go.
    """
    counts = design.classes_by(design.groups)
    sizes, strata = counts.sum(axis=1), _strata(design, counts)
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    totals = np.array([sizes[groups].sum() for groups in members])
    most = np.maximum(totals - 1, 1)
    if not len(totals) <= train_size <= most.sum():
        raise InputError(
            f"A training size of {train_size} does not fit {len(design)} samples. To have every "
            f"class on both sides of a split, choose from {len(totals)} to {most.sum()}."
        )
    quotas = _apportion(train_size, np.ones(len(totals)) if balanced else totals * 1.0, most)
    draws = stream.draws(repeats, design.n_groups)
    trains = np.zeros(draws.shape, dtype=bool)
    for groups, quota in zip(members, quotas, strict=True):
        drawn = groups[np.argsort(draws[:, groups], axis=1, kind="stable")]
        taken = np.cumsum(sizes[drawn], axis=1) - sizes[drawn] / 2 <= quota
        taken[:, -1] = False
        taken[:, 0] = True
        np.put_along_axis(trains, drawn, taken, axis=1)
    return np.take(trains, design.groups, axis=1)


def _apportion(total: int, weights: Floats, most: Ints) -> Ints:
    """Whole numbers from 1 to `most` that add up to `total`, nearest to the weights' shares."""
    ideal = total * weights / weights.sum()
    quotas: Ints = np.clip(ideal.astype(np.int64), 1, most)
    while quotas.sum() < total:
        quotas[np.where(quotas < most, ideal - quotas, -np.inf).argmax()] += 1
    while quotas.sum() > total:
        quotas[np.where(quotas > 1, ideal - quotas, np.inf).argmin()] -= 1
    return quotas


def leave_out(codes: Ints, groups: Ints, units: range) -> Bools:
    """Which samples train when each unit's code, such as a batch, is held out in turn.

    A group with a sample in the held-out unit is held out whole.
    """
    touched = np.zeros((len(units), groups.max() + 1), dtype=bool)
    rows, samples = np.nonzero(codes == np.array(units)[:, None])
    touched[rows, groups[samples]] = True
    return np.asarray(~np.take(touched, groups, axis=1))
