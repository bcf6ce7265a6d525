"""The tables that sum the splits up."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from panelforge.core.shards import Document, Table, TableKind
from panelforge.methods import tally
from panelforge.methods.classifiers.base import NEW_CLUSTER
from panelforge.methods.comparison import compare, stability
from panelforge.methods.measures import flatten
from panelforge.tasks.validate.findings import Findings
from panelforge.tasks.validate.rows import named

_PERCENTAGES = (1, 10, 25, 50, 75, 100)
_SPLIT_RANGE = {"min": 0, "q025": 0.025, "median": 0.5, "q975": 0.975, "max": 1}


def all_tables(findings: Findings) -> list[Table]:
    frames: list[tuple[str, TableKind, pd.DataFrame]] = [
        ("performance", "measures", pd.DataFrame(_performance(findings))),
        ("selection", "feature_scores", _selection(findings)),
        ("stability", "measures", pd.DataFrame(_stability(findings))),
        ("comparison", "measures", pd.DataFrame(_comparison(findings))),
        ("classes", "measures", pd.DataFrame(_classes(findings))),
        ("confusion", "records", pd.DataFrame(_confusion(findings))),
        ("samples", "records", pd.concat(_samples(findings), ignore_index=True)),
    ]
    return [Table(f"validate/{name}", kind, rows) for name, kind, rows in frames if rows.shape[1]]


def _cell(findings: Findings, stage: int, panel: int) -> Document:
    pipeline, size = findings.setup.panels[panel]
    train_size = findings.setup.splits.train_sizes[stage]
    return {"pipeline": pipeline.name, "size": size, "train_size": train_size}


def _cells(findings: Findings) -> Iterator[tuple[int, int]]:
    for panel in range(len(findings.setup.panels)):
        yield from ((stage, panel) for stage in range(findings.last + 1))


def _number(value: float | None) -> float:
    return np.nan if value is None else value


def _performance(findings: Findings) -> Iterator[Document]:
    context, corrected = findings.setup.context, dict(findings.best)
    for stage, panel in _cells(findings):
        estimate = findings.estimates[stage][panel]
        chance, best = estimate.chance(), stage == findings.last and panel in corrected
        spread = estimate.split_quantiles(*_SPLIT_RANGE.values())
        yield {
            **_cell(findings, stage, panel),
            **flatten(estimate.measures(context.positive, findings.setup.spec.prevalence)),
            **({} if context.positive is None else {"positive": context.study.positive}),
            "corrected_accuracy": corrected[panel].value if best else np.nan,
            "majority_rate": chance["majority"],
            "proportional_chance": chance["proportional"],
            "p": _number(findings.p(stage, panel)),
            "splits": findings.setup.splits.per_stage,
            "predictions": int(estimate.tested.sum()),
            **{f"split_{name}": value for name, value in zip(_SPLIT_RANGE, spread, strict=True)},
        }


def _selection(findings: Findings) -> pd.DataFrame:
    setup, parts = findings.setup, []
    for stage, panel in _cells(findings):
        features, counts = findings.counts.selected(stage, panel)
        pipeline, size = setup.panels[panel]
        cell = (setup.pipelines.index(pipeline), size, setup.splits.train_sizes[stage])
        part = np.vstack([np.tile(np.array(cell)[:, None], len(counts)), features, counts])
        parts.append(part[:, np.argsort(-counts, kind="stable")])
    pipelines, sizes, train_sizes, features, counts = np.hstack(parts)
    return pd.DataFrame(
        {
            "pipeline": named(pipelines, [pipeline.name for pipeline in setup.pipelines]),
            "size": sizes,
            "train_size": train_sizes,
            "feature": named(features, setup.context.study.features),
            "count": counts,
            "frequency": counts / setup.splits.per_stage,
        }
    )


def _stability(findings: Findings) -> Iterator[Document]:
    signatures = findings.setup.splits.per_stage
    for stage, panel in _cells(findings):
        _, counts = findings.counts.selected(stage, panel)
        if len(counts):
            # Under a filter each split has its own pool, so all features are the common one.
            index = stability(counts, signatures, findings.counts.features)
            yield {
                **_cell(findings, stage, panel),
                "stability": _number(index),
                "mean_size": counts.sum() / signatures,
                "ever": len(counts),
                **{f"in_{at}": int((100 * counts >= at * signatures).sum()) for at in _PERCENTAGES},
            }


def _comparison(findings: Findings) -> Iterator[Document]:
    for (first, _), (second, _) in combinations(findings.best, 2):
        for stage, estimates in enumerate(findings.estimates):
            wins = findings.counts.wins(stage, first, second)
            losses, other = (
                findings.counts.wins(stage, second, first),
                _cell(findings, stage, second),
            )
            yield {
                **_cell(findings, stage, first),
                "other": other["pipeline"],
                "other_size": other["size"],
                "wins": wins,
                "ties": findings.setup.splits.per_stage - wins - losses,
                "losses": losses,
                **flatten({"difference": compare(estimates[first], estimates[second])}),
            }


def _classes(findings: Findings) -> Iterator[Document]:
    for panel, _ in findings.best:
        for code, name in enumerate(findings.setup.context.study.classes):
            measures = findings.estimates[-1][panel].of_class(code)
            defined = {key: measure for key, measure in measures.items() if measure is not None}
            yield {**_cell(findings, findings.last, panel), "class": name, **flatten(defined)}


def _confusion(findings: Findings) -> Iterator[Document]:
    names = [*findings.setup.context.study.classes, NEW_CLUSTER]
    for panel, _ in findings.best:
        cell, confusion = (
            _cell(findings, findings.last, panel),
            findings.estimates[-1][panel].confusion,
        )
        for (label, call), count in np.ndenumerate(confusion):
            if count or call < len(confusion):
                yield {**cell, "label": names[label], "predicted": names[call], "count": count}


def _samples(findings: Findings) -> Iterator[pd.DataFrame]:
    study = findings.setup.context.study
    names = np.array([*study.classes, NEW_CLUSTER])
    for panel, _ in findings.best:
        estimate = findings.estimates[-1][panel]
        rows = np.flatnonzero(estimate.tested)
        tested = estimate.tested[rows]
        yield pd.DataFrame(
            {
                **_cell(findings, findings.last, panel),
                "sample": [study.samples[row] for row in rows.tolist()],
                "label": names[estimate.design.labels[rows]],
                "count": tested,
                "error_rate": 1 - estimate.right[rows] / tested,
                "usual_call": names[estimate.tally.calls[rows].argmax(axis=1)],
                "mean_confidence": estimate.tally.marks[rows, tally.CONFIDENCE]
                / tally.ONE
                / tested,
            }
        )
