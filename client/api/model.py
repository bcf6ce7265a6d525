"""A locked model in Python."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from panelforge.client.api import keywords
from panelforge.client.api.labels import typed, with_label_type
from panelforge.client.api.plain import plain
from panelforge.client.model_file import read_model, score, training_file
from panelforge.client.terminal import note
from panelforge.core.errors import InputError
from panelforge.formats.spec import ReadOptions
from panelforge.methods.outcomes.predictions import Calls
from panelforge.tasks.evaluation.conclusion import performance
from panelforge.tasks.locked.model import LockedModel, Scored, Scoring

if TYPE_CHECKING:
    import pandas as pd

    from panelforge.core.shards import Document


class PredictKeywords(keywords.DataKeywords, total=False):
    adjust: Literal["cohort", "none"] | None
    """cohort: align the samples together to the training scale, without their outcome."""
    prevalence: float | None
    """Restate probabilities and predictive values for a population with this prevalence."""
    allow_absent: bool
    """Score without a few of the panel's features, using any stand-ins."""
    any_scale: bool
    """Score data that look to be on another scale."""


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open `validate/model.json`, any other model of a job, or a file from `Model.save`."""
    return Model(read_model(Path(path)))


class Model:
    """A panel with its preprocessing and its model. It takes values as its training file had."""

    def __init__(self, locked: LockedModel) -> None:
        self._locked, file = locked, locked.file
        self.features = file.features
        self.classes = [typed(name, file.label_type) for name in file.classes]
        self.covariates = [covariate.name for covariate in file.covariates]
        """The clinical columns that it asks for."""

    def __repr__(self) -> str:
        kind = f"{len(self.classes)} classes" if self.classes else self._locked.file.outcome
        return f"<panelforge.Model: {len(self.features):,} features, {kind}>"

    def predict(
        self, data: object, labels: object = None, **options: Unpack[PredictKeywords]
    ) -> pd.DataFrame:
        """A row per sample, as the command writes it. Features are matched by id or by symbol."""
        table = self._score(data, labels, options).table()
        return with_label_type(table, self._locked.file.label_type)

    def predict_proba(
        self, data: object, labels: object = None, **options: Unpack[PredictKeywords]
    ) -> pd.DataFrame:
        """Calibrated probabilities: a row per sample, and a column for each of `classes`."""
        import pandas as pd

        scored = self._score(data, labels, options)
        if not isinstance(scored.predictions, Calls) or scored.predictions.probabilities is None:
            raise InputError(
                "Only a model of classes that was calibrated on held-out samples has probabilities."
            )
        return pd.DataFrame(
            scored.predictions.probabilities, list(scored.study.samples), self.classes
        )

    def evaluate(
        self, data: object, labels: object = None, **options: Unpack[PredictKeywords]
    ) -> Document:
        """The outcome's measures, with intervals, on samples that it has not seen."""
        measured = performance(self._locked, self._score(data, labels, options))
        if measured is None:
            raise InputError("No sample is both new to the model and of an outcome that it knows.")
        return measured.model_dump(mode="json")

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Also writes `NAME.training.json`, to recognise training samples. Do not publish it."""
        places = Path(path), training_file(Path(path))
        for place, document in zip(places, self._locked.documents(), strict=True):
            if document is not None:
                with place.open("w" if overwrite else "x", encoding="utf-8") as file:
                    json.dump(document, file, indent=2, ensure_ascii=False)
            elif overwrite:
                place.unlink(missing_ok=True)  # it was another model's

    def _score(self, data: object, labels: object, options: Any) -> Scored:
        given = plain(options)
        adjust, prevalence = given.pop("adjust", "none"), given.pop("prevalence", None)
        if adjust not in ("cohort", "none"):
            raise InputError(f'adjust is "cohort" or "none", not {adjust!r}.')
        if prevalence is not None and not 0 < prevalence < 1:
            raise InputError(f"The prevalence must be between 0 and 1, not {prevalence}.")
        any_scale = bool(given.pop("any_scale", False))
        allow_absent = bool(given.pop("allow_absent", False))
        scoring = Scoring(adjust == "cohort", any_scale, allow_absent, prevalence)
        scored = score(self._locked, data, labels, ReadOptions.parse(given), scoring)
        for remark in (*scored.study.notes, *scored.notes, *scored.cautions):
            note(f"Note: {remark}")
        return scored
