"""Fit any classifier by name, make calls with it, and turn it to and from JSON."""

from dataclasses import dataclass, replace
from functools import cache
from pkgutil import resolve_name

import numpy as np

from panelforge.core.shards import Document
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers import registry
from panelforge.methods.classifiers.base import Calls, Classifier, Products, Training, Weights
from panelforge.methods.classifiers.binary import compact
from panelforge.methods.classifiers.foreign import Foreign
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream


class _OneClass(Classifier):
    """Stands in when the training samples are all of one class."""

    @classmethod
    def learn(cls, options: ClassifierOptions, training: Training) -> Weights:
        return {}

    def call(self, x: Floats) -> Calls:
        zeros = np.zeros(len(x), dtype=np.int64)
        return Calls(
            np.zeros((len(x), 1)), zeros, np.zeros(len(x)), zeros > 0, np.ones((len(x), 1))
        )

    @classmethod
    def call_from_products(cls, options: ClassifierOptions, products: Products) -> Calls:
        return cls(options, 1, {}).call(products.matrix[len(products.design) :])


@cache
def _kind(name: str, n_classes: int) -> type[Classifier]:
    target = resolve_name(registry.entry(name).target)
    if n_classes == 1:
        return _OneClass
    kind: type[Classifier] = target if issubclass(target, Classifier) else Foreign
    return kind


@dataclass(frozen=True, eq=False)
class Fitted:
    classifier: Classifier
    present: Ints
    """The codes of the classes that it was trained on."""
    n_classes: int

    def predict(self, x: Floats) -> Calls:
        return _widened(self.classifier.call(x), self.present, self.n_classes)

    def pruned(self) -> tuple[Ints | None, "Fitted"]:
        """The columns that it reads, or None for all, and the same fit on just those."""
        whole, pruned = self.classifier, self.classifier.prune()
        if pruned is None:
            return None, self
        slim = type(whole)(whole.options, whole.n_classes, pruned[1])
        return pruned[0], replace(self, classifier=slim)

    def to_document(self) -> Document:
        options = self.classifier.options
        used = ("classifier", *registry.entry(options.classifier).options)
        return {
            "options": {key: getattr(options, key) for key in used},
            "trained_on": self.present.tolist(),
            "weights": {name: array.tolist() for name, array in self.classifier.stored().items()},
        }

    @classmethod
    def from_document(cls, document: Document, n_classes: int) -> "Fitted":
        options, present = ClassifierOptions.parse(document["options"]), document["trained_on"]
        weights = {name: np.array(array) for name, array in document["weights"].items()}
        if not present or present != [code for code in range(n_classes) if code in present]:
            raise ValueError("the classifier's classes are not the model's")
        kind = _kind(options.classifier, len(present))
        return cls(
            kind(options, len(present), weights), np.array(present, dtype=np.int64), n_classes
        )


def fit_classifier(
    options: ClassifierOptions,
    x: Floats,
    design: Design,
    stream: Stream,
    panels: Ints | None = None,
) -> Fitted:
    """Fit on scaled samples × features. A class that is absent is never called."""
    seen, present = compact(design)
    kind = _kind(options.classifier, len(present))
    weights = kind.learn(options, Training(x, seen, stream, panels))
    return Fitted(kind(options, len(present), weights), present, design.n_classes)


def call_from_products(
    options: ClassifierOptions, matrix: Floats, features: int, design: Design
) -> Calls:
    """Fit on the first samples of a matrix of inner products, and call the rest."""
    seen, present = compact(design)
    kind = _kind(options.classifier, len(present))
    calls = kind.call_from_products(options, Products(matrix, features, seen))
    return _widened(calls, present, design.n_classes)


def _widened(calls: Calls, present: Ints, n_classes: int) -> Calls:
    """Calls among the classes that were `present`, as calls among all."""
    if len(present) == n_classes:
        return calls

    def widen(columns: Floats, absent: float) -> Floats:
        wide = np.full((len(columns), n_classes), absent)
        wide[:, present] = columns
        return wide

    return Calls(
        widen(calls.scores, -np.inf),
        np.where(calls.predicted < 0, -1, present[calls.predicted]),
        calls.confidence,
        calls.sure,
        None if calls.probabilities is None else widen(calls.probabilities, 0.0),
    )
