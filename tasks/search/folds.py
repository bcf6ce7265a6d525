"""An outer fold: the searched panel and its cheaper rivals, all called on the held-out samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Ints
from panelforge.methods.classifiers.base import NEW_CLUSTER, Calls
from panelforge.methods.genetic.search import Outcome, best_by_size
from panelforge.methods.selection import rank_features
from panelforge.methods.tally import Tally
from panelforge.tasks.search.problems import Problem

RANDOM_PANELS = 10


def judge_fold(problem: Problem, outcomes: Sequence[Outcome]) -> tuple[Arrays, pd.DataFrame]:
    """Counts that add up over folds, named `PIPELINE/FIELD`, and the fold's prediction rows."""
    search, study = problem.search, problem.context.study
    final = search.final_panel(outcomes, problem.spec.final)
    calls = problem.held_out_calls(final)
    rivals = {
        name: [problem.held_out_calls(panel) for panel in panels]
        for name, panels in _rivals(problem, outcomes, len(final)).items()
    }
    arrays = {
        "evaluations": np.array(sum(outcome.evaluations for outcome in outcomes)),
        "chosen": np.bincount(problem.scaling.features[final], minlength=len(study.features)),
    }
    for name, parts in {"search": [calls], **rivals}.items():
        tested = np.zeros((len(parts), len(problem.design)), dtype=bool)
        tested[:, problem.test] = True
        tally = Tally.of(problem.design, tested, Calls.join(parts))
        arrays |= {f"{name}/{field}": counts for field, counts in tally.arrays().items()}
    names = np.array([*study.classes, NEW_CLUSTER])
    rows = {
        "split": problem.split,
        "sample": [study.samples[row] for row in problem.test],
        "label": names[problem.design.labels[problem.test]],
        "predicted": names[calls.predicted],
        "confidence": calls.confidence,
    }
    return arrays, pd.DataFrame(rows)


def _rivals(problem: Problem, outcomes: Sequence[Outcome], size: int) -> dict[str, list[Ints]]:
    search, random = problem.search, problem.stream.child("random panels").generator()
    univariate = "t" if search.design.n_classes == 2 else "s2n"
    rivals = {
        "rfe": [search.rfe_ranking[:size]],
        "filter": [rank_features(univariate, search.x, search.design, size)],
        "all": [np.arange(search.features)],
        "random": [
            random.choice(search.features, size, replace=False) for _ in range(RANDOM_PANELS)
        ],
    }
    elites, _ = best_by_size(
        np.array([outcome.elites for outcome in outcomes]),
        np.array([outcome.losses for outcome in outcomes]),
    )
    asked = search.strategy.rules
    if asked.smallest < asked.largest:
        for wanted in range(asked.smallest, asked.largest + 1):
            # A fold's filters may leave fewer features than were asked for.
            elite = elites[min(wanted, search.rules.largest) - search.rules.smallest]
            rivals[f"size {wanted}"] = [search.unpadded(elite)]
    return rivals


def tallies_of(arrays: Arrays) -> dict[str, Tally]:
    fields: dict[str, dict[str, Ints]] = {}
    for key, counts in arrays.items():
        name, _, field = key.partition("/")
        if field:
            fields.setdefault(name, {})[field] = counts
    return {name: Tally(**counts) for name, counts in fields.items()}
