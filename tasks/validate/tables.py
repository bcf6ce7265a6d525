"""The tables that sum the splits up."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from panelforge.core.measure import flatten
from panelforge.core.shards import Document, TableKind
from panelforge.methods.outcomes.choice import stability
from panelforge.methods.outcomes.class_measures import ClassEstimate
from panelforge.methods.outcomes.predictions import NEW_CLUSTER
from panelforge.tasks.annotation import with_symbols
from panelforge.tasks.evaluation.conclusion import Conclusion, chance_of
from panelforge.tasks.evaluation.rows import frame, stacked
from panelforge.tasks.evaluation.verdict import Trialled

_PERCENTAGES = (1, 10, 25, 50, 75, 100)
_SPLIT_RANGE = {"min": 0, "q025": 0.025, "median": 0.5, "q975": 0.975, "max": 1}

Frames = dict[tuple[str, TableKind], pd.DataFrame | None]


def summing_up(found: Conclusion, shown: Trialled) -> Frames:
    """`shown` is the test cohorts if there are any, or else the last stage."""
    stages = found.discovery.stages
    measured = [shown] if found.tested else stages
    frames: Frames = {
        ("performance", "measures"): pd.DataFrame(_performance(found, measured)),
        ("discovery", "measures"): pd.DataFrame(
            _performance(found, stages if found.tested else [])
        ),
        ("cohorts", "measures"): found.cohorts_table(),
        ("selection", "feature_scores"): _selection(found),
        ("stability", "measures"): pd.DataFrame(_stability(found)),
        ("comparison", "measures"): pd.DataFrame(_comparison(found, measured)),
        ("permutations", "measures"): found.null_table(shown),
    }
    estimates = {at: shown.estimates[at] for at in found.locked_candidates.values()}
    calls = [
        (_cell(found, shown, at), own)
        for at, own in estimates.items()
        if isinstance(own, ClassEstimate)
    ]
    if calls:
        names = [*found.study.classes, NEW_CLUSTER]
        frames["classes", "measures"] = pd.DataFrame(
            row for own in calls for row in _classes(*own, names)
        )
        frames["confusion", "records"] = pd.DataFrame(
            row for own in calls for row in _confusion(*own, names)
        )
        frames["samples", "records"] = pd.concat(
            [_samples(*own, names, shown.ids) for own in calls], ignore_index=True
        )
    return frames


def _cell(found: Conclusion, stage: Trialled, candidate: int) -> Document:
    pipeline, size = found.setup.candidates[candidate]
    return {"pipeline": pipeline.name, "size": size, "train_size": stage.train_size}


def _cells(found: Conclusion, stages: Sequence[Trialled]) -> Iterator[tuple[Trialled, int]]:
    return ((stage, at) for at in range(len(found.setup.candidates)) for stage in stages)


def _number(value: float | None) -> float:
    return np.nan if value is None else value


def _performance(found: Conclusion, stages: Sequence[Trialled]) -> Iterator[Document]:
    name, choices = found.outcome.split_measure, found.discovery.choices
    for stage, at in _cells(found, stages):
        estimate, pipeline = stage.estimates[at], found.setup.candidates[at].pipeline
        chance, fair = chance_of(stage.outcome, estimate, stage.p(at)), None
        if at == found.locked_candidates[pipeline] and stage is stages[-1]:
            fair = (estimate if stage.scheme == "holdout" else choices[pipeline]).statistics.get(
                name
            )
        rates = {"majority_rate": chance.majority, "proportional_chance": chance.proportional}
        spread = estimate.split_quantiles(*_SPLIT_RANGE.values())
        yield {
            **_cell(found, stage, at),
            "size": found.discovery.stated_size(at),
            **flatten(estimate.measures),
            **({"positive": found.study.positive} if found.study.positive else {}),
            f"corrected_{name}": fair.value if fair else np.nan,
            **(rates if chance.majority is not None else {}),
            "p": _number(chance.p),
            "splits": stage.splits,
            "predictions": int(estimate.sums.tested.sum()),
            **{f"split_{end}": value for end, value in zip(_SPLIT_RANGE, spread, strict=True)},
        }


def _selection(found: Conclusion) -> pd.DataFrame:
    setup, parts = found.setup, []
    for stage, at in _cells(found, found.discovery.stages):
        features, counts = stage.evidence.selections.of(at)
        order = np.argsort(-counts, kind="stable")
        cell = _cell(found, stage, at) | {
            "pipeline": setup.pipelines.index(setup.candidates[at].pipeline)
        }
        own = {
            "feature": features[order],
            "count": counts[order],
            "frequency": counts[order] / stage.splits,
        }
        parts.append({name: np.full(len(order), value) for name, value in cell.items()} | own)
    columns = stacked(parts)
    names = {"pipeline": [own.name for own in setup.pipelines], "feature": found.study.features}
    return with_symbols(frame(columns, names), columns["feature"], found.study)


def _stability(found: Conclusion) -> Iterator[Document]:
    for stage, at in _cells(found, found.discovery.stages):
        _, counts = stage.evidence.selections.of(at)
        if len(counts):
            # Under a filter each split has its own pool, so all features are the common one.
            index = stability(counts, stage.splits, len(found.study.features))
            yield {
                **_cell(found, stage, at),
                "stability": _number(index),
                "mean_size": counts.sum() / stage.splits,
                "ever": len(counts),
                **{
                    f"in_{at}": int((100 * counts >= at * stage.splits).sum())
                    for at in _PERCENTAGES
                },
            }


def _comparison(found: Conclusion, stages: Sequence[Trialled]) -> Iterator[Document]:
    """`difference` is in the measure that a split is given; the main one's follows it."""
    outcome = found.outcome
    for first, second in combinations(found.locked_candidates.values(), 2):
        for stage in stages:
            wins, other = stage.evidence.totals.wins, _cell(found, stage, second)
            names = {
                "difference": outcome.split_measure,
                f"{outcome.measure}_difference": outcome.measure,
            }
            gaps = {column: stage.gap(first, second, name) for column, name in names.items()}
            yield {
                **_cell(found, stage, first),
                "other": other["pipeline"],
                "other_size": other["size"],
                "wins": wins[first, second],
                "ties": stage.splits - wins[first, second] - wins[second, first],
                "losses": wins[second, first],
                **flatten({column: gap for column, gap in gaps.items() if gap}),
            }


def _classes(cell: Document, estimate: ClassEstimate, names: list[str]) -> Iterator[Document]:
    for code, name in enumerate(names[:-1]):
        defined = {key: own.measure for key, own in estimate.of_class(code).items() if own}
        yield {**cell, "class": name, **flatten(defined)}


def _confusion(cell: Document, estimate: ClassEstimate, names: list[str]) -> Iterator[Document]:
    for (label, call), count in np.ndenumerate(estimate.confusion):
        if count or call < len(names) - 1:
            yield {**cell, "label": names[label], "predicted": names[call], "count": count}


def _samples(
    cell: Document, estimate: ClassEstimate, names: list[str], ids: Sequence[str]
) -> pd.DataFrame:
    sums, rows = estimate.sums, np.flatnonzero(estimate.sums.tested)
    return pd.DataFrame(
        {
            **cell,
            "sample": np.array(ids)[rows],
            "label": np.array(names)[estimate.design.labels[rows]],
            "count": sums.tested[rows].astype(np.int64),
            "error_rate": 1 - estimate.right[rows] / sums.tested[rows],
            "usual_call": np.array(names)[sums.calls[rows].argmax(axis=1)],
            "mean_confidence": sums.confidence[rows] / sums.tested[rows],
        }
    )
