"""For each feature of a panel: its weight, its stand-ins, and what its loss would cost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.fitting import Fitted
from panelforge.methods.kernels.moments import moments_of_all
from panelforge.methods.matrix import by_columns
from panelforge.methods.options import StepOptions
from panelforge.methods.outcomes.estimate import HeldOut
from panelforge.methods.pipelines.fold import FittedPanel, Fold
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.preprocess.scaling import Scaled
from panelforge.methods.resampling.splits import kfold
from panelforge.methods.steps import Training
from panelforge.tasks.locked.file import Absence, StandIn

LARGEST_PANEL = 500
_MOST_STAND_INS, _LEAST_CORRELATION = 5, 0.5
_MOST_ROWS, _MOST_COSTED, _FOLDS = 500, 100, 5


def describe_absences(
    fold: Fold, pipeline: Pipeline, model: FittedPanel, names: Sequence[str]
) -> tuple[list[Absence], Ints]:
    """In the panel's order, and the columns of all the stand-ins."""
    everything = replace(pipeline, signature=None)
    x = fold.scaled(everything, standardize=True)
    values, columns = fold.profiles.values, model.scaling.features
    step = -(-len(x) // _MOST_ROWS)
    own = model.scaling.unstandardized().apply(values, fold.train[::step])
    stand_ins = _stand_ins(own, replace(x, rows=x.rows[::step]), columns)
    weights = _weights(model, model.scaling.apply(values, fold.train[::step]))
    costs = _costs(fold, pipeline, model, stand_ins)
    found = [
        Absence(
            weight=weight,
            cost=None if np.isnan(cost) else cost,
            cost_with_stand_in=None if np.isnan(with_one) or not options else with_one,
            stand_ins=[
                StandIn(feature=names[column], correlation=r, slope=slope, intercept=intercept)
                for column, r, slope, intercept in options
            ],
        )
        for weight, (cost, with_one), options in zip(weights, costs, stand_ins, strict=True)
    ]
    return found, np.array([row[0] for options in stand_ins for row in options], dtype=np.int64)


_StandIns = list[list[tuple[int, float, float, float]]]


def _stand_ins(own: Floats, x: Scaled, panel: Ints) -> _StandIns:
    """For each column of `own`: the best-correlated other features, with r, slope and intercept."""
    scaling, (means, squares) = x.scaling, moments_of_all(x)
    squares[(squares <= 1e-9) | np.isin(scaling.features, panel)] = np.inf
    centred = own - own.mean(axis=0)
    # Among thousands of features some correlate by chance, the more so with few samples.
    least = max(
        _LEAST_CORRELATION, np.tanh(np.sqrt(2 * np.log(10 * len(means)) / max(len(x) - 3, 1)))
    )
    lengths, close = np.linalg.norm(centred, axis=0)[:, None], []
    for columns, block in by_columns(x):
        r = centred.T @ block / (np.where(lengths, lengths, 1.0) * np.sqrt(squares[columns]))
        at, others = np.nonzero(r >= least)
        close.append(_closest(at, others + columns.start, r[at, others]))
    at, best, r = _closest(*map(np.concatenate, zip(*close, strict=True)))
    slopes = r * lengths[at, 0] / np.sqrt(squares[best]) / scaling.spread[best]
    levels = scaling.centre[best] + scaling.spread[best] * means[best]
    rows = at, scaling.features[best], r.round(3), slopes, own.mean(axis=0)[at] - slopes * levels
    found: _StandIns = [[] for _ in panel]
    for member, *stand_in in zip(*(row.tolist() for row in rows), strict=True):
        found[member].append(tuple(stand_in))
    return found


def _closest(members: Ints, others: Ints, r: Floats) -> tuple[Ints, Ints, Floats]:
    """Of pairs of features, those of the largest few r for each member, in that order."""
    order = np.lexsort((-r, members))
    places = np.arange(len(order)) - np.searchsorted(members[order], members[order])
    kept = order[places < _MOST_STAND_INS]
    return members[kept], others[kept], r[kept]


def _weights(model: FittedPanel, x: Floats) -> Floats:
    """How far the scores move when each feature is held at its mean, as a share of all."""
    x = x[:: -(-len(x) // 50)]
    copies = np.repeat(x[None], x.shape[1] + 1, axis=0)
    for column, copy in enumerate(copies[1:]):
        copy[:, column] = x[:, column].mean()
    scores = np.nan_to_num(model.fitted.predict(copies.reshape(-1, x.shape[1])).scores, neginf=0.0)
    scores = scores.reshape(len(copies), -1)
    moves = np.abs(scores[1:] - scores[0]).mean(axis=1)
    return np.asarray(moves / (moves.sum() or 1.0))


def _some_of_each_stratum(fold: Fold) -> Ints:
    if len(fold.train) <= _MOST_ROWS:
        return fold.train
    design = fold.everyone.design
    rows = fold.stream.generator().permutation(fold.train)
    quota, labels = max(_MOST_ROWS // design.n_classes, _FOLDS), design.labels[rows]
    return np.sort(np.concatenate([rows[labels == own][:quota] for own in np.unique(labels)]))


def _costs(fold: Fold, pipeline: Pipeline, model: FittedPanel, stand_ins: _StandIns) -> Floats:
    """Features × with its mean, and with its best stand-in: the fall in the main measure when a
    model of this very panel is cross-validated. The panel was chosen on these samples, so only
    the fall means anything, and it errs high."""
    rows = _some_of_each_stratum(fold)
    samples, values, scaling = fold.everyone.take(rows), fold.profiles.values, model.scaling
    outcome, size = samples.outcome, len(scaling.features)
    if samples.design.n_groups < _FOLDS or size > _MOST_COSTED:
        return np.full((size, 2), np.nan)
    x = scaling.apply(values, rows)
    copies = np.repeat(x[None], 2 * size + 1, axis=0)
    for at, options in enumerate(stand_ins):
        copies[2 * at + 1 : 2 * at + 3, :, at] = x[:, at].mean()
        for column, _, slope, intercept in options[:1]:
            guess = intercept + slope * np.maximum(values[rows, column], scaling.floor)
            guess = (guess - scaling.centre[at]) / scaling.spread[at]
            copies[2 * at + 2, :, at] = np.where(np.isnan(guess), x[:, at].mean(), guess)
    # A model that selects, or that has no fit of its own, is stood in for by the outcome's usual.
    usual = pipeline.model.selects or pipeline.model.needs_own_fit
    refitted = StepOptions(classifier=outcome.model) if usual else pipeline.options
    tests = kfold(samples.design, _FOLDS, fold.stream, range(1))[0] == np.arange(_FOLDS)[:, None]
    parts = []
    for test in tests:
        seen, present = samples.take(np.flatnonzero(~test)).compact()
        fitted = Fitted.of(
            refitted, Training(x[~test], seen, fold.stream), present, outcome.outputs
        )
        scores = fitted.predict(copies[:, test].reshape(-1, size)).scores
        parts.append(scores.reshape(len(copies), -1, outcome.outputs))
    held = HeldOut.of(tests)
    found = np.array([outcome.quick_measure(held, own) for own in np.concatenate(parts, axis=1)])
    return np.asarray(found[0] - found[1:].reshape(size, 2))
