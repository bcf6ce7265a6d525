"""The answer in words and figures, and the documents that the report draws."""

from collections.abc import Iterator

import numpy as np

from panelforge.core.errors import listing
from panelforge.core.shards import Document
from panelforge.methods import diagnostics
from panelforge.methods.measures import flatten
from panelforge.tasks.confounding import describe_batches
from panelforge.tasks.validate.findings import NULL_STEPS, Findings

_STRONG_CONFOUNDING = 0.5
_FEW_GROUPS = 5


def summarise(findings: Findings) -> Document:
    setup, (panel, corrected) = findings.setup, findings.winner
    context, estimate = setup.context, findings.estimates[-1][panel]
    pipeline, size = setup.panels[panel]
    absent = zip(context.study.classes, findings.arrays["absent"].tolist(), strict=True)
    summary = {
        "scheme": setup.spec.scheme,
        "splits": len(setup.splits),
        "train_size": setup.splits.train_sizes[-1],
        "candidates": len(setup.panels),
        "pipeline": pipeline.name,
        "size": size,
        **flatten({"accuracy": corrected}),
        "positive": context.study.positive,
        "uncorrected": flatten(estimate.measures(context.positive, setup.spec.prevalence)),
        "chance": estimate.chance() | {"p": findings.winner_p},
        "permutations": setup.spec.permutations,
        "pipelines": [
            {
                "pipeline": own.name,
                "size": setup.panels[best][1],
                **flatten({"accuracy": measure}),
                "uncorrected_accuracy": findings.estimates[-1][best].accuracy.value,
                "model": f"validate/models/{own.name}.json",
            }
            for own, (best, measure) in zip(setup.pipelines, findings.best, strict=True)
        ],
        "absent_classes": {name: count for name, count in absent if count},
        "constant_features": float(findings.arrays["constant"][0] / len(setup.splits)),
        "power": _power(findings),
        "trend": _trend(findings),
    }
    words = {"headline": _headline(findings, summary), "warnings": _warnings(findings, summary)}
    return {name: list(sentences) for name, sentences in words.items()} | summary


def _power(findings: Findings) -> Document | None:
    """Of an exact one-sided test at 5%, for each class's tested groups."""
    rates, estimate = findings.setup.spec.power, findings.estimates[-1][0]
    if rates is None:
        return None
    design, classes = estimate.design, findings.setup.context.study.classes
    tested = [
        design.groups[(design.labels == c) & (estimate.tested > 0)] for c in range(len(classes))
    ]
    return {
        name: diagnostics.binomial_power(len(np.unique(groups)), *rates)
        for name, groups in zip(classes, tested, strict=True)
    }


def _trend(findings: Findings) -> Document | None:
    """The winner's share of positive calls over an ordered column. A group counts once a level."""
    spec, context = findings.setup.spec, findings.setup.context
    if spec.trend is None or spec.trend_order is None:
        return None
    estimate = findings.estimates[-1][findings.winner[0]]
    column, shares = np.array(context.study.sample_columns[spec.trend]), []
    for level in spec.trend_order:
        tested = estimate.by_group(estimate.tested * (column == level))
        called = estimate.by_group(estimate.tally.calls[:, context.positive] * (column == level))
        shares.append(called[tested > 0] / tested[tested > 0])
    positive, totals = [int((own > 0.5).sum()) for own in shares], [len(own) for own in shares]
    enough = np.count_nonzero(totals) > 1
    return {
        "column": spec.trend,
        "levels": list(spec.trend_order),
        "called_positive": positive,
        "tested": totals,
        "cochran_armitage_p": diagnostics.cochran_armitage(positive, totals)[1] if enough else None,
        "jonckheere_p": diagnostics.jonckheere(shares)[1] if enough else None,
    }


def _protocol(findings: Findings) -> str:
    spec, splits = findings.setup.spec, findings.setup.splits
    trained = splits.train_sizes[-1]
    return {
        "mccv": f"{splits.per_stage:,} random splits that train on {trained} samples",
        "kfold": f"{spec.repeats} × {spec.folds}-fold cross-validation",
        "loo": f"leaving out one {'group' if splits.design.grouped else 'sample'} at a time",
        "batch": f"leaving out each of {splits.per_stage} batches",
        "holdout": f"a test set of {len(splits.design) - trained} samples",
    }[str(spec.scheme)]


