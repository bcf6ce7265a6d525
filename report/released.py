"""Jobs stored by release 0.1.0, in the shape that the report reads today."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from panelforge.core.measure import flatten
from panelforge.core.results import JobResults
from panelforge.core.shards import Document
from panelforge.report.reading import measures_of, rows_of, texts

_NO_METHODS = "Release 0.1.0 stored no account of this analysis; its settings are given below."
_BASELINES = {
    "rfe": "recursive elimination",
    "filter": "the best features one by one",
    "all": "all features",
    "random": "random panels",
}


def upgraded(results: JobResults) -> JobResults:
    if results.numerics > 1:
        return results
    documents = dict(results.documents)
    for name, summary in results.summaries.items():
        documents[f"{name}/summary"] = {"methods": _NO_METHODS} | summary
    for name, upgrade in (("validate", _validate), ("search", _search)):
        if name in results.summaries:
            summary = documents[f"{name}/summary"]
            fields, figures = upgrade(results, summary)
            chance = summary.get("chance")
            fields["chance"] = chance and chance | {"value": chance["majority"]}
            documents[f"{name}/summary"] = summary | fields
            documents[f"{name}/figures/held_out"] = figures

    def read_parts(table: str) -> Iterator[pd.DataFrame]:
        for part in results.read_parts(table):
            if table == "search/features":  # these took the runs for independent evidence
                part = part.drop(columns=["frequency", "p", "fdr"], errors="ignore")
            if table == "validate/comparison":
                part = part.rename(columns=lambda name: name.replace("diff", "accuracy_diff"))
            yield part

    return replace(results, documents=documents, read_parts=read_parts)


def _validate(results: JobResults, summary: Document) -> tuple[Document, Document]:
    winner, stored = summary["pipeline"], results.documents["validate/figures/calls"]
    pipelines = []
    for own in summary["pipelines"]:  # each with its own figure, not one corrected for its size
        cell = {"pipeline": own["pipeline"], "size": own["size"]}
        rows = rows_of(results, "validate/performance", **cell, train_size=summary["train_size"])
        pipelines.append(cell | {"title": own["pipeline"]} | flatten(measures_of(rows)[0]))
    signature = rows_of(results, "validate/signature", pipeline=winner, size=summary["size"])
    calls = next(own for own in stored["pipelines"] if own["pipeline"] == winner)
    figures = calls | {"classes": stored["classes"], "roc": _curves(calls["roc"])}
    if null := results.documents.get("validate/figures/null"):
        figures["null"] = {"x": null["accuracy"], "y": null["count"]}
        figures["observed"] = null["observed"]
    fields = {
        "title": winner,
        "contenders": summary["candidates"],
        "pipelines": pipelines,
        "panel": texts(signature, "feature"),
    }
    return fields, figures


def _search(results: JobResults, summary: Document) -> tuple[Document, Document]:
    figures = dict(results.documents.get("search/figures/held_out", {}))
    figures["roc"] = _curves({summary["positive"]: figures["roc"]} if figures.get("roc") else {})
    null = rows_of(results, "search/permutations")
    if len(null) and summary["accuracy"] is not None:
        figures["null"] = {"x": null["accuracy"].tolist(), "y": [1] * len(null)}
        figures["observed"] = summary["accuracy"]
    baselines = summary.get("baselines") or {}
    fields = {
        "title": "a genetic search",
        "size": len(summary["panel"]),
        "baselines": {name: own | {"title": _BASELINES[name]} for name, own in baselines.items()},
    }
    return fields, figures


def _curves(by_class: Document) -> Document:
    return {name: {"x": own["fpr"], "y": own["tpr"]} for name, own in by_class.items()}
