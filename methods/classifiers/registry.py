"""The models that a job or a model file may name. A name is looked up, never imported."""

from __future__ import annotations

from functools import cache
from importlib.metadata import EntryPoint, entry_points, version
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from panelforge.core.errors import InputError, suggestion

if TYPE_CHECKING:
    from panelforge.methods.classifiers.base import Predictor

_HERE = "panelforge.methods.classifiers"
BUILT_IN = {
    "dlda": "discriminant:DiagonalDiscriminant",
    "lda": "lda:ShrunkenDiscriminant",
    "logistic": "logistic:Logistic",
    "knn": "voting:Neighbours",
    "weighted_voting": "voting:WeightedVoting",
    "svm_ova": "support_vectors:OneVersusAll",
    "svm_ap": "support_vectors:AllPairs",
    "nsc": "discriminant:ShrunkenCentroids",
    "mlhd": "discriminant:FullDiscriminant",
    "cluster_map": "clusters:ClusterMap",
    "lasso": "regression:OwnFit",
    "cox": "regression:RidgeCox",
    "linear": "regression:RidgeRegression",
}


def target(name: str) -> str:
    """`module:Class` of a built-in model, else of a plug-in, else of one of scikit-learn's."""
    if name in BUILT_IN:
        return f"{_HERE}.{BUILT_IN[name]}"
    if name in _plug_ins():
        return _plug_ins()[name].value
    known = _scikit_learn()
    qualified = name.startswith(("sklearn.", "sklearn:"))
    found = known.get(name.replace(":", ".").rpartition(".")[2] if qualified else name)
    if found is None:
        hint = suggestion(name, [*BUILT_IN, *_plug_ins(), *known])
        raise InputError(f"unknown classifier {name!r}. {hint}")
    return found


@cache
def model_class(name: str) -> type[Predictor]:
    found = resolve_name(target(name))
    ours = issubclass(found, resolve_name(f"{_HERE}.base:Predictor"))
    kind: type[Predictor] = found if ours else resolve_name(f"{_HERE}.foreign:Foreign")
    return kind


def packages(name: str) -> dict[str, str]:
    """The versions of other people's code on which this model's results depend."""
    if name in BUILT_IN:
        return {}
    dist = _plug_ins()[name].dist if name in _plug_ins() else None
    return {"scikit-learn": version("scikit-learn")} | ({dist.name: dist.version} if dist else {})


@cache
def _plug_ins() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="panelforge.classifiers")}


@cache
def _scikit_learn() -> dict[str, str]:
    from sklearn.utils import all_estimators

    return {name: f"{kind.__module__}:{name}" for name, kind in all_estimators("classifier")}
