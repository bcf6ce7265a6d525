"""Fit pipelines on training samples and call the held-out ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from panelforge.methods import selection, whole_matrix
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers import registry
from panelforge.methods.classifiers.base import Calls
from panelforge.methods.classifiers.discriminant import diagonal_calls, whole_diagonal_calls
from panelforge.methods.classifiers.fitting import Fitted, call_from_products, fit_classifier
from panelforge.methods.preprocess.scaling import (
    Profiles,
    Recipe,
    Scaling,
    learn_scaling,
    learn_scalings,
    scale_panels,
)
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream
from panelforge.tasks.validate.spec import PipelineSpec

_PRODUCT_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A resolved pipeline, bound to a study's columns."""

    spec: PipelineSpec
    sizes: tuple[int, ...]
    fixed: Ints | None = None

    @classmethod
    def of(cls, spec: PipelineSpec, features: Sequence[str], kept: int) -> "Pipeline":
        if not spec.features:
            return cls(spec, spec.sizes or (kept,))
        column_of = {name: column for column, name in enumerate(features)}
        fixed = np.array([column_of[name] for name in spec.features])
        return cls(spec, (len(fixed),), fixed)

    @property
    def name(self) -> str:
        return str(self.spec.name)

    @property
    def standardize(self) -> bool:
        return registry.entry(self.spec.classifier).standardize

    @property
    def selects(self) -> bool:
        return self.spec.selector != "all" or self.spec.classifier == "nsc"

    def stacks(self, recipe: Recipe) -> bool:
        """Its panels can be found for many splits at once, without scaling the whole matrix."""
        univariate = self.spec.selector in selection.UNIVARIATE and not self.spec.per_classifier
        # Other filters than top_variance may leave fewer features than a panel has.
        even = not replace(recipe, top_variance=None).filters
        return self.fixed is not None or (univariate and even)

    def sweeps(self, recipe: Recipe, samples: int) -> bool:
        """It takes every feature, and `whole_matrix` has all that its classifier needs."""
        spec = self.spec
        by_products = spec.classifier in ("svm_ova", "svm_ap") or (
            spec.classifier == "knn" and spec.distance == "euclidean"
        )
        by_products &= samples <= whole_matrix.MOST_SAMPLES
        everything = spec.selector == "all" and not recipe.filters
        return everything and (by_products or spec.classifier == "dlda")


@dataclass(eq=False)
class Fold:
    """One training set. Its pipelines share the scaling and the rankings."""

    profiles: Profiles
    whole: Design
    train: Ints
    scaling: Scaling
    stream: Stream
    _scaled: dict[bool, tuple[Scaling, Floats]] = field(default_factory=dict)
    _rankings: dict[tuple[object, ...], Ints] = field(default_factory=dict)

    @cached_property
    def design(self) -> Design:
        return self.whole.take(self.train)

    def scaled(self, standardize: bool = True) -> tuple[Scaling, Floats]:
        if standardize not in self._scaled:
            scaling = self.scaling if standardize else self.scaling.unstandardized()
            self._scaled[standardize] = scaling, scaling.apply(self.profiles.values, self.train)
        return self._scaled[standardize]

    def fit(self, pipeline: Pipeline, size: int) -> tuple[Scaling, Fitted]:
        """The scaling of the pipeline's panel, and the classifier fitted on it."""
        panels = None
        if pipeline.fixed is not None:
            scaling, x = self._signature(pipeline.fixed, pipeline.standardize)
        else:
            scaling, x = self.scaled(pipeline.standardize)
            if pipeline.spec.selector != "all":
                chosen = self._select(pipeline, size)
                if pipeline.spec.per_classifier:
                    chosen, panels = np.unique(chosen, return_inverse=True)
                scaling, x = scaling.take(chosen), x.take(chosen, axis=1)
        used, fitted = fit_classifier(pipeline.spec, x, self.design, self.stream, panels).pruned()
        return scaling if used is None else scaling.take(used), fitted

    def _signature(self, columns: Ints, standardize: bool) -> tuple[Scaling, Floats]:
        """A published signature is taken whole, whatever the filters would say."""
        values = self.profiles.values.take(columns, axis=1)
        own = replace(self.profiles, values=values, recipe=self.profiles.recipe.unfiltered())
        scaling = learn_scaling(own, self.train, standardize=standardize)
        return replace(scaling, features=columns), scaling.apply(values, self.train)

    def _select(self, pipeline: Pipeline, size: int) -> Ints:
        spec, most = pipeline.spec, pipeline.sizes[-1]
        if spec.selector == "ga":
            from panelforge.methods.genetic.select import select_panel

            x = self.scaled(pipeline.standardize)[1]
            return select_panel(
                x, self.design, min(size, x.shape[1]), spec, self.stream.child(size)
            )
        selector, x = str(spec.selector), self.scaled()[1]
        key = (selector, spec.per_classifier, spec.scheme, spec.c, most)
        if key not in self._rankings:
            rank = selection.rank_per_machine if spec.per_classifier else selection.rank_features
            ranking = rank(selector, x, self.design, most, c=spec.c, multiclass=spec.scheme)
            self._rankings[key] = ranking
        return self._rankings[key][..., :size]


@dataclass(frozen=True, eq=False)
class Outcome:
    """One pipeline at one size, over a block of splits."""

    calls: Calls
    """For the held-out samples, split after split."""
    selected: Ints
    """The columns of all its panels, end to end."""


