"""How often the 95% intervals cover: `python -m benchmarks.coverage [STUDIES] [WORD ...]`.

Each scenario draws many studies and runs them through the engine. The truth is what the same
candidates score on a large new cohort after training on as many samples as a split has, averaged
over training sets.
"""

import sys
from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from panelforge.methods.outcomes.choice import difference
from panelforge.methods.pipelines.evaluate import TrainingSets, evaluate
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.evaluation.assess import assess
from panelforge.tasks.evaluation.verdict import Discovery
from panelforge.tasks.validate import resolving
from panelforge.tasks.validate.spec import ValidateSpec
from tests.studies import make_study

PIPELINES = {
    "classes": [{"selector": "t", "sizes": [1, 3, 10, 30]}, {"selector": "s2n", "sizes": [2, 100]}],
    "survival": [{"sizes": [1, 3, 10, 30]}],
    "value": [{"sizes": [1, 3, 10, 30]}],
}
MEASURES = {
    "classes": ("auc", "accuracy", "balanced_accuracy", "sensitivity", "ppv", "brier"),
    "survival": ("c_index", "uno_c", "horizon_auc", "brier"),
    "value": ("r2", "mean_error"),
}
SHOWN, RIVAL = 2, -1
KFOLD = {"scheme": "kfold", "folds": 5, "repeats": 10}


@dataclass(frozen=True)
class Scenario:
    name: str
    validate: dict
    effect: float
    outcome: str = "classes"
    patients: int = 60
    copies: int = 1
    features: int = 300
    period: int = 2
    """One patient in so many is a case."""
    batch: int = 0
    """Patients to a batch, each of which shifts every feature."""
    details: dict = field(default_factory=dict)

    def draw(self, patients, rng):
        groups = np.repeat(np.arange(patients), self.copies)
        signal = rng.normal(size=patients)
        if self.outcome == "classes":
            signal = 1.0 * (np.arange(patients) % self.period == 0)
        values = rng.normal(size=(patients, self.features))
        values[:, :10] += self.effect * signal[:, None]
        details = {"groups": [f"{group:05}" for group in groups]} if self.copies > 1 else {}
        if self.batch:
            batches = np.arange(patients) // self.batch
            values += 0.5 * rng.normal(size=(batches[-1] + 1, self.features))[batches]
            details["batches"] = [f"{batch:05}" for batch in batches]
        values = values[groups] + 0.3 * (self.copies > 1) * rng.normal(
            size=(len(groups), self.features)
        )
        if self.outcome == "classes":
            return make_study(values, signal[groups].astype(int), **details)
        if self.outcome == "value":
            return make_study(values, responses=(signal + 0.5 * rng.normal(size=patients)).tolist())
        times, limits = rng.exponential(np.exp(-signal)), rng.exponential(1.5, patients)
        return make_study(
            values, times=np.minimum(times, limits).tolist(), events=(times < limits).tolist()
        )

    def setup(self, study, seed, **table):
        spec = {"pipelines": PIPELINES[self.outcome], **(table or self.validate)}
        spec |= {"horizon": 0.6} if self.outcome == "survival" else {}
        context, stream = Context(seed, study, Recipe()), Stream(seed)
        return resolving.setup_of(
            resolving.resolve(ValidateSpec.parse(spec), context, stream), context, stream
        )


def evidence_of(setup, round_):
    [splits] = setup.stages
    sets = TrainingSets(setup.context.raw, splits.samples, round_.fits, round_.streams)
    return assess(splits, round_, *evaluate(sets, setup.pipelines), setup.rule).evidence


def discover(setup):
    [splits] = setup.stages
    evidence = reduce(add, (evidence_of(setup, splits.round(units)) for units in splits.rounds))
    return Discovery(setup, [evidence], evidence, None)


