"""The classifiers that a job or a model may name. A name is looked up, never imported."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points

from panelforge.core.errors import InputError, suggestion

_HERE = "panelforge.methods.classifiers"
_SVM = ("c", "kernel", "gamma", "degree")


@dataclass(frozen=True)
class Entry:
    target: str
    """`module:Class` of a `Classifier`, or of an estimator with scikit-learn's interface."""
    options: tuple[str, ...] = ()
    """The settings that it reads."""
    machines: bool = False
    """It is made of binary classifiers, each of which can have its own features."""
    standardize: bool = True
    """False if it works on amplitudes, which must then not be standardised."""


BUILT_IN = {
    "dlda": Entry(f"{_HERE}.discriminant:DiagonalDiscriminant"),
    "knn": Entry(f"{_HERE}.voting:Neighbours", ("k", "distance", "multiclass"), machines=True),
    "weighted_voting": Entry(f"{_HERE}.voting:WeightedVoting", ("multiclass",), machines=True),
    "svm_ova": Entry(f"{_HERE}.support_vectors:SupportVectors", _SVM, machines=True),
    "svm_ap": Entry(f"{_HERE}.support_vectors:SupportVectors", _SVM, machines=True),
    "nsc": Entry(
        f"{_HERE}.discriminant:ShrunkenCentroids", ("threshold", "inner_folds", "inner_repeats")
    ),
    "mlhd": Entry(f"{_HERE}.discriminant:FullDiscriminant"),
    "cluster_map": Entry(f"{_HERE}.clusters:ClusterMap", standardize=False),
}


def entry(name: str) -> Entry:
    """A built-in classifier, else a plug-in, else one of scikit-learn's."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    target = _plug_ins().get(name)
    if target is None:
        known = _scikit_learn()
        qualified = name.startswith(("sklearn.", "sklearn:"))
        target = known.get(name.replace(":", ".").rpartition(".")[2] if qualified else name)
        if target is None:
            hint = suggestion(name, [*BUILT_IN, *_plug_ins(), *known])
            raise InputError(f"unknown classifier {name!r}. {hint}")
    return Entry(target, ("parameters",))


@cache
def _plug_ins() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group="panelforge.classifiers")}


@cache
def _scikit_learn() -> dict[str, str]:
    from sklearn.utils import all_estimators

    return {name: f"{kind.__module__}:{name}" for name, kind in all_estimators("classifier")}