@dataclass(frozen=True, eq=False)
class Block:
    """Some splits, worked on together."""

    profiles: Profiles
    design: Design
    trains: Bools
    streams: Sequence[Stream]
    tick: Callable[[], None]
    """Called between fits, so that a long block can be stopped."""

    def run(self, pipelines: Sequence[Pipeline]) -> tuple[list[Outcome], Ints]:
        """An outcome for each pipeline and size in turn, and each split's constant features."""
        recipe = self.profiles.recipe
        stacked = [pipeline for pipeline in pipelines if pipeline.stacks(recipe)]
        swept = [pipeline for pipeline in pipelines if pipeline.sweeps(recipe, len(self.design))]
        constant = np.zeros(len(self.trains), dtype=np.int64)
        outcomes = self._fold_by_fold([p for p in pipelines if p not in stacked + swept], constant)
        for pipeline, calls in self._sweep(swept, constant).items():
            outcomes[pipeline] = [Outcome(calls, np.empty(0, dtype=np.int64))]
        rankings: dict[str, Ints] = {}
        for pipeline in sorted(stacked, key=lambda pipeline: -pipeline.sizes[-1]):
            selector, size = str(pipeline.spec.selector), pipeline.sizes[-1]
            if pipeline.fixed is not None:
                panels = np.tile(pipeline.fixed, (len(self.trains), 1))
            else:
                if selector not in rankings:
                    rankings[selector], constant = self._rank(selector, size)
                panels = rankings[selector][:, :size]
            outcomes[pipeline] = list(self._from_panels(pipeline, panels))
        return [outcome for pipeline in pipelines for outcome in outcomes[pipeline]], constant

    def _rank(self, selector: str, size: int) -> tuple[Ints, Ints]:
        profiles, trains = self.profiles, self.trains
        median = profiles.recipe.impute == "median"
        split = (profiles.values, self.design, trains, profiles.floors(trains))
        return selection.rank_splits(selector, *split, size, median, self._barred)

    @cached_property
    def _barred(self) -> Bools | None:
        if not self.profiles.recipe.filters:
            return None
        barred = np.ones((len(self.trains), self.profiles.values.shape[1]), dtype=bool)
        for row, scaling in zip(barred, learn_scalings(self.profiles, self.trains), strict=True):
            row[scaling.features] = False
        return barred

    @cached_property
    def _designs(self) -> list[Design]:
        return [self.design.take(np.flatnonzero(train)) for train in self.trains]

    def _from_panels(self, pipeline: Pipeline, panels: Ints) -> Iterator[Outcome]:
        stack = scale_panels(self.profiles, self.trains, panels, standardize=pipeline.standardize)
        for size in pipeline.sizes:
            self.tick()
            if pipeline.spec.classifier == "dlda":
                calls = diagonal_calls(stack[:, :, :size], self.design, self.trains)
                yield Outcome(calls, panels[:, :size].ravel())
                continue
            parts, selected = [], []
            splits = zip(stack, panels, self.trains, self._designs, self.streams, strict=True)
            for x, panel, train, design, stream in splits:
                self.tick()
                used, fitted = fit_classifier(
                    pipeline.spec, x[train, :size], design, stream
                ).pruned()
                chosen = slice(size) if used is None else used
                parts.append(fitted.predict(x[~train][:, chosen]))
                selected.append(panel[chosen])
            yield Outcome(Calls.join(parts), np.concatenate(selected))

    def _sweep(self, pipelines: Sequence[Pipeline], constant: Ints) -> dict[Pipeline, Calls]:
        samples, features = self.profiles.values.shape
        parts: dict[Pipeline, list[Calls]] = {pipeline: [] for pipeline in pipelines}
        by_products = [pipeline for pipeline in pipelines if pipeline.spec.classifier != "dlda"]
        machines = any(pipeline.spec.classifier != "knn" for pipeline in by_products)
        step = max(_PRODUCT_CELLS // samples**2, 1) if by_products else len(self.trains)
        for start in range(0, len(self.trains), step):
            self.tick()
            some = slice(start, start + step)
            trains = self.trains[some]
            if by_products:
                products, constant[some] = whole_matrix.inner_products(
                    self.profiles, trains, among_training=machines
                )
            for pipeline, found in parts.items():
                if pipeline in by_products:
                    for matrix, design in zip(products, self._designs[some], strict=True):
                        found.append(call_from_products(pipeline.spec, matrix, features, design))
                else:
                    calls, constant[some] = whole_diagonal_calls(self.profiles, self.design, trains)
                    found.append(calls)
        return {pipeline: Calls.join(found) for pipeline, found in parts.items()}

    def _fold_by_fold(
        self, pipelines: Sequence[Pipeline], constant: Ints
    ) -> dict[Pipeline, list[Outcome]]:
        if not pipelines:
            return {}
        fits = [(pipeline, size) for pipeline in pipelines for size in pipeline.sizes]
        calls: list[list[Calls]] = [[] for _ in fits]
        selected: list[list[Ints]] = [[np.empty(0, dtype=np.int64)] for _ in fits]
        splits = zip(
            self.trains, learn_scalings(self.profiles, self.trains), self.streams, strict=True
        )
        for split, (train, learnt, stream) in enumerate(splits):
            fold = Fold(self.profiles, self.design, np.flatnonzero(train), learnt, stream)
            for at, (pipeline, size) in enumerate(fits):
                self.tick()
                scaling, fitted = fold.fit(pipeline, size)
                held_out = scaling.apply(self.profiles.values, np.flatnonzero(~train))
                calls[at].append(fitted.predict(held_out))
                if pipeline.selects or self.profiles.recipe.filters:
                    selected[at].append(scaling.features)
                del fitted  # it may hold the whole scaled fold
            constant[split] = learnt.constant
        outcomes: dict[Pipeline, list[Outcome]] = {pipeline: [] for pipeline in pipelines}
        for (pipeline, _), parts, panels in zip(fits, calls, selected, strict=True):
            outcomes[pipeline].append(Outcome(Calls.join(parts), np.concatenate(panels)))
        return outcomes
