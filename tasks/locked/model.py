"""A locked model, and what it says of a new cohort. `predict` and a job's test cohorts share it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError, listing
from panelforge.core.shards import Document
from panelforge.formats.study import Study
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.classifiers.fitting import Fitted
from panelforge.methods.covariates import encode_covariates
from panelforge.methods.options import StepOptions
from panelforge.methods.outcomes.base import Outcome, Samples
from panelforge.methods.outcomes.calibration import Calibration
from panelforge.methods.outcomes.classes import Classes
from panelforge.methods.outcomes.estimate import Estimate, HeldOut
from panelforge.methods.outcomes.predictions import Calls, Predictions
from panelforge.methods.outcomes.survival import Survival
from panelforge.methods.outcomes.values import Values
from panelforge.tasks.locked.file import Fingerprints, ModelFile, parse_model
from panelforge.tasks.locked.inputs import SHIFT_TO_ALIGN, Arrival, sheet_columns, wanted_features


@dataclass(frozen=True)
class Scoring:
    """What the user allows."""

    adjust: bool = False
    """Align the cohort to the training scale."""
    any_scale: bool = False
    allow_absent: bool = False
    prevalence: float | None = None
    """Restate the probabilities for a population with this share of the positive class."""


@dataclass(frozen=True, eq=False)
class Scored:
    study: Study
    outcome: Outcome
    """Of every sample; it means nothing where not `known`."""
    known: Bools
    covariates: Floats
    own: Predictions
    """The panel's alone, before calibration."""
    predictions: Predictions
    in_training: Bools
    off_scale: Bools
    missing: Ints
    notes: list[str]
    """What was matched, aligned or stood in for."""
    cautions: list[str]
    """Samples whose results need care."""

    @property
    def fresh(self) -> Ints:
        """The samples that can test the model."""
        return np.flatnonzero(self.known & ~self.in_training)

    def estimate(self) -> Estimate | None:
        """On the fresh samples, if there are any."""
        rows, groups = self.fresh, self.study.groups or self.study.samples
        if not len(rows):
            return None
        samples = Samples.of(self.outcome.take(rows), [groups[row] for row in rows.tolist()])
        held = HeldOut.of(np.ones((1, len(rows)), dtype=bool))
        sums, _ = samples.outcome.accumulate(held, self.predictions.take(rows))
        return samples.outcome.estimate(samples.design, sums, "holdout")

    def table(self) -> pd.DataFrame:
        outcome, rows = self.outcome, np.arange(len(self.known))
        truth = outcome.truth_columns(rows) if self.known.any() else {}
        columns = {
            "sample": np.array(self.study.samples),
            **truth,
            **outcome.columns(self.predictions),
        }
        for name in set(columns) & set(outcome.vocabulary):
            columns[name] = np.array(outcome.vocabulary[name])[columns[name]]
        if self.study.labels is not None and isinstance(self.predictions, Calls):
            columns = {"sample": columns["sample"], "label": rows} | columns
            columns["label"] = np.array(self.study.labels)  # it may know classes that we do not
        if isinstance(self.predictions, Calls):
            columns["high_confidence"] = self.predictions.high_confidence
        flags = {
            "in_training": self.in_training,
            "off_scale": self.off_scale,
            "missing": self.missing,
        }
        return pd.DataFrame(columns | flags)


