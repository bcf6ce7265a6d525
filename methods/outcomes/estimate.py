"""Held-out predictions reduced to sums, and the measures that follow from those.

Repeating splits adds no patients, so an interval counts the groups that were tested. Under
resampling each of them also helps to predict the others, for which their number is divided by an
allowance. `benchmarks/coverage.py` shows the coverage.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from panelforge.core.measure import Measure
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.diagnostics import clopper_pearson
from panelforge.methods.resampling.design import Design

# The allowance grows with the share of the samples that train, and most under leave-one-out.
_LEAST_INFLATION, _MOST_INFLATION, _LEAVE_ONE_OUT_INFLATION = 1.2, 3.0, 4.0
# A variance estimated from per-sample means loses more to repeats than the true one does.
_PAIRED_INFLATION = 1.9
_GRID = 2.0**28
_SPLIT_LEVELS = np.linspace(-1, 1, 2001)


@dataclass(frozen=True, eq=False)
class Accumulator:
    """Sums whose size does not depend on the number of splits. They are multiples of one small
    power of two, so they add up to the same bits in any order."""

    tested: Floats
    """How often each sample was held out."""
    scores: Floats
    """Samples × outputs: sums of asinh(score), for splits too small to rank their samples."""
    splits: Floats
    """How many splits reached each level of the outcome's `split_measure`."""

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: own + vars(other)[name] for name, own in vars(self).items()})


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Which sample each row of predictions is, and in which split."""

    splits: Ints
    rows: Ints
    n_splits: int
    n_samples: int

    @classmethod
    def of(cls, tested: NDArray[np.bool_]) -> "HeldOut":
        """From splits × samples; the rows then run split after split."""
        return cls(*np.divmod(np.flatnonzero(tested), tested.shape[1]), *tested.shape)

    def by_sample(self, terms: NDArray[Any]) -> Floats:
        if terms.ndim == 2:
            return np.column_stack([self.by_sample(column) for column in terms.T])
        return np.asarray(np.bincount(self.rows, on_grid(terms), self.n_samples), dtype=np.float64)

    def ratio_by_split(self, tops: NDArray[Any], bottoms: NDArray[Any] | None = None) -> Floats:
        top, bottom = (np.bincount(self.splits, part, self.n_splits) for part in (tops, bottoms))
        return np.asarray(top / np.where(bottom > 0, bottom, np.nan))

    def common_sums(self, scores: Floats, by_split: Floats) -> tuple[Floats, Floats, Floats]:
        """The fields of `Accumulator`."""
        steps = np.rint((np.clip(by_split[~np.isnan(by_split)], -1, 1) + 1) * 1000).astype(int)
        return (
            np.bincount(self.rows, minlength=self.n_samples).astype(float),
            self.by_sample(np.arcsinh(np.clip(scores, -1e9, 1e9))),
            np.bincount(steps, minlength=len(_SPLIT_LEVELS)).astype(float),
        )

    def outranked(self, scores: Floats, *weights: Floats) -> list[tuple[Floats, Floats]]:
        """For each weighting: the weight that scores below each row in its split, ties counting
        half, and the split's whole weight."""
        order = np.lexsort((scores, self.splits))
        ranked, starts = scores[order], np.ones(len(order), dtype=bool)
        starts[1:] = (ranked[1:] != ranked[:-1]) | (self.splits[1:] != self.splits[:-1])
        ties = np.empty_like(order)
        ties[order] = starts.cumsum() - 1
        found = []
        for weight in map(on_grid, weights):
            tied, whole = np.bincount(ties, weight), np.bincount(self.splits, weight)
            below = (tied.cumsum() - tied / 2)[ties] - (whole.cumsum() - whole)[self.splits]
            found.append((below, np.asarray(whole[self.splits], dtype=np.float64)))
        return found


def on_grid(terms: NDArray[Any]) -> Floats:
    return np.asarray(np.rint(terms * _GRID) / _GRID if terms.dtype.kind == "f" else terms)


@dataclass(frozen=True, eq=False)
class Statistic:
    value: float
    influence: Floats
    """How fast the value moves with each group's weight. The squares add up to its variance."""
    around: Callable[[float], Measure]
    """Puts its interval around a value."""

    @property
    def measure(self) -> Measure:
        return self.around(self.value)


def proportion(value: float, influence: Floats, trials: float) -> Statistic:
    """With Clopper and Pearson's interval at an effective number of trials."""

    def around(share: float) -> Measure:
        share = float(np.clip(share, 0, 1))
        return Measure(share, *clopper_pearson(share * trials, trials))

    return Statistic(float(value), influence, around)


