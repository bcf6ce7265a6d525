"""Lock a fitted pipeline into the document that a model file holds."""

from collections import Counter
from dataclasses import asdict

import numpy as np

from panelforge.core.shards import Document
from panelforge.methods.arrays import Ints
from panelforge.methods.classifiers.fitting import Fitted
from panelforge.methods.preprocess.scaling import Scaling
from panelforge.tasks import landmarks
from panelforge.tasks.context import Context

FORMAT = "panelforge-model"
VERSION = 1


def lock(
    context: Context,
    scaling: Scaling,
    fitted: Fitted,
    *,
    name: str,
    provenance: Document | None = None,
    train: Ints | None = None,
) -> Document:
    """`scaling` holds just the columns that `fitted` takes, in its order.

    `train` is the rows that it learnt from, by default all. `provenance` is stored as given.
    """
    study, recipe, values = context.study, context.recipe, context.profiles.values
    train = np.arange(len(values)) if train is None else train
    training = values if len(train) == len(values) else values[train]
    columns = landmarks.choose_landmarks(training)
    marks = np.maximum(training[:, columns], scaling.floor)
    samples, labels = [study.samples[row] for row in train], context.design.labels[train]
    unscaled = scaling.unstandardized().apply(values, train)
    return {
        "format": FORMAT,
        "version": VERSION,
        "name": name,
        "classes": study.classes,
        "positive": study.positive,
        "provenance": provenance or {},
        "features": [study.features[column] for column in scaling.features],
        "preprocess": asdict(recipe),
        "scaling": {
            "floor": scaling.floor if np.isfinite(scaling.floor) else None,
            "fill": scaling.fill.tolist(),
            "centre": scaling.centre.tolist(),
            "spread": scaling.spread.tolist(),
        },
        "classifier": fitted.to_document(),
        "spectra": study.spectra,
        "inputs": list(study.features) if recipe.needs_every_feature or study.spectra else None,
        "training": {
            "samples": dict(sorted(Counter(study.classes[code] for code in labels).items())),
            "panel_scale": landmarks.describe_scale(unscaled),
            "landmarks": [study.features[column] for column in columns],
            "medians": landmarks.cuts(marks).tolist(),
            "landmark_scale": landmarks.describe_scale(marks) if len(columns) else None,
            **landmarks.fingerprint(samples, unscaled, marks),
        },
    }
