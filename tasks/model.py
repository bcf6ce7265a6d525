"""A locked model, and the calls that it makes for a new cohort."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError, listing
from panelforge.core.shards import Document
from panelforge.formats.study import Study
from panelforge.methods.arrays import Bools, Floats
from panelforge.methods.classifiers.base import NEW_CLUSTER, Calls
from panelforge.methods.classifiers.fitting import Fitted
from panelforge.methods.measures import Estimate, flatten
from panelforge.methods.preprocess.scaling import Recipe, Scaling, transform_samples
from panelforge.methods.resampling.design import Design, encode
from panelforge.methods.tally import Tally
from panelforge.tasks import landmarks
from panelforge.tasks.locking import FORMAT, VERSION


@dataclass(frozen=True, eq=False)
class Prediction:
    calls: pd.DataFrame
    """`sample, predicted, confidence, high_confidence, in_training`, and `label` if known."""
    measures: Document | None
    """On the labelled samples that the model was not trained on, if there are any."""
    notes: list[str]


class LockedModel:
    def __init__(self, document: object) -> None:
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError("This is not a panelforge model, such as validate/models/NAME.json.")
        if document.get("version") != VERSION:
            raise InputError(
                f"This model's format is version {document.get('version')!r}, and this release "
                f"reads up to version {VERSION}. Upgrade panelforge."
            )
        self.document: Document = document
        try:
            self._read(document)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"The model is damaged: {reason}") from None

    def _read(self, document: Document) -> None:
        self.classes: list[str] = list(document["classes"])
        self.features: list[str] = list(document["features"])
        self.inputs: list[str] = list(document["inputs"] or self.features)
        """The features that a cohort must have."""
        self.grid = np.array(self.inputs, dtype=np.float64) if document["spectra"] else None
        self._recipe = Recipe(**document["preprocess"])
        self._positive = document["positive"] and self.classes.index(document["positive"])
        self._training: Document = document["training"]
        self._fitted = Fitted.from_document(document["classifier"], len(self.classes))
        scaling, size = document["scaling"], len(self.features)
        self._floor = -np.inf if scaling["floor"] is None else float(scaling["floor"])
        self._fill, self._centre, self._spread = (
            np.array(scaling[key], dtype=np.float64).reshape(size)
            for key in ("fill", "centre", "spread")
        )
        self._fitted.classifier.check(size)
        probe = np.array(self._training["medians"], dtype=np.float64)[None]
        self._compare([""], self._fill[None], probe.reshape(1, len(self._training["landmarks"])))

    def predict(
        self, study: Study, *, prevalence: float | None = None, any_scale: bool = False
    ) -> Prediction:
        """Each sample is scored on its own, so its call does not depend on its company."""
        panel, marks = self._transform(study)
        gaps = np.isnan(panel)
        empty = np.flatnonzero(gaps.all(axis=1))
        if len(empty):
            names = listing(study.samples[row] for row in empty.tolist())
            raise InputError(
                f"These samples have no value for any of the model's features: {names}"
            )
        panel = np.where(gaps, self._fill, panel)
        off, trained = self._compare(study.samples, panel, marks)
        if off.mean() > 0.5 and not any_scale:
            raise InputError(self._scale_message(panel))
        columns = np.arange(len(self.features))
        x = Scaling(columns, -np.inf, self._fill, self._centre, self._spread).apply(panel)
        each = [self._fitted.predict(row[None].copy()) for row in x]
        calls = Calls.join(each)
        frame = pd.DataFrame(
            {
                "sample": study.samples,
                "predicted": np.array([*self.classes, NEW_CLUSTER])[calls.predicted],
                "confidence": calls.confidence,
                "high_confidence": calls.sure,
                "in_training": trained,
                "off_scale": off,
                "missing": gaps.sum(axis=1),
            }
        )
        notes: list[str] = []
        remarks = (
            (trained, "were in the training set, and count in no measure"),
            (off, "are not on the training samples' scale, so their calls are unreliable"),
            (gaps.sum(axis=1) > 0, "have missing values, which were filled from the training set"),
        )
        if study.labels is None:
            _remark(notes, study, remarks)
            return Prediction(frame, None, notes)
        frame.insert(1, "label", list(study.labels))
        code_of = {name: code for code, name in enumerate(self.classes)}
        labels = np.array([code_of.get(label, -1) for label in study.labels])
        foreign = (labels < 0) & (frame["label"] != "").to_numpy()
        unknown = f"are of none of the classes {listing(self.classes)}, and count in no measure"
        _remark(notes, study, (*remarks, (foreign, unknown)))
        rows = np.flatnonzero((labels >= 0) & ~trained)
        if not len(rows):
            return Prediction(frame, None, notes)
        groups = encode(study.groups or study.samples)
        design = Design(labels, len(self.classes), groups, np.zeros_like(labels)).take(rows)
        scored = Calls.join([each[row] for row in rows])
        tally = Tally.of(design, np.ones((1, len(rows)), dtype=bool), scored)
        estimate = Estimate(design, tally, "holdout")
        measures = {
            "samples": len(rows),
            "positive": self.document["positive"],
            **flatten(estimate.measures(self._positive, prevalence)),
            "chance": estimate.chance(),
            "classes": self.classes,
            "confusion": estimate.confusion.tolist(),
        }
        return Prediction(frame, measures, notes)

    def _transform(self, study: Study) -> tuple[Floats, Floats]:
        """The panel's and the landmarks' values after the model's floor, ceiling and transform."""
        names = self.inputs if self.grid is not None else study.features
        if self.grid is not None and not np.array_equal(study.mz, self.grid):  # type: ignore[arg-type]
            raise InputError("The model needs spectra on its own m/z grid.")
        column_of = {name: column for column, name in enumerate(names)}
        missing = [name for name in self.inputs if name not in column_of]
        if missing:
            whole = len(self.inputs) > len(self.features)
            why = " It scales each sample by all of its training features." if whole else ""
            raise InputError(
                f"The data lack {len(missing):,} of the {len(self.inputs):,} features that the "
                f"model needs: {listing(missing, 100)}.{why}"
            )
        marks = self._training["landmarks"]
        taken = list(dict.fromkeys([*self.inputs, *(name for name in marks if name in column_of)]))
        raw = np.take(study.values, [column_of[name] for name in taken], axis=1)
        values = np.full((len(raw), len(taken) + 1), np.nan)  # the last stands for any not there
        for row, sample in enumerate(raw):
            values[row, :-1] = transform_samples(sample[None].copy(), self._recipe).values
        np.maximum(values, self._floor, out=values)
        place = {name: column for column, name in enumerate(taken)}
        panel, found = ([place.get(name, -1) for name in part] for part in (self.features, marks))
        return values.take(panel, axis=1), values.take(np.array(found, dtype=np.int64), axis=1)

    def _compare(self, samples: Sequence[str], panel: Floats, marks: Floats) -> tuple[Bools, Bools]:
        """Which samples are off the training cohort's scale, and which were in it."""
        known = self._training
        present = (~np.isnan(marks)).sum(axis=0) > 0
        marks = np.where(np.isnan(marks), known["medians"], marks)
        hashed = (marks, known["landmark_hashes"])
        if not (present.all() and landmarks.enough_present(present)):
            hashed = (panel, known["hashes"])
        trained = landmarks.match_hashes(samples, *hashed)
        if not landmarks.enough_present(present):
            return landmarks.off_scale(panel, known["panel_scale"]), trained
        trained |= landmarks.match_sketches(marks > known["medians"], present, known)
        return landmarks.off_scale(marks, known["landmark_scale"]), trained

    def _scale_message(self, panel: Floats) -> str:
        low, high = self._training["panel_scale"]["level"]
        transform = self._recipe.transform
        takes = "no logarithm" if transform == "none" else f"the {transform} of raw values itself"
        return (
            "These data are on a different scale from the model's training set. After its "
            f"preprocessing, a sample's features average {np.median(panel.mean(axis=1)):.3g} here "
            f"and {low:.3g} to {high:.3g} there, or spread quite differently. The model takes "
            f"{takes}: give it values as its training file had them, or pass --any-scale."
        )


def _remark(notes: list[str], study: Study, remarks: Sequence[tuple[Bools, str]]) -> None:
    for marked, remark in remarks:
        if marked.any():
            names = listing(study.samples[row] for row in np.flatnonzero(marked).tolist())
            notes.append(f"{marked.sum()} of {len(marked)} samples {remark}: {names}.")
