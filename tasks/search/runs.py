"""What the runs on all samples found, and how far they agree beyond chance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import bdtrc

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.genetic.search import Outcome
from panelforge.tasks.search.problems import Problem

_TRACED_RUNS = 10


def panels_table(problem: Problem, panels: Sequence[Ints], scores: Floats) -> pd.DataFrame:
    sizes, names = [len(panel) for panel in panels], problem.context.study.features
    return pd.DataFrame(
        {
            "run": np.repeat(np.arange(1, len(panels) + 1), sizes),
            "feature": [
                names[column] for column in problem.scaling.features[np.concatenate(panels)]
            ],
            "search_score": np.repeat(scores, sizes),
        }
    )


def convergence_table(problem: Problem, outcomes: Sequence[Outcome]) -> pd.DataFrame:
    generations, marks = np.unique(problem.search.strategy.schedule.marks(), return_index=True)
    traces = np.array([outcome.traces[:, marks] for outcome in outcomes[:_TRACED_RUNS]])
    run, island, mark = np.indices(traces.shape).reshape(3, -1)
    columns = {"run": run + 1, "island": island + 1, "generation": generations[mark]}
    return pd.DataFrame(columns | {"loss": traces.ravel()})


def at_least_by_chance(counts: Ints, runs: int, share: float) -> Floats:
    """That a feature is in so many of the runs' panels, had each drawn `share` of the features."""
    return np.asarray(np.maximum(bdtrc(counts - 1, runs, share), np.finfo(float).tiny))


def frequency_table(panels: Sequence[Ints], features: int) -> pd.DataFrame:
    """How many features were chosen by 0, 1, … runs."""
    counts, times = (
        np.bincount(np.concatenate(panels), minlength=features),
        np.arange(len(panels) + 2),
    )
    tails = at_least_by_chance(times, len(panels), counts.mean() / len(panels))
    return pd.DataFrame(
        {
            "runs": times[:-1],
            "count": np.bincount(counts, minlength=len(panels) + 1),
            "expected": -np.diff(tails) * features,
        }
    )


def overlap_table(panels: Sequence[Ints], features: int) -> pd.DataFrame:
    """How many pairs of runs share 0, 1, … features."""
    sizes = np.array([len(panel) for panel in panels])
    padded = np.full((len(panels), sizes.max()), features)
    observed = np.zeros(sizes.max() + 1, dtype=np.int64)
    for run, panel in enumerate(panels):
        held = np.zeros(features + 1, dtype=bool)
        held[panel] = True
        observed += np.bincount(held[padded[:run]].sum(axis=1), minlength=len(observed))
        padded[run, : len(panel)] = panel
    expected = np.zeros(len(observed))
    distinct, runs = np.unique(sizes, return_counts=True)
    for first, second in zip(*np.tril_indices(len(distinct)), strict=True):
        pairs = (
            runs[first] * (runs[first] - 1) / 2 if first == second else runs[first] * runs[second]
        )
        chances = stats.hypergeom.pmf(
            np.arange(distinct[second] + 1), features, distinct[first], distinct[second]
        )
        expected[: len(chances)] += pairs * chances
    return pd.DataFrame(
        {"shared": np.arange(len(observed)), "count": observed, "expected": expected}
    )