class LockedModel:
    def __init__(self, file: ModelFile, fingerprints: Fingerprints | None = None) -> None:
        self.file, self.fingerprints = file, fingerprints
        try:
            self._read(file)
        except InputError:
            raise
        except (IndexError, KeyError, TypeError, ValueError) as error:
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"The model is damaged: {reason}") from None

    @classmethod
    def parse(cls, document: object, beside: object = None) -> "LockedModel":
        return cls(*parse_model(document, beside))

    def documents(self) -> tuple[Document, Document | None]:
        """The model's file, and the one that goes beside it."""
        prints = self.fingerprints
        return self.file.model_dump(mode="json"), prints.model_dump() if prints else None

    def _read(self, file: ModelFile) -> None:
        size, outputs, stored = len(file.features), len(file.classes) or 1, file.classifier
        self.inputs = wanted_features(file)
        self.grid = np.array(file.inputs, dtype=np.float64) if file.spectra else None
        self._positive = None if file.positive is None else file.classes.index(file.positive)
        self._fill, self._centre, self._spread = (
            np.array(part).reshape(size)
            for part in (file.scaling.fill, file.scaling.centre, file.scaling.spread)
        )
        if not stored.trained_on or stored.trained_on != sorted(
            set(stored.trained_on) & set(range(outputs))
        ):
            raise ValueError("the classifier's classes are not the model's")
        weights = {name: np.array(array) for name, array in stored.weights.items()}
        options, present = StepOptions.parse(stored.options), np.array(stored.trained_on)
        self._fitted = Fitted.restored(options, weights, present, outputs)
        self._fitted.model.check(size)
        np.array(file.training.medians).reshape(len(file.training.landmarks))
        self._calibration = None
        if own := file.calibration:
            terms = sum(len(covariate.terms) for covariate in file.covariates)
            self._calibration = Calibration(
                np.array([own.slope]),
                np.array(own.intercepts).reshape(1, outputs),
                np.array(own.means).reshape(1, terms),
                np.array(own.weights).reshape(1, terms, outputs),
                np.array(own.cuts).reshape(1, outputs),
            )

    def truth(self, study: Study, prevalence: float | None = None) -> tuple[Outcome, Bools]:
        """The cohort's outcome in this model's terms, and the samples for which it is known."""
        file, unknown = self.file, [np.nan] * len(study.samples)
        if file.outcome == "survival":
            times = np.array(study.times or unknown, dtype=float)
            events = np.array(study.events or [False] * len(times), dtype=bool)
            return Survival(times, events, file.horizon or 1.0), ~np.isnan(times)
        if file.outcome == "value":
            values = np.array(study.responses or unknown, dtype=float)
            return Values(values), ~np.isnan(values)
        code_of = {name: code for code, name in enumerate(file.classes)}
        labels = np.array([code_of.get(label, -1) for label in study.labels or [""] * len(unknown)])
        return Classes(file.classes, labels, self._positive, prevalence), labels >= 0

    def needs_alignment(self, study: Study) -> bool:
        """Whether a cohort is off the training scale, as a whole or feature by feature."""
        arrival = Arrival(self.file, study)
        with suppress(InputError):
            panel = arrival.of(arrival.as_given, self.file.features)
            off, _ = arrival.off_scale(np.where(np.isnan(panel), self._fill, panel))
            return bool(off.mean() > 0.5 or arrival.shift() > SHIFT_TO_ALIGN or arrival.strays())
        return True

    def score(self, study: Study, scoring: Scoring) -> Scored:
        """Unless it is aligned, each sample is scored on its own, whatever its company."""
        file, study = self.file, sheet_columns(self.file, study)
        outcome, known = self.truth(study, scoring.prevalence)
        arrival = Arrival(file, study)
        values = arrival.aligned if scoring.adjust else arrival.as_given
        panel = arrival.panel(values, outcome.measure, allow_absent=scoring.allow_absent)
        gaps = np.isnan(panel)
        empty = np.flatnonzero(gaps.all(axis=1))
        if len(empty) and file.preprocess.impute in ("mean", "median"):
            names = listing(study.samples[row] for row in empty.tolist())
            raise InputError(
                f"These samples have no value for any of the model's features: {names}"
            )
        panel = np.where(gaps, self._fill, panel)
        off, reason = (known & False, "") if scoring.adjust else arrival.off_scale(panel)
        if off.mean() > 0.5 and not scoring.any_scale:
            raise InputError(self._scale_message(reason))
        trained = known & False
        if self.fingerprints:
            with suppress(InputError):  # a cohort that cannot be read as given is another one
                trained = arrival.in_training(panel, self.fingerprints)
        x = (panel - self._centre) * (1 / self._spread)
        each = [self._fitted.predict(row[None].copy()) for row in x]
        own = type(each[0]).join(each)
        covariates = encode_covariates(file.covariates, study.covariates, len(x))
        predictions = self._calibrated(outcome, own, covariates, self._mix(scoring, arrival))
        labelled = np.array([bool(label) for label in study.labels or ()] or known)
        remarks: tuple[tuple[Any, str], ...] = (
            (trained, "were in the training set, and count in no measure"),
            (off, "are not on the training samples' scale, so their results are unreliable"),
            (gaps.any(axis=1), "have missing values, which were filled from the training set"),
            (
                np.isnan(covariates).any(axis=1),
                "lack a covariate, which was given its training mean",
            ),
            (labelled & ~known, "are of no training class, and count in no measure"),
        )
        cautions = [
            f"{marked.sum()} of {len(marked)} samples {remark}: "
            f"{listing(study.samples[row] for row in np.flatnonzero(marked).tolist())}."
            for marked, remark in remarks
            if marked.any()
        ]
        if self.fingerprints is None and known.any():
            cautions.append(
                "No training file is beside the model, so no sample was checked against it."
            )
        flags = (trained, off, gaps.sum(axis=1))
        return Scored(
            study, outcome, known, covariates, own, predictions, *flags, arrival.notes, cautions
        )

    def _mix(self, scoring: Scoring, arrival: Arrival) -> Floats | None:
        """The shares of the classes to give probabilities for, if not the training cohort's."""
        if scoring.prevalence is None:
            return arrival.shares
        if self._positive is None:
            raise InputError("A prevalence is for a model of two classes.")
        return np.where(np.arange(2) == self._positive, scoring.prevalence, 1 - scoring.prevalence)

    def _calibrated(
        self, outcome: Outcome, own: Predictions, covariates: Floats, mix: Floats | None
    ) -> Predictions:
        calibration, stored = self._calibration, self.file.calibration
        if calibration is None or stored is None:
            return replace(own, probabilities=None) if isinstance(own, Calls) else own
        if mix is not None:
            counts = np.array([self.file.training.samples[name] for name in self.file.classes])
            shift = np.log(mix / counts)  # the cuts move too, so the calls stay
            intercepts, cuts = calibration.intercepts + shift, calibration.cuts + shift
            calibration = replace(calibration, intercepts=intercepts, cuts=cuts)
        sets = np.zeros(len(covariates), dtype=np.int64)
        return outcome.restate(own, sets, covariates, calibration, stored.rule)

    def _scale_message(self, reason: str) -> str:
        transform = self.file.preprocess.transform
        takes = "no logarithm" if transform == "none" else f"the {transform} of raw values itself"
        return (
            f"These data are on a different scale from the model's training set: {reason}. The "
            f"model takes {takes}, so give it values as its training file had them. For another "
            "laboratory or platform, pass --adjust cohort; --any-scale scores them as they are."
        )
