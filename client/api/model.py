"""A locked model in Python."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from panelforge.client.api import keywords
from panelforge.client.api.plain import plain
from panelforge.client.model_file import read_model
from panelforge.client.terminal import note
from panelforge.core.errors import InputError
from panelforge.formats.reader import study_from
from panelforge.formats.spec import ReadOptions
from panelforge.formats.study import Study
from panelforge.tasks.model import LockedModel, Prediction
from panelforge.worker.threads import one_thread

if TYPE_CHECKING:
    import pandas as pd

    from panelforge.core.shards import Document


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open `validate/models/NAME.json`, `search/model.json` or a file from `Model.save`."""
    return Model(read_model(Path(path)).document)


class Model:
    """A panel with its preprocessing and classifier. It takes values as its training file had."""

    def __init__(self, document: Document) -> None:
        self._locked = LockedModel(document)
        self.features = self._locked.features
        self.classes = self._locked.classes

    def __repr__(self) -> str:
        return f"<panelforge.Model: {len(self.features):,} features, {len(self.classes)} classes>"

    def predict(
        self,
        data: object,
        labels: object = None,
        *,
        any_scale: bool = False,
        **options: Unpack[keywords.DataKeywords],
    ) -> pd.DataFrame:
        """A row per sample, with `predicted` and `confidence`. Features are matched by id."""
        return self._apply(data, labels, ReadOptions.parse(plain(options)), None, any_scale).calls

    def evaluate(
        self,
        data: object,
        labels: object = None,
        *,
        prevalence: float | None = None,
        any_scale: bool = False,
        **options: Unpack[keywords.DataKeywords],
    ) -> Document:
        """Accuracy and the other measures, with intervals, on samples that it has not seen."""
        reading = ReadOptions.parse(plain(options))
        if prevalence is not None and not 0 < prevalence < 1:
            raise InputError(f"The prevalence must be between 0 and 1, not {prevalence}.")
        measures = self._apply(data, labels, reading, prevalence, any_scale).measures
        if measures is None:
            raise InputError(
                "No sample is both new to the model and labelled with one of its classes."
            )
        return measures

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        with Path(path).open("w" if overwrite else "x", encoding="utf-8") as file:
            json.dump(self._locked.document, file, indent=2, ensure_ascii=False)

    def _apply(
        self,
        data: object,
        labels: object,
        options: ReadOptions,
        prevalence: float | None,
        any_scale: bool,
    ) -> Prediction:
        locked = self._locked
        if not isinstance(data, Study):
            hints = locked.inputs
            data = study_from(
                data, labels, options, grid=locked.grid, features=hints, training=False
            )
        elif labels is not None or options.model_fields_set:
            raise InputError("Give the labels and the options when the study is read.")
        with one_thread():
            prediction = locked.predict(data, prevalence=prevalence, any_scale=any_scale)
        for remark in (*data.notes, *prediction.notes):
            note(f"Note: {remark}")
        return prediction
