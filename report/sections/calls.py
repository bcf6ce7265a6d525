"""What `validate` and `search` both show of held-out calls, and how they name a classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from panelforge.core.shards import Document
from panelforge.report.blocks import Listing, Score, Section
from panelforge.report.plots import calls as plots
from panelforge.report.wording import interval, p_value, series

_MEASURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "ppv_at_prevalence": "Positive, at the given prevalence",
    "npv_at_prevalence": "Negative, at the given prevalence",
    "auc": "Area under the ROC curve",
    "brier": "Brier score",
    "top2_accuracy": "Right within the top two",
    "top3_accuracy": "Right within the top three",
    "high_confidence_share": "Calls of high confidence",
    "high_confidence_accuracy": "Accuracy of those",
    "low_confidence_accuracy": "Accuracy of the others",
    "new_cluster_rate": "Called a new cluster",
}
_CLASSIFIERS = {
    "dlda": "diagonal linear discriminant analysis",
    "mlhd": "a linear discriminant on the full pooled covariance",
    "knn": "{k} nearest neighbours ({distance})",
    "weighted_voting": "weighted voting",
    "svm_ova": "one-versus-all support vector machines ({kernel} kernel, C = {c:g})",
    "svm_ap": "all-pairs support vector machines ({kernel} kernel, C = {c:g})",
    "nsc": "nearest shrunken centroids",
    "cluster_map": "a cluster map after Petricoin",
}
_MOST_CONFUSED_CLASSES = 80

INTERVALS = (
    "Intervals are 95% Clopper–Pearson intervals on the number of independent samples tested, "
    "widened where training sets overlap."
)


def classifier(options: Document) -> str:
    name = options["classifier"]
    if name in _CLASSIFIERS:
        return _CLASSIFIERS[name].format_map(options)
    parameters = series(f"{key} = {value}" for key, value in options["parameters"].items())
    return f"{name} ({parameters})" if parameters else str(name)


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.to_dict("records")


def score(
    name: str, row: Mapping[str, Any], measure: str = "accuracy", *, main: bool = False
) -> Score:
    return Score(name, row[measure], row[f"{measure}_low"], row[f"{measure}_high"], main)


def measures(title: str, caption: str, found: Document, positive: str | None) -> Listing:
    if positive is not None:
        caption += f" The positive class is {positive}."
    rows = [[name, interval(found, key)] for key, name in _MEASURES.items() if key in found]
    return Listing(title, caption, ["Measure", ">Value (95% interval)"], rows)


def add_figures(
    section: Section, calls: Document, classes: Sequence[str], curves: Mapping[str, Document]
) -> None:
    if len(classes) <= _MOST_CONFUSED_CLASSES:
        caption = "Percent of each true class’s held-out calls, pooled over all splits."
        section.chart(
            "confusion",
            "Where the calls went",
            caption,
            plots.confusion,
            calls["confusion"],
            classes,
        )
    caption = "Confidence is useful if wrong calls gather to the left of right ones."
    section.chart(
        "confidence",
        "Confidence of right and wrong calls",
        caption,
        plots.confidence,
        calls["confidence"],
    )
    if curves:
        caption = "Each class against the rest. " if len(classes) > 2 else ""
        caption += "The area is in brackets: 1 is perfect, and the dotted line’s 0.5 is chance."
        section.chart("roc", "ROC curve" + "s" * (len(curves) > 1), caption, plots.roc, curves)


def trend(tests: Document | None) -> str:
    if not tests:
        return ""
    return (
        f" For a trend, p = {p_value(tests['cochran_armitage_p'])} (Cochran–Armitage) and "
        f"{p_value(tests['jonckheere_p'])} (Jonckheere)."
    )
