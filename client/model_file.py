"""Open a locked model and score new samples with it, for `predict` and for Python."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from panelforge.core.errors import InputError

if TYPE_CHECKING:
    from panelforge.formats.spec import ReadOptions
    from panelforge.tasks.locked.model import LockedModel, Scored, Scoring

LARGEST_MODEL = 2 * 1024**3


def training_file(model: Path) -> Path:
    from panelforge.tasks.locked.file import TRAINING_SUFFIX

    return model.with_stem(model.stem + TRAINING_SUFFIX)


def read_model(path: Path) -> LockedModel:
    from panelforge.tasks.locked.model import LockedModel

    try:
        if path.stat().st_size > LARGEST_MODEL:
            raise InputError(f"A model may have at most {LARGEST_MODEL // 1024**3} GB.")
        document, beside = json.loads(path.read_bytes()), training_file(path)
        return LockedModel.parse(
            document, json.loads(beside.read_bytes()) if beside.exists() else None
        )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not JSON. The model comes first, then the matrix.") from None


def score(
    model: LockedModel, data: object, labels: object, options: ReadOptions, scoring: Scoring
) -> Scored:
    """`data` and `labels` are as `study_from` takes them, or a study that has been read."""
    from panelforge.formats.reader import study_from
    from panelforge.formats.study import Study
    from panelforge.worker.threads import one_thread

    file = model.file
    if not isinstance(data, Study):
        options = options.replace(covariates=tuple(covariate.name for covariate in file.covariates))
        if file.outcome != "classes" and not options.names_outcome:
            # The sheet may have the training columns.
            options = options.replace(
                **{key: file.columns.get(key) for key in ("time", "event", "value")}
            )
        data = study_from(
            data,
            labels,
            options,
            grid=model.grid,
            features=model.inputs,
            rma=file.rma,
            training=False,
        )
    elif labels is not None or options.model_fields_set:
        raise InputError("Give the labels and the options when the study is read.")
    with one_thread():
        return model.score(data, scoring)