def _headline(findings: Findings, summary: Document) -> Iterator[str]:
    corrected, chance, plain = findings.winner[1], summary["chance"], summary["uncorrected"]
    pipeline = findings.setup.panels[findings.winner[0]][0]
    several = pipeline.spec.per_classifier and findings.setup.splits.design.n_classes > 2
    features = f"{summary['size']:,} feature{'s' * (summary['size'] > 1)}"
    winner = f"{pipeline.name} on {features}{' per classifier' if several else ''}"
    yield f"Held-out accuracy is {corrected} for {winner}, by {_protocol(findings)}."
    if summary["candidates"] > 1:
        yield (
            f"It was the best of {summary['candidates']} pipelines and sizes, and that figure is "
            f"corrected for the choice; uncorrected it is {plain['accuracy']:.1%}."
        )
    if "sensitivity" in plain and "specificity" in plain:
        yield (
            f"With {summary['positive']} as positive, sensitivity is {plain['sensitivity']:.0%} "
            f"and specificity {plain['specificity']:.0%}"
            f"{', both uncorrected' if summary['candidates'] > 1 else ''}."
        )
    test = ""
    if summary["permutations"]:
        test = f"; against {summary['permutations']:,} label shuffles, P = {chance['p']:.2g}"
    elif chance["p"] is not None:
        test = f"; against that, P = {chance['p']:.2g}"
    yield f"Always calling the largest class would score {chance['majority']:.1%}{test}."


def _warnings(findings: Findings, summary: Document) -> Iterator[str]:
    setup, chance = findings.setup, summary["chance"]
    design, study = setup.splits.design, setup.context.study
    if summary["accuracy_low"] <= chance["majority"]:
        hint = " Set validate.permutations to test it." if chance["p"] is None else ""
        yield f"The accuracy is not clearly above that of always calling the largest class.{hint}"
    if absent := summary["absent_classes"]:
        where = listing(
            f"{name} ({count:,} of {summary['splits']:,})" for name, count in absent.items()
        )
        yield f"Some splits had no training sample of a class, so could not call it: {where}."
    groups = (design.classes_by(design.groups) > 0).sum(axis=0)
    if few := [
        name for name, count in zip(study.classes, groups, strict=True) if count < _FEW_GROUPS
    ]:
        yield f"Fewer than {_FEW_GROUPS} independent samples stand for {listing(few)}."
    batches = describe_batches(setup.original)
    if batches and batches["cramers_v"] >= _STRONG_CONFOUNDING and setup.spec.scheme != "batch":
        yield (
            f"The batch alone gives the class with {batches['accuracy_from_batch']:.0%} accuracy, "
            'so a pipeline may be learning the batch. Try scheme = "batch".'
        )
    second = setup.original.study.holdout
    if second is not None and setup.context is not setup.original:
        aside = len(setup.original.study.samples) + len(second.samples) - len(study.samples)
        if aside:
            yield f"{aside} second-cohort samples of no training class were not tested."


def figures(findings: Findings) -> dict[str, Document]:
    setup, study = findings.setup, findings.setup.context.study
    positive = setup.context.positive
    codes = range(len(study.classes)) if positive is None else [positive]
    calls = []
    for pipeline, (panel, _) in zip(setup.pipelines, findings.best, strict=True):
        estimate = findings.estimates[-1][panel]
        curves = {study.classes[code]: estimate.roc(code) for code in codes}
        calls.append(
            {
                "pipeline": pipeline.name,
                "size": setup.panels[panel][1],
                "confusion": estimate.confusion.tolist(),
                "confidence": estimate.confidence_histogram(),
                "roc": {name: curve for name, curve in curves.items() if curve},
            }
        )
    documents: dict[str, Document] = {"calls": {"classes": study.classes, "pipelines": calls}}
    if setup.spec.permutations:
        steps = np.flatnonzero(findings.arrays["null.steps"])
        documents["null"] = {
            "accuracy": (steps / NULL_STEPS).tolist(),
            "count": findings.arrays["null.steps"][steps].tolist(),
            "observed": findings.estimates[-1][findings.winner[0]].accuracy.value,
            "p": findings.winner_p,
        }
    return documents
