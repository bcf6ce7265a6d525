"""Tests within a model of the strata and covariates: for classes, a value or a time."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.core.errors import InputError, listing
from panelforge.core.shards import Arrays, Progress
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.covariates import Covariate, centred, encode_covariates, term_means
from panelforge.methods.markers.effects import ClassMoments
from panelforge.methods.markers.hazards import CoxModels
from panelforge.methods.markers.layout import CELLS_AT_ONCE
from panelforge.methods.markers.linear import FEWEST_DETECTIONS, LinearTests, Shuffling
from panelforge.methods.markers.max_t import Counts, Shuffles
from panelforge.methods.markers.observations import Observations
from panelforge.methods.markers.regression import Regression, independent_terms
from panelforge.tasks.markers.screen import Note, Scores, Screen, require_shuffles

FEW_LABELLINGS = 1000
"""With fewer, most shuffles are close to the true labels, and their pool is no null."""
_FEWEST_EVENTS = 3


class ModelledScreen(Screen):
    @abstractmethod
    def _outcomes(self) -> Ints:
        """Codes that are equal for samples with the same outcome."""

    @abstractmethod
    def _regression(self) -> Regression: ...

    @cached_property
    def observations(self) -> Observations:
        design = self.context.design
        return Observations.of(self._outcomes(), design.groups, design.batches)

    @property
    def covariates(self) -> list[str]:
        return list(self.context.study.covariates)

    @cached_property
    def _terms(self) -> Floats:
        study = self.context.study
        covariates = [Covariate.of(name, cells) for name, cells in study.covariates.items()]
        terms = encode_covariates(covariates, study.covariates, len(study.samples))
        terms = self.observations.average(terms)
        return independent_terms(self.observations, centred(terms, term_means(terms)))

    @cached_property
    def _shuffling(self) -> Shuffling:
        return Shuffling(self._regression(), self.joint)

    def check(self) -> None:
        super().check()
        require_shuffles(self.labellings.total if len(self.observations) else 1)
        regression = self._shuffling.regression
        if not regression.adjusted.any():
            causes = [*map(repr, self.covariates), "the batches and groups"]
            raise InputError(
                f"markers: the outcome is fixed by {listing(causes)}, so no feature can add to "
                "them. Leave out a covariate that restates the outcome."
            )
        if regression.freedom < 1:
            raise InputError(
                f"markers: {len(self.observations):,} independent samples are too few to measure "
                "the noise beside the outcome, the batches and the covariates."
            )

    @property
    def shuffles(self) -> Shuffles:
        return self._shuffling.shuffles

    @property
    def labellings(self) -> Shuffles:
        return self._shuffling.labellings

    @property
    def parametric(self) -> bool:
        return self.outcome != "time" and self.labellings.total < FEW_LABELLINGS

    @cached_property
    def hypotheses(self) -> LinearTests:
        recipe, kind = self.context.recipe, self.context.study.kind
        return LinearTests(
            self._shuffling,
            self.measurements.read,
            len(self.measurements),
            trend=recipe.transform in ("tmm", "logcpm", "log1p"),
            # A table that does not say what it measures may well be of proteins.
            detection=recipe.impute in ("low", "high") or kind in (None, "logged"),
            score_test=self.outcome == "time",
        )

    @property
    def tested_features(self) -> Ints:
        return self.measurements.features[self.hypotheses.features]

    @cached_property
    def expected_columns(self) -> float:
        values = self.context.study.values
        gaps = np.isnan(values[:, :: values.shape[1] // 100 + 1]).sum(axis=0)
        patchy = np.mean(np.minimum(gaps, len(values) - gaps) >= FEWEST_DETECTIONS)
        return float(len(self.measurements) * (1 + patchy * self.hypotheses.detection))

    @property
    def seconds_each(self) -> float:
        shuffling, rows = self._shuffling, len(self.observations)
        terms = shuffling.regression.outcome.shape[1]
        if shuffling.by_sums:
            adding = 0.5 if terms == 1 else 2.2 + min(rows / 2000, 1)
            each, to_shuffle = rows * adding + 35 * terms, 0.7 if terms == 1 else 1.5
        else:
            terms = shuffling.regressors.shape[1]
            each, to_shuffle = terms * (1.8 * rows + 20), 0.7 + terms / 4
        each *= 1 + min(rows / 80_000, 1)  # tall tiles fall out of the caches
        return float(1e-11 * each * self.expected_columns + 2e-8 * rows * to_shuffle + 3e-6)

    def warnings(self) -> list[str]:
        samples = len(self.context.study.samples)
        if not (left_out := samples - len(self.observations.samples)):
            return []
        return [
            f"The outcome is compared within groups, which leaves out {left_out:,} of "
            f"{samples:,} samples that have nothing to be compared with."
        ]

    def _tested(self, counts: Counts, statistics: Floats) -> tuple[Floats, dict[str, Any], Ints]:
        """The strength, the first columns and the notes, from a statistic for each of the tests'
        columns. A feature is reported by the stronger of its level and its detection.
        """
        tests, levels = self.hypotheses, self.hypotheses.n_features
        defined = ~np.isnan(statistics)
        strength = np.where(defined, np.abs(tests.from_squares(self.test.squares)), -1.0)
        patchy, chosen = tests.features[levels:], np.tile(np.arange(levels), (len(strength), 1))
        stronger = strength[:, levels:] > strength[:, patchy]
        chosen[:, patchy] = np.where(stronger, np.arange(levels, len(tests.features)), patchy)
        reported = np.zeros(strength.shape, dtype=bool)
        np.put_along_axis(reported, chosen, True, axis=1)

        def of_chosen(values: NDArray[Any]) -> NDArray[Any]:
            return np.take_along_axis(values, chosen, axis=1)

        def of_both(level: Floats, detection: Floats) -> Floats:
            level[:, patchy] = np.minimum(2 * np.minimum(level[:, patchy], detection), 1.0)
            return level

        found, untested = self.test.significance(counts, reported), ~of_chosen(defined)
        p, detection_p = np.hsplit(np.where(defined, found.p, 1.0), [levels])
        p_maxt, fdr = of_chosen(found.p_maxt), of_chosen(found.fdr)
        if self.parametric:
            from scipy.stats import false_discovery_control

            own = of_both(np.nan_to_num(tests.parametric_p(), nan=1.0), detection_p)
            fdr[~untested] = false_discovery_control(own[~untested])
        detected = chosen >= levels
        statistic = of_chosen(statistics)
        if self.context.recipe.impute == "high" and not self.joint:
            statistic[detected] *= -1  # what is not detected has the higher value
        columns = {"p": np.minimum(of_both(p, detection_p), p_maxt), "p_maxt": p_maxt, "fdr": fdr}
        columns = {name: np.where(untested, 1.0, column) for name, column in columns.items()}
        constant = tests.fits.totals[:levels] == 0
        notes = np.select(
            [untested, detected, constant], [Note.TOO_FEW, Note.DETECTION, Note.CONSTANT], Note.NONE
        )
        strength = np.where(untested, np.nan, of_chosen(strength))
        return strength, {"statistic": statistic, **columns}, notes

    def _slopes(self) -> tuple[Floats, Floats]:
        """Terms of the outcome × the tests' columns: the coefficient, and what it explains."""
        fits = self.hypotheses.fits
        slopes = fits.scores * (fits.totals > 0) / _positive(fits.information)
        return slopes, slopes * fits.scores

    @property
    def _seen(self) -> Ints:
        return self.hypotheses.fits.seen[: self.hypotheses.n_features].astype(np.int64)


