"""Fit pipelines on one training set. A locked model is the fold that trains on every sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.fitting import Fitted
from panelforge.methods.matrix import Matrix, blocks
from panelforge.methods.outcomes.base import Samples
from panelforge.methods.outcomes.predictions import Predictions
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.preprocess.profiles import Profiles
from panelforge.methods.preprocess.scaling import Scaled, Scaling, learn_scaling
from panelforge.methods.selectors.base import Panel
from panelforge.methods.steps import Training
from panelforge.methods.streams import Stream


@dataclass(frozen=True, eq=False)
class FittedPanel:
    scaling: Scaling
    """Of just the columns that the model reads, in its order."""
    fitted: Fitted
    evaluations: int = 0

    def predict(self, values: Floats, rows: Ints) -> Predictions:
        parts = blocks(len(rows), len(self.scaling.features))
        found = [self.fitted.predict(self.scaling.apply(values, rows[part])) for part in parts]
        return type(found[0]).join(found)


@dataclass(eq=False)
class Fold:
    """Its pipelines share the preprocessing."""

    raw: Profiles
    everyone: Samples
    train: Ints
    stream: Stream
    progress: Callable[[str], None] = lambda text: None
    prepared: Sequence[Arrays] = ()
    constant: int = field(default=0, init=False)
    """How many features did not vary, once any pipeline has scaled them all."""
    _scalings: dict[int, Scaling] = field(default_factory=dict, init=False)

    @cached_property
    def profiles(self) -> Profiles:
        return self.raw.normalised(self.train)

    @cached_property
    def _seen(self) -> tuple[Samples, Ints]:
        return self.everyone.take(self.train).compact()

    def scaled(self, pipeline: Pipeline, *, standardize: bool) -> Scaled:
        """The training samples' values in the columns that the pipeline may choose from."""
        profiles, columns = self.profiles, pipeline.signature
        key = id(pipeline.among if columns is None else columns)
        if key not in self._scalings:
            if columns is None:
                scaling = learn_scaling(profiles, self.train, pipeline.among)
                self.constant = scaling.constant
            else:
                values, recipe = profiles.values.take(columns, axis=1), profiles.recipe.unfiltered()
                own = replace(profiles, values=values, recipe=recipe, eligible=None)
                scaling = replace(learn_scaling(own, self.train), features=columns)
            self._scalings[key] = scaling
        scaling = self._scalings[key] if standardize else self._scalings[key].unstandardized()
        return Scaled(profiles.values, self.train, scaling)

    def training(self, pipeline: Pipeline) -> Training:
        """What the selector sees."""
        selector = pipeline.selector
        follows = selector.wraps_model or not selector.takes_sizes
        x = self.scaled(pipeline, standardize=pipeline.model.standardize or not follows)
        training = Training(
            x,
            self._seen[0],
            self.stream,
            x.scaling.spread,
            prepared=self.prepared,
            progress=self.progress,
        )
        if selector.takes_covariates or not self.everyone.covariates.shape[1]:
            return training
        return replace(training, matrix=x.without(training.covariates))

    def panels(self, pipeline: Pipeline) -> list[Panel]:
        """One for each of the pipeline's sizes. A fold's filters may leave fewer features."""
        training = self.training(pipeline)
        samples, features = training.matrix.shape
        if not training.samples.outcome.can_learn(np.ones((1, samples), dtype=bool))[0]:
            return [Panel(np.arange(min(size, features))) for size in pipeline.sizes]
        sizes = [min(size, features) for size in pipeline.options.sizes or ()]
        return pipeline.selector.path(training, sizes)

    def fit(self, pipeline: Pipeline, panel: Panel) -> FittedPanel:
        scaled = self.scaled(pipeline, standardize=pipeline.model.standardize)
        scaling, x = scaled.scaling, cast(Matrix, scaled)
        if pipeline.selector.takes_sizes:
            scaling, x = scaling.take(panel.columns), scaled[:, panel.columns]
        samples, present = self._seen
        training = Training(
            x, samples, self.stream, panels=panel.by_classifier, fitted=panel.fitted
        )
        outputs = self.everyone.outcome.outputs
        used, fitted = Fitted.of(pipeline.options, training, present, outputs).pruned()
        return FittedPanel(
            scaling if used is None else scaling.take(used), fitted, panel.evaluations
        )
