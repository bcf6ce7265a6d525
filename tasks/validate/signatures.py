"""The locked models' features, with how often each was chosen and its own significance."""

import numpy as np
import pandas as pd

from panelforge.core.shards import Arrays
from panelforge.methods.markers.max_t import max_t
from panelforge.methods.markers.statistics import Statistic, marker_scores
from panelforge.methods.streams import Stream
from panelforge.tasks.annotation import with_symbols
from panelforge.tasks.context import Context
from panelforge.tasks.evaluation.conclusion import Conclusion
from panelforge.tasks.overview import scaling_of_all


def seconds(context: Context, permutations: int) -> float:
    return context.study.values.size * (2e-8 + 4e-11 * permutations * context.outcome.outputs)


def significance(context: Context, permutations: int) -> Arrays:
    """Every feature's t, or F for many classes, and its maxT p; NaN for those filtered out."""
    design, features = context.design, scaling_of_all(context).features
    values = context.profiles.floored(features)
    statistic: Statistic = "t" if design.n_classes == 2 else "f"
    scores, p = np.full((2, len(context.study.features)), np.nan)
    scores[features] = marker_scores(values, design.labels, design.n_classes, statistic)[0]
    p[features] = max_t(
        values, design, statistic, Stream(context.seed, ("markers",)), permutations
    )[0]
    return {"statistic": -scores if context.positive == 0 else scores, "p_maxt": p}


def table(found: Conclusion, final: Conclusion, tests: Arrays | None = None) -> pd.DataFrame:
    """`final` made the models, and `tests` is from `significance`."""
    study, last, parts = found.study, found.discovery.stages[-1], []
    column_of = {name: column for column, name in enumerate(study.features)}
    for pipeline, at in found.locked_candidates.items():
        names = final.locked(at).file.features if pipeline.selects else []
        columns = np.array([column_of[name] for name in names], dtype=np.int64)
        chosen, counts = last.evidence.selections.of(at)
        frequency = np.bincount(chosen, counts, len(study.features))[columns] / last.splits
        own = {
            "pipeline": pd.array([pipeline.name] * len(names), dtype=str),
            "size": np.full(len(names), found.setup.candidates[at].size),
            "feature": pd.array(names, dtype=str),
            "frequency": frequency,
            **{name: tests[name][columns] if tests else np.nan for name in ("statistic", "p_maxt")},
        }
        parts.append(with_symbols(pd.DataFrame(own), columns, study))
    return pd.concat(parts, ignore_index=True)