class ClassScreen(ModelledScreen):
    def _outcomes(self) -> Ints:
        return self.context.design.labels

    @cached_property
    def _labels(self) -> Ints:
        """Of two classes, the positive one is 1."""
        labels, positive = self._outcomes()[self.observations.firsts], self.context.positive
        return labels if positive is None else (labels == positive) * 1

    def _regression(self) -> Regression:
        classes = self.context.design.n_classes
        return Regression.of_classes(self.observations, self._terms, self._labels, classes)

    @property
    def side_names(self) -> list[str]:
        return self.context.study.classes[:: -1 if self.context.positive == 0 else 1]

    def scores(self, counts: Counts, fitted: Sequence[Arrays]) -> Scores:
        tests, levels = self.hypotheses, self.hypotheses.n_features
        strength, columns, notes = self._tested(counts, tests.moderated()[0])
        slopes, explained = self._slopes()
        features, detected = np.arange(levels), notes == Note.DETECTION
        either = features.copy()
        either[tests.features[levels:]] = np.arange(levels, len(tests.features))
        classes, signs = np.arange(len(slopes))[:, None], columns["statistic"]
        if self.joint:
            # F has no class of its own: the row describes the one that stands farthest apart.
            reported = np.where(detected[0], either, features)
            classes = np.nan_to_num(explained[:, reported], nan=-1.0).argmax(axis=0)[None]
            signs = slopes[classes, reported] * ~np.isnan(strength)
            signs[detected & (self.context.recipe.impute == "high")] *= -1
        variances = (tests.fits.totals - explained) / _positive(tests.fits.freedoms - 1)
        own, rest = self._means()
        columns |= {
            "effect": slopes[classes, features],
            "effect_size": (slopes / np.sqrt(_positive(variances)))[classes, features],
            "mean_class": own[classes, features],
            "mean_rest": rest[classes, features],
            "n": self._seen,
        }
        extras = {}
        if len(tests.features) > levels:
            shares = {"detected_class": own, "detected_rest": np.abs(rest.round(12))}
            patchy = either >= levels
            extras = {
                name: np.where(patchy, v[classes, either], np.nan) for name, v in shares.items()
            }
        return Scores(strength, columns, classes, signs, notes, extras)

    def _means(self) -> Floats:
        """2 × terms of the outcome × the tests' columns: the class's mean, and the rest's."""
        tests, classes, means = self.hypotheses, self.context.design.n_classes, []
        rows, columns = tests.shape
        stride = max(CELLS_AT_ONCE // rows, 32)
        for part in np.split(np.arange(columns), range(stride, columns, stride)):
            moments = ClassMoments.of(tests.read(part), self._labels, classes)
            means.append(np.array([moments.means, moments.rests().means])[:, tests.summed])
        return np.concatenate(means, axis=2)


class ValueScreen(ModelledScreen):
    outcome = "value"

    @property
    def class_names(self) -> list[str]:
        return [""]

    @property
    def side_names(self) -> list[str]:
        return ["lower values", "higher values"]

    def _outcomes(self) -> Ints:
        return np.unique(np.array(self.context.study.responses), return_inverse=True)[1]

    def _regression(self) -> Regression:
        responses = np.array(self.context.study.responses, dtype=np.float64)
        return Regression.of(self.observations, self._terms, responses[self.observations.firsts])

    def scores(self, counts: Counts, fitted: Sequence[Arrays]) -> Scores:
        tests, levels = self.hypotheses, slice(self.hypotheses.n_features)
        strength, columns, notes = self._tested(counts, tests.moderated()[0])
        slopes, explained = self._slopes()
        correlations = np.copysign(np.sqrt(explained / _positive(tests.fits.totals)), slopes)
        columns |= {"effect": slopes[:, levels], "effect_size": correlations[:, levels]}
        columns |= {"n": self._seen}
        return Scores(strength, columns, np.zeros(1, np.int64), columns["statistic"], notes)


class TimeScreen(ModelledScreen):
    outcome = "time"

    @property
    def class_names(self) -> list[str]:
        return [""]

    @property
    def side_names(self) -> list[str]:
        return ["later events", "earlier events"]

    @property
    def _follow_up(self) -> tuple[Floats, Bools]:
        study = self.context.study
        return np.array(study.times, dtype=np.float64), np.array(study.events, dtype=bool)

    def _outcomes(self) -> Ints:
        times, events = self._follow_up
        return np.asarray(2 * np.unique(times, return_inverse=True)[1] + events)

    @cached_property
    def _models(self) -> CoxModels:
        rows, (times, events) = self.observations, self._follow_up
        terms = self._terms * np.sqrt(len(rows))
        return CoxModels(times[rows.firsts], events[rows.firsts], rows.strata, terms)

    def _regression(self) -> Regression:
        return Regression.of(self.observations, self._terms, self._models.residuals())

    def check(self) -> None:
        events = int(self._follow_up[1][self.observations.firsts].sum())
        if len(self.observations) and events < _FEWEST_EVENTS:
            raise InputError(
                f"markers needs at least {_FEWEST_EVENTS} events in independent samples, and "
                f"there {'is' if events == 1 else 'are'} {events}. Check data.event."
            )
        super().check()

    @property
    def _part(self) -> int:
        """Features that are fitted together, whatever the shards: rounding depends on it."""
        return max(CELLS_AT_ONCE // (8 * len(self.observations)), 32)

    @property
    def parts_to_fit(self) -> int:
        return -(-len(self.measurements) // self._part)

    @property
    def seconds_to_fit(self) -> float:
        terms: int = self._terms.shape[1] + 1
        return self._part * (len(self.observations) * (3.5e-8 + 3e-9 * terms**2) + 3e-7 * terms**2)

    def fit(self, parts: range, progress: Progress) -> Arrays:
        tests, columns, fits = self.hypotheses, [], []
        order = np.argsort(tests.features, kind="stable")
        bounds = np.searchsorted(tests.features[order] // self._part, [*parts, parts.stop])
        for start, stop in pairwise(bounds):
            progress(f"hazard ratios of {len(parts) * self._part:,} features")
            columns.append(order[start:stop])
            fits.append(self._models.fit(tests.read(columns[-1])))
        return {"columns": np.concatenate(columns), "fits": np.hstack(fits)}

    def scores(self, counts: Counts, fitted: Sequence[Arrays]) -> Scores:
        tests = self.hypotheses
        fits = np.empty((4, len(tests.features)))
        for part in fitted:
            fits[:, part["columns"]] = part["fits"]
        fits[:, tests.fits.totals == 0] = [[0.0], [np.nan], [np.nan], [np.nan]]
        fits[:, tests.fits.freedoms < 2] = np.nan
        strength, columns, notes = self._tested(counts, fits[:1])
        _, slopes, errors, per_deviation = fits[:, : tests.n_features]
        columns |= {"effect": slopes, "effect_size": per_deviation, "n": self._seen}
        margins = NormalDist().inv_cdf(0.975) * errors
        logs = {"": slopes, "_low": slopes - margins, "_high": slopes + margins}
        extras = {f"hazard_ratio{end}": np.exp(log.clip(-700, 700)) for end, log in logs.items()}
        return Scores(strength, columns, np.zeros(1, np.int64), columns["statistic"], notes, extras)


def _positive(numbers: Floats) -> Floats:
    return np.where(numbers > 0, numbers, np.nan)
