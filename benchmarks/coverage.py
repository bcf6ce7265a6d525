"""How often the 95% intervals cover, by simulation: `python -m benchmarks.coverage [STUDIES]`.

Each scenario draws many studies. The truth is what the same pipelines score on a large new cohort
after training on as many samples as a split has, averaged over training sets.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from panelforge.methods.comparison import compare, pick_winner
from panelforge.methods.measures import Estimate
from panelforge.methods.preprocess.scaling import Recipe, transform_samples
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream
from panelforge.methods.tally import Tally
from panelforge.tasks.validate.pipelines import Block, Pipeline
from panelforge.tasks.validate.schemes import Splits
from panelforge.tasks.validate.spec import PipelineSpec, ValidateSpec

MEASURES = ("accuracy", "balanced_accuracy", "sensitivity", "ppv", "auc", "brier")
PIPELINES = [
    Pipeline(PipelineSpec(selector=selector), sizes)
    for selector, sizes in (("t", (1, 3, 10, 30)), ("s2n", (2, 100)))
]
SHOWN, RIVAL = 2, 5
KFOLD = {"scheme": "kfold", "folds": 5, "repeats": 20}


@dataclass(frozen=True)
class Scenario:
    name: str
    validate: dict
    effect: float
    patients: int = 60
    copies: int = 1
    features: int = 300
    period: int = 2
    """One patient in so many is a case."""

    def draw(self, patients, rng):
        groups = np.repeat(np.arange(patients), self.copies)
        cases = np.arange(patients) % self.period == 0
        values = rng.normal(size=(patients, self.features))
        values[cases, :10] += self.effect
        values = values[groups]
        if self.copies > 1:
            values += 0.3 * rng.normal(size=values.shape)
        return transform_samples(values, Recipe()), Design.of(cases[groups], groups)

    def splits(self, design, seed):
        held_out = design.groups >= 40 if self.validate["scheme"] == "holdout" else None
        return Splits(ValidateSpec(**self.validate), design, Stream(seed), held_out)


def estimates(profiles, design, trains, scheme):
    block = Block(profiles, design, trains, [Stream(0)] * len(trains), lambda: None)
    outcomes, _ = block.run(PIPELINES)
    return [Estimate(design, Tally.of(design, ~trains, item.calls), scheme) for item in outcomes]


def truth(scenario, rng, cohorts=12):
    """Each panel's expected measures at the scenario's training size."""
    size = scenario.splits(scenario.draw(scenario.patients, rng)[1], 0).train_sizes[0]
    spec, found = ValidateSpec(scheme="mccv", train_sizes=(size,), repeats=20), []
    for cohort in range(cohorts):
        profiles, design = scenario.draw(600, rng)
        [(_, _, trains)] = Splits(spec, design, Stream(cohort)).blocks()
        found.append(values_of(estimates(profiles, design, trains, "mccv")))
    return np.mean(found, axis=0)


def values_of(panels):
    found = [panel.measures(1) for panel in panels]
    return np.array([[measures[name].value for name in MEASURES] for measures in found])


def with_own_truth(scenario, rng):
    """A test set judges the one fitted model, so the truth is that model's."""
    profiles, design = scenario.draw(1000, rng)
    expected = values_of(estimates(profiles, design, (design.groups < 40)[None], "holdout"))
    rows = np.arange(scenario.patients)
    return transform_samples(profiles.values[rows], Recipe()), design.take(rows), expected


def simulate(scenario, studies, cohorts=12):
    """The share of studies in which each interval covers, and the winner's mean error."""
    rng = np.random.default_rng(1)
    expected, rows = truth(scenario, rng, cohorts), []
    for seed in range(studies):
        if scenario.validate["scheme"] == "holdout":
            profiles, design, expected = with_own_truth(scenario, rng)
        else:
            profiles, design = scenario.draw(scenario.patients, rng)
        [(_, _, trains)] = scenario.splits(design, seed).blocks()
        panels = estimates(profiles, design, trains, scenario.validate["scheme"])
        measures, (winner, corrected) = panels[SHOWN].measures(1), pick_winner(panels, Stream(seed))
        checks = {
            name: (measures[name], value)
            for name, value in zip(MEASURES, expected[SHOWN], strict=True)
            if name in measures
        }
        gap = expected[SHOWN, 0] - expected[RIVAL, 0]
        checks["difference"] = compare(panels[SHOWN], panels[RIVAL]), gap
        checks["winner"] = corrected, expected[winner, 0]
        rows.append(
            {name: ours.low <= value <= ours.high for name, (ours, value) in checks.items()}
            | {
                "truth": expected[SHOWN, 0],
                "bias_uncorrected": panels[winner].accuracy.value - expected[winner, 0],
                "bias_corrected": corrected.value - expected[winner, 0],
            }
        )
    return dict(pd.DataFrame(rows).astype(float).mean())


SCHEMES = {
    "20 × 5-fold": KFOLD,
    "1 × 10-fold": {"scheme": "kfold", "folds": 10, "repeats": 1},
    "5 × 20-fold": {"scheme": "kfold", "folds": 20, "repeats": 5},
    "Monte Carlo, 20 of 60": {"scheme": "mccv", "train_sizes": (20,), "repeats": 100},
    "Monte Carlo, 54 of 60": {"scheme": "mccv", "train_sizes": (54,), "repeats": 100},
    "leave-one-out": {"scheme": "loo"},
    "holdout": {"scheme": "holdout"},
}
SCENARIOS = [
    *(
        Scenario(f"{name}, {strength}", validate, effect)
        for name, validate in SCHEMES.items()
        for strength, effect in (("noise", 0.0), ("weak", 0.65), ("strong", 1.0))
    ),
    Scenario("20 × 5-fold, 24 samples", KFOLD, 1.0, patients=24),
    Scenario("20 × 5-fold, 200 samples", KFOLD, 0.35, patients=200),
    Scenario("20 × 5-fold, 1 case in 4", KFOLD, 0.7, period=4),
    Scenario("20 × 5-fold, 3 samples a patient", KFOLD, 0.8, patients=40, copies=3),
    Scenario(
        "5 Monte Carlo splits, 20 of 600",
        {"scheme": "mccv", "train_sizes": (20,), "repeats": 5},
        1.0,
        patients=600,
    ),
]

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    chosen = [item for item in SCENARIOS if all(word in item.name for word in sys.argv[2:])]
    table = {scenario.name: simulate(scenario, count) for scenario in chosen}
    print(pd.DataFrame(table).T.round(3).to_string())
