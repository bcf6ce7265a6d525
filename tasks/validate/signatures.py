"""Each pipeline refitted at its best size: the locked model and the final signature."""

import numpy as np
import pandas as pd

from panelforge.core.shards import Arrays, Document, Output, Table
from panelforge.methods.arrays import Ints
from panelforge.methods.classifiers.binary import compact
from panelforge.methods.markers.max_t import max_t
from panelforge.methods.markers.statistics import Statistic, marker_scores
from panelforge.methods.measures import Measure, flatten
from panelforge.methods.preprocess.scaling import learn_scaling
from panelforge.methods.streams import Stream
from panelforge.tasks.locking import lock
from panelforge.tasks.validate.pipelines import Fold
from panelforge.tasks.validate.setup import Setup


def _final_fold(setup: Setup) -> Fold:
    context, held_out = setup.original, setup.splits.held_out
    rows: Ints = np.arange(len(context.design))
    if setup.spec.refit == "training" and held_out is not None:
        rows = rows[~held_out]
    # A holdout's one fit has this stream too, so that the model is the one that was tested.
    stream = setup.splits.stream.child("fit", 0)
    return Fold(
        context.profiles, context.design, rows, learn_scaling(context.profiles, rows), stream
    )


def significance(setup: Setup) -> Arrays:
    """Every feature's t, or F for many classes, and its maxT p; NaN for those filtered out."""
    context, fold = setup.original, _final_fold(setup)
    design, _ = compact(fold.design)
    features = fold.scaling.features
    values = context.profiles.floored(features, fold.train)
    statistic: Statistic = "t" if design.n_classes == 2 else "f"
    stream, permutations = Stream(context.seed, ("markers",)), setup.spec.signature_permutations
    scores, p = np.full((2, len(context.study.features)), np.nan)
    scores[features] = marker_scores(values, design.labels, design.n_classes, statistic)[0]
    p[features] = max_t(values, design, statistic, stream, permutations)[0]
    return {"statistic": -scores if context.positive == 0 else scores, "p_maxt": p}


def lock_pipeline(setup: Setup, number: int, known: Arrays) -> Output:
    """`known` holds what `Findings.choice` and `significance` gave."""
    pipeline, size, fold = setup.pipelines[number], int(known["size"][number]), _final_fold(setup)
    scaling, fitted = fold.fit(pipeline, size)
    provenance: Document = {
        "analysis": "validate",
        "selector": pipeline.spec.selector,
        "size": size,
        "seed": setup.context.seed,
    }
    if setup.splits.held_out is None:
        held_out = flatten({"accuracy": Measure(*known["corrected"][number])})
        provenance["held_out"] = {"scheme": setup.spec.scheme, **held_out}
    model = lock(
        setup.original, scaling, fitted, name=pipeline.name, provenance=provenance, train=fold.train
    )
    features = scaling.features if pipeline.selects else scaling.features[:0]
    unknown = np.full(len(setup.context.study.features), np.nan)
    signature = pd.DataFrame(
        {
            "pipeline": pd.array([pipeline.name] * len(features), dtype=str),
            "size": np.full(len(features), size),
            "feature": pd.array(model["features"][: len(features)], dtype=str),
            "frequency": known["frequency"][number, features],
            **{name: known.get(name, unknown)[features] for name in ("statistic", "p_maxt")},
        }
    )
    return Output(
        tables=[Table("validate/signature", "panels", signature)],
        documents={f"validate/models/{pipeline.name}": model},
    )
