"""The runs on all samples: what they found, and the scores that flatter it."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from panelforge.methods.arrays import Ints
from panelforge.methods.pipelines.fold import Fold
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.preprocess.profiles import transform_samples
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.selectors.genetic import Genetic
from panelforge.methods.selectors.given import Everything
from panelforge.tasks.evaluation.assess import cross_validated

_TRACED_RUNS = 10
_FOLDS, _MOST_SCORED = 10, 2000


class WholeSearch:
    """Panels here are columns of the fold's scaled matrix."""

    def __init__(self, fold: Fold, pipeline: Pipeline) -> None:
        selector = pipeline.selector
        assert isinstance(selector, Genetic)
        self.fold, self.pipeline, self.training = fold, pipeline, fold.training(pipeline)
        self.search = selector.search(self.training, pipeline.sizes)
        self.runs = selector.runs(self.search, self.training, pipeline.sizes)
        self.panels = [self.search.unpadded(run.best) for run in self.runs]
        self.fittest = self.search.final_panel(self.runs, selector.plan(pipeline.sizes).final)
        self.evaluations = sum(run.evaluations for run in self.runs)
        self.columns = fold.scaled(
            pipeline, standardize=pipeline.model.standardize
        ).scaling.features
        """The study's column for each."""

    def score(self, panel: Ints) -> float:
        """On the samples that chose the panel: by the model's leave-one-out scorer if it has one,
        or else by ten folds."""
        pipeline, training = self.pipeline, self.training
        rows = slice(None, None, -(-len(training.samples) // _MOST_SCORED))
        x = training.matrix[rows, panel]
        samples = training.samples.take(np.arange(len(training.samples))[rows])
        training.progress("scoring a panel")
        if scorer := pipeline.model.scorer(pipeline.options, x, samples.design):
            return float((scorer.calls(np.arange(len(panel))) == samples.design.labels).mean())
        options = pipeline.options.replace(sizes=None)
        fixed = replace(
            pipeline, options=options, selector=Everything(options), sizes=(len(panel),), among=None
        )
        profiles = transform_samples(x, Recipe())
        estimate = cross_validated(
            profiles, samples, fixed, _FOLDS, 1, training.stream, training.progress
        )
        found = estimate.statistics.get(samples.outcome.split_measure)
        return found.value if found else samples.outcome.chance

    @cached_property
    def scores(self) -> list[float]:
        return [self.score(panel) for panel in self.panels]

    def panels_table(self) -> tuple[pd.DataFrame, Ints]:
        """Without the features' names, and their columns in the study."""
        sizes = [len(panel) for panel in self.panels]
        runs, scores = np.arange(1, len(sizes) + 1).repeat(sizes), np.repeat(self.scores, sizes)
        table = pd.DataFrame({"run": runs, "feature": "", "search_score": scores})
        return table, self.columns[np.concatenate(self.panels)]

    def convergence_table(self) -> pd.DataFrame:
        generations, marks = np.unique(self.search.strategy.schedule.marks(), return_index=True)
        traces = np.array([run.traces[:, marks] for run in self.runs[:_TRACED_RUNS]])
        run, island, mark = np.indices(traces.shape).reshape(3, -1)
        columns = {"run": run + 1, "island": island + 1, "generation": generations[mark]}
        return pd.DataFrame(columns | {"loss": traces.ravel()})

    @property
    def compares_runs(self) -> bool:
        """Seeded runs share their starting panels, so their agreement says nothing."""
        return len(self.runs) > 1 and not self.search.strategy.seeded

    def frequency_table(self) -> pd.DataFrame:
        """How many features were chosen by 0, 1, … runs."""
        counts = np.bincount(np.concatenate(self.panels), minlength=self.search.features)
        times = np.bincount(counts, minlength=len(self.panels) + 1)
        return pd.DataFrame({"runs": np.arange(len(times)), "count": times})

    def overlap_table(self) -> pd.DataFrame:
        """How many pairs of runs share 0, 1, … features."""
        padded = np.array([run.best for run in self.runs])
        counts = np.zeros(padded.shape[1] + 1, dtype=np.int64)
        for run, panel in enumerate(self.panels):
            counts += np.bincount(np.isin(padded[:run], panel).sum(axis=1), minlength=len(counts))
        return pd.DataFrame({"shared": np.arange(len(counts)), "count": counts})