@dataclass(frozen=True, eq=False)
class Estimate(ABC):
    """What an accumulator says. The `scheme` "holdout" is an independent test set."""

    design: Design
    sums: Accumulator
    scheme: str

    @cached_property
    def statistics(self) -> dict[str, Statistic]:
        """Every measure that these predictions define."""
        return {name: found for name, found in self._statistics().items() if found is not None}

    @abstractmethod
    def _statistics(self) -> dict[str, Statistic | None]: ...

    @abstractmethod
    def _sampling_variance(self) -> float:
        """Of the outcome's `split_measure` over all tested groups, were they independent."""

    @property
    def measures(self) -> dict[str, Measure]:
        return self.completed({name: found.measure for name, found in self.statistics.items()})

    def completed(self, measures: dict[str, Measure]) -> dict[str, Measure]:
        """With any measures that follow from the others."""
        return measures

    @cached_property
    def _overlap(self) -> float:
        if self.scheme == "holdout":
            return 1.0
        if self.scheme == "loo":
            return _LEAVE_ONE_OUT_INFLATION
        tested = self.sums.tested
        training = 1 - tested.mean() / max(float(self.sums.splits.sum()), float(tested.max()))
        return float(_LEAST_INFLATION + (_MOST_INFLATION - _LEAST_INFLATION) * training**4)

    @cached_property
    def _luck(self) -> float:
        """With few splits, the luck of the training sets or batches may outweigh the rest."""
        splits, count = self.sums.splits, int(self.sums.splits.sum())
        if self.scheme not in ("mccv", "batch", "cohort") or count < 2:
            return 0.0
        spread = splits @ (_SPLIT_LEVELS - splits @ _SPLIT_LEVELS / count) ** 2 / (count - 1)
        widening = (stdtrit(max(count - 1, 2), 0.975) / 1.96) ** 2
        luck = float(widening * spread / count / max(self._sampling_variance(), 1e-12))
        if self.scheme == "mccv":
            return luck
        if self.scheme == "batch":  # at the very worst, each batch is one observation
            sizes = np.bincount(self.design.batches, self.sums.tested)
            luck = min(
                luck, self.independent(self.sums.tested) * (sizes @ sizes) / sizes.sum() ** 2
            )
        # Batches share no sample, so their spread already holds the samples' own.
        return float(max(luck - self._overlap, 0.0))

    @property
    def inflation(self) -> float:
        """The variance of a measure, over what as many independent predictions would give."""
        return self._overlap + self._luck

    @cached_property
    def noise_inflation(self) -> float:
        """The same for a variance that is estimated from the influences, short of luck that all
        methods share."""
        if self.scheme == "holdout":
            return 1.0
        repeats = self.sums.tested.sum() / np.count_nonzero(self.sums.tested)
        repeats = np.inf if self.scheme == "loo" else repeats  # it has no noise of splits to lose
        return float(self._overlap * (_PAIRED_INFLATION - (_PAIRED_INFLATION - 1.2) / repeats))

    def reach(self, influence: Floats) -> float:
        """Half the width of a 95% interval, from the influences."""
        groups = int(np.count_nonzero(self.by_group(self.sums.tested)))
        variance = influence @ influence * groups / max(groups - 1, 1)
        inflation = self.noise_inflation + self._luck
        return float(stdtrit(max(groups - 1, 1), 0.975) * np.sqrt(inflation * variance))

    def by_group(self, terms: NDArray[Any]) -> Floats:
        return np.asarray(np.bincount(self.design.groups, terms), dtype=np.float64)

    def independent(self, weights: Floats) -> float:
        """Kish's effective size, with the predictions of one group taken to agree."""
        sums = self.by_group(weights)
        return float(sums.sum() ** 2 / (sums @ sums))

    def ratio(self, tops: Floats, bottoms: Floats) -> tuple[float, Floats]:
        """Σ tops / Σ bottoms, from sums for each sample, and its influences."""
        value = float(tops.sum() / bottoms.sum())
        return value, self.by_group(tops - value * bottoms) / bottoms.sum()

    def share(self, hits: Floats, tries: Floats) -> Statistic | None:
        if not tries.any():
            return None
        return proportion(*self.ratio(hits, tries), self.independent(tries) / self.inflation)

    def bounded(self, value: float, influence: Floats, most_trials: float) -> Statistic:
        """A measure from 0 to 1 whose variance is estimated, so never trusted below a floor."""
        variance = (self.reach(influence) / 1.96) ** 2
        trials = value * (1 - value) / variance if 0 < value < 1 and variance else np.inf
        return proportion(value, influence, min(trials, most_trials / self.inflation))

    def split_quantiles(self, *levels: float) -> list[float]:
        """Of single splits' measures: their range, which is not an interval."""
        running = np.cumsum(self.sums.splits)
        at = np.searchsorted(running, np.maximum(np.array(levels) * running[-1], 1))
        return [round(x, 3) for x in np.append(_SPLIT_LEVELS, np.nan)[at].tolist()]

    def pooled(self) -> tuple[HeldOut, Floats]:
        """All tested samples as one split, with their mean scores. Scores of different fits do
        not quite compare, so this is only for splits too small to rank, as in leave-one-out."""
        seen = self.sums.tested > 0
        return HeldOut.of(seen[None]), self.sums.scores[seen] / self.sums.tested[seen, None]
