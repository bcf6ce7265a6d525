"""An estimate with its 95% interval, and how each measure is named and written."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_ENDS = ("", "_low", "_high")

TITLES = {
    "auc": "AUC",
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    "ppv_at_prevalence": "positive predictive value at the given prevalence",
    "npv_at_prevalence": "negative predictive value at the given prevalence",
    "top2_accuracy": "right within the top two",
    "top3_accuracy": "right within the top three",
    "high_confidence_share": "calls of high confidence",
    "high_confidence_accuracy": "accuracy of confident calls",
    "low_confidence_accuracy": "accuracy of the other calls",
    "new_cluster_rate": "called a new cluster",
    "c_index": "Harrell’s C",
    "uno_c": "Uno’s C",
    "horizon_auc": "AUC at the horizon",
    "brier": "Brier score",
    "r2": "R²",
    "mean_error": "mean absolute error",
}
"""Every measure, in the order in which it is shown."""
_NOT_PERCENTS = {"auc", "c_index", "uno_c", "horizon_auc", "brier", "r2", "mean_error"}


class Measure(NamedTuple):
    value: float
    low: float
    high: float

    def written(self, name: str) -> str:
        """Such as "0.81 (95% interval 0.70 to 0.89)", for the measure of that name."""
        value, low, high = (written(name, end) for end in self)
        return f"{value} (95% interval {low} to {high})"


def written(name: str, value: float) -> str:
    if name not in _NOT_PERCENTS:
        return f"{min(value, 0.999):.1%}" if 0.995 <= value < 1 - 1e-9 else f"{value:.0%}"
    return f"{value:,.4g}" if name == "mean_error" else f"{value:z.2f}".replace("-", "−")


def flatten(measures: Mapping[str, Measure]) -> dict[str, float]:
    """`accuracy`, `accuracy_low`, `accuracy_high` and so on, for a table row or a summary."""
    return {
        name + suffix: float(end)
        for name, measure in measures.items()
        for suffix, end in zip(_ENDS, measure, strict=True)
    }


def measures_in(row: Mapping[str, Any]) -> dict[str, Measure]:
    """The way back from `flatten`, leaving out what is missing."""
    ends = {name: [row.get(name + suffix) for suffix in _ENDS] for name in TITLES}
    known = {name: own for name, own in ends.items() if all(x is not None and x == x for x in own)}
    return {name: Measure._make(own) for name, own in known.items()}
