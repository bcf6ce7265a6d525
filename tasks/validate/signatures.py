"""The locked models' features, with how often each was chosen and its own significance."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from panelforge.core.shards import Arrays, Progress
from panelforge.methods.markers.max_t import PermutationTest
from panelforge.methods.markers.statistics import Contrasts, Statistic
from panelforge.methods.resampling.permutations import Labellings
from panelforge.methods.streams import Stream
from panelforge.tasks.analysis import LONGEST_SHARD, summed
from panelforge.tasks.annotation import with_symbols
from panelforge.tasks.context import Context
from panelforge.tasks.evaluation.conclusion import Conclusion
from panelforge.tasks.overview import scaling_of_all


def runs_of_permutations(context: Context, permutations: int) -> Iterator[tuple[range, float]]:
    """Each with its seconds. Every run lays the matrix out again, so they are long."""
    cells, units = context.study.values.size, min(Labellings.of(context.design).total, permutations)
    reading, each = 2e-8 * cells, cells * (1.5e-11 if context.outcome.outputs == 2 else 5e-11)
    count = min(units, math.ceil(units * each / max(LONGEST_SHARD / 2, reading)))
    for start, stop in pairwise(units * at // count for at in range(count + 1)):
        yield range(start, stop), reading + (stop - start) * each


def significance(
    context: Context, permutations: int, run: range, earlier: Sequence[Arrays], progress: Progress
) -> Arrays:
    """A run's counts. The last adds the `earlier` ones, and gives every feature's t, or F for
    many classes, and its maxT p; NaN for those filtered out."""
    design, features = context.design, scaling_of_all(context).features
    statistic: Statistic = "t" if design.n_classes == 2 else "f"
    values, stream = context.profiles.floored(features), Stream(context.seed, ("markers",))
    contrasts = Contrasts(values, design.labels, design.n_classes, statistic)
    test = PermutationTest(contrasts, Labellings.of(design), stream, permutations, ranks=0)
    counts = test.count(run, lambda share: progress("the signature's permutations"))
    if run.stop < test.units:
        return counts
    scores, p = np.full((2, len(context.study.features)), np.nan)
    scores[features] = contrasts.scores(test.squares)[0]
    p[features] = test.significance(summed([*earlier, counts])).p_maxt[0]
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