def truth(scenario, rng, cohorts):
    """Candidates × measures, at the scenario's training size."""
    size = scenario.setup(scenario.draw(scenario.patients, rng), 0).stages[0].train_size
    found, names = [], MEASURES[scenario.outcome]
    for cohort in range(cohorts):
        study = scenario.draw(size // scenario.copies + 300, rng)
        # Nested, so that each model is calibrated on as few samples as it would be in a study.
        setup = scenario.setup(study, cohort, train_sizes=[size], repeats=1, calibrate=True)
        round_ = first_samples(setup.stages[0], size)
        sums = evidence_of(setup, round_).sums
        estimates = (
            setup.samples.outcome.estimate(setup.samples.design, own, "holdout") for own in sums
        )
        found.append(
            [
                [own.statistics[name].value if name in own.statistics else np.nan for name in names]
                for own in estimates
            ]
        )
    return np.nanmean(found, axis=0)


def first_samples(splits, size):
    """A round that trains on whole batches, and tests on new ones."""

    class Fixed(type(splits)):
        def trains(self, units):
            return np.arange(len(self.samples))[None] < size

    return Fixed(**{name: getattr(splits, name) for name in splits.__dataclass_fields__}).round(
        range(1)
    )


def simulate(scenario, studies, cohorts=100, seed=3):
    """The share of studies in which each interval covers, and the choice's mean error."""
    rng, names = np.random.default_rng(seed), MEASURES[scenario.outcome]
    expected, rows = truth(scenario, rng, cohorts), []
    for number in range(studies):
        found = discover(scenario.setup(scenario.draw(scenario.patients, rng), number))
        estimates, choice = found.stages[0].estimates, found.choice
        measures, headline = estimates[SHOWN].measures, choice.statistics[names[0]].measure
        checks = {
            name: (measures[name], value)
            for name, value in zip(names, expected[SHOWN], strict=True)
            if name in measures
        }
        pair = (estimates[at].statistics[names[0]] for at in (SHOWN, RIVAL))
        checks["difference"] = (
            difference(estimates[SHOWN], *pair),
            expected[SHOWN, 0] - expected[RIVAL, 0],
        )
        checks["headline"] = headline, expected[choice.chosen, 0]
        rows.append(
            {name: ours.low <= value <= ours.high for name, (ours, value) in checks.items()}
            | {
                "truth": expected[SHOWN, 0],
                "width": headline.high - headline.low,
                "error": abs(headline.value - expected[choice.chosen, 0]),
                "bias_uncorrected": estimates[choice.chosen].statistics[names[0]].value
                - expected[choice.chosen, 0],
                "bias_corrected": headline.value - expected[choice.chosen, 0],
            }
        )
    return dict(pd.DataFrame(rows).astype(float).mean())


SCHEMES = {
    "10 × 5-fold": KFOLD,
    "1 × 10-fold": {"scheme": "kfold", "folds": 10, "repeats": 1},
    "Monte Carlo, 20 of 60": {"scheme": "mccv", "train_sizes": (20,), "repeats": 50},
    "Monte Carlo, 54 of 60": {"scheme": "mccv", "train_sizes": (54,), "repeats": 50},
    "leave-one-out": {"scheme": "loo"},
    "5 batches": {"scheme": "batch"},
}
FEW = KFOLD | {"repeats": 3}
SCENARIOS = [
    *(
        Scenario(f"{name}, {strength}", validate, effect, batch=12 * ("batch" in name))
        for name, validate in SCHEMES.items()
        for strength, effect in (("noise", 0.0), ("weak", 0.65), ("strong", 1.0))
    ),
    Scenario("10 × 5-fold, 24 samples", KFOLD, 1.0, patients=24),
    Scenario("3 × 5-fold, 200 samples", FEW, 0.35, patients=200),
    Scenario("3 × 5-fold, 1 case in 9 of 270", FEW, 0.6, patients=270, period=9),
    Scenario("10 × 5-fold, 3 samples a patient", KFOLD, 0.8, patients=40, copies=3),
    Scenario("3 batches of 40", {"scheme": "batch"}, 0.6, patients=120, batch=40),
    Scenario(
        "5 Monte Carlo splits, 20 of 600", {"train_sizes": (20,), "repeats": 5}, 1.0, patients=600
    ),
    *(
        Scenario(f"{outcome}, {strength}", FEW | {"calibrate": True}, effect, outcome, patients=100)
        for outcome in ("survival", "value")
        for strength, effect in (("noise", 0.0), ("weak", 0.35), ("strong", 0.8))
    ),
]

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    for scenario in SCENARIOS:
        if not sys.argv[2:] or any(word in scenario.name for word in sys.argv[2:]):
            found = simulate(scenario, count)
            print(
                scenario.name,
                *(f"{name} {value:.3f}" for name, value in found.items()),
                sep=" | ",
                flush=True,
            )
