"""From a round's fits to its evidence: calibrate each split, then measure it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from panelforge.core.shards import Progress
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.outcomes.base import Columns, Outcome, Samples
from panelforge.methods.outcomes.calibration import CallRule, OutOfFold
from panelforge.methods.outcomes.estimate import Estimate, HeldOut
from panelforge.methods.outcomes.predictions import Calls, Predictions
from panelforge.methods.pipelines.evaluate import TrainingSets, Trial, evaluate
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.preprocess.profiles import Profiles
from panelforge.methods.streams import Stream
from panelforge.tasks.evaluation.evidence import Evidence, Scores, Selections, Totals
from panelforge.tasks.evaluation.splits import Round, Splits

_CALIBRATING_REPEATS, _CALIBRATING_ROWS = 5, 5000


@dataclass(frozen=True, eq=False)
class Assessed:
    evidence: Evidence
    held: HeldOut
    numbers: Ints
    predictions: Sequence[Predictions]
    """For each candidate."""
    by_split: Floats
    """Candidates × splits: the outcome's `split_measure`."""
    absent: Ints
    constant: Ints

    def columns(self, candidate: int, outcome: Outcome) -> Columns:
        rows = self.held.rows
        place = {"split": self.numbers[self.held.splits], "sample": rows}
        return place | outcome.truth_columns(rows) | outcome.columns(self.predictions[candidate])


def uninformed(outcome: Outcome, rows: int) -> Predictions:
    """Of no panel at all. Calibrated, it is the model of the covariates alone."""
    zeros = np.zeros((rows, outcome.outputs))
    return Calls.from_log_odds(zeros) if outcome.predictions is Calls else Predictions(zeros)


def uncalibrated(own: Predictions) -> Predictions:
    return replace(own, probabilities=None) if isinstance(own, Calls) else own


def assess(
    splits: Splits, round_: Round, trials: Sequence[Trial], constant: Ints, rule: CallRule
) -> Assessed:
    samples, count = splits.samples, len(round_.numbers)
    outcome, held = samples.outcome, HeldOut.of(~round_.trains)
    outer = slice(len(held.rows))
    # Where each fit's prediction of each sample lies among a trial's rows.
    positions = (~round_.fits).cumsum().reshape(round_.fits.shape) - 1
    rows = np.flatnonzero((round_.sources >= 0).any(axis=0))
    sources = round_.sources[:, rows]
    inner, weights = (
        np.where(sources >= 0, positions[sources, rows], 0),
        (sources >= 0).astype(float),
    )

    def calibrated(own: Predictions) -> Predictions:
        if not len(rows):
            return uncalibrated(own.take(outer))
        known = OutOfFold(rows, own.scores[inner], weights, samples.covariates[rows])
        calibration, covariates = outcome.calibrate(known, rule), samples.covariates[held.rows]
        return outcome.restate(own.take(outer), held.splits, covariates, calibration, rule)

    own = [trial.predictions.take(outer) for trial in trials]
    clinic = None
    if samples.covariates.shape[1]:
        clinic = calibrated(uninformed(outcome, len(trials[0].predictions.scores)))
    final = [calibrated(trial.predictions) for trial in trials]
    numbers = np.array(round_.numbers)
    assessed = measure(samples, held, numbers, final, own, clinic)

    lengths = [int(trial.lengths[:count].sum()) for trial in trials]
    columns = np.concatenate([trial.columns[:n] for trial, n in zip(trials, lengths, strict=True)])
    absent = ~samples.design.present_in(round_.trains) & (outcome.outputs > 1)
    repeats = int(np.clip(_CALIBRATING_ROWS // len(samples), 1, _CALIBRATING_REPEATS))
    last = {"kfold": repeats * splits.folds, "loo": len(splits)}.get(splits.scheme, 0)
    early = numbers[held.splits] < last
    evidence = replace(
        assessed.evidence,
        totals=replace(
            assessed.evidence.totals,
            absent=absent.sum(axis=0),
            constant=constant[:count].sum(keepdims=True),
            evaluations=np.array([sum(trial.evaluations.sum() for trial in trials)]),
        ),
        selections=Selections.counted(np.arange(len(trials)).repeat(lengths), columns),
        scores=Scores(held.rows[early], np.stack([each.scores[early] for each in own], axis=1)),
    )
    return replace(
        assessed, evidence=evidence, absent=absent.sum(axis=1), constant=constant[:count]
    )


def cross_validated(
    profiles: Profiles,
    samples: Samples,
    pipeline: Pipeline,
    folds: int,
    repeats: int,
    stream: Stream,
    progress: Progress,
) -> Estimate:
    """Of a small pipeline at one size, at once and uncalibrated."""
    folds = min(folds, samples.design.n_groups)
    round_ = Splits("kfold", samples, stream, 1, folds, repeats).round(range(folds * repeats))
    [trial], _ = evaluate(
        TrainingSets(profiles, samples, round_.fits, round_.streams, progress), [pipeline]
    )
    sums, _ = samples.outcome.accumulate(
        HeldOut.of(~round_.trains), uncalibrated(trial.predictions)
    )
    return samples.outcome.estimate(samples.design, sums, "kfold")


def measure(
    samples: Samples,
    held: HeldOut,
    numbers: Ints,
    final: Sequence[Predictions],
    own: Sequence[Predictions],
    clinic: Predictions | None,
) -> Assessed:
    """`final` and `own` are each candidate's predictions after and before calibration."""
    outcome, none = samples.outcome, np.zeros(0, dtype=np.int64)
    sums, scores = zip(*(outcome.accumulate(held, each) for each in final), strict=True)
    by_split, zero = np.array(scores), np.zeros(1, dtype=np.int64)
    evidence = Evidence(
        sums,
        [outcome.accumulate(held, uncalibrated(each))[0] for each in own if clinic],
        [outcome.accumulate(held, clinic)[0]] if clinic else [],
        Totals((by_split[:, None] > by_split + 1e-12).sum(axis=2), none, zero, zero),
        Selections(none, none, none),
        Scores(none, np.zeros((0, len(final), outcome.outputs))),
    )
    return Assessed(evidence, held, numbers, final, by_split, 0 * numbers, 0 * numbers)
