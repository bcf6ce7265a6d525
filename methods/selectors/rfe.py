"""Recursive feature elimination by linear SVMs."""

from collections.abc import Sequence

from panelforge.methods.classifiers.binary import contrasts_of, signs_of, solving_seconds
from panelforge.methods.classifiers.support_vectors import SupportVectors
from panelforge.methods.kernels import rfe
from panelforge.methods.kernels.svm import check_samples
from panelforge.methods.options import StepOptions
from panelforge.methods.selectors.base import Panel, Selector
from panelforge.methods.steps import Shape, Training


class Elimination(Selector):
    title = "recursive feature elimination"
    words = "recursive feature elimination by linear SVMs, a tenth at a time (Guyon et al. 2002)"
    keys = ("c", "per_classifier")

    def stop_at(self, sizes: Sequence[int]) -> int:
        """Smaller panels take the features of largest weight at this size."""
        return sizes[-1]

    @classmethod
    def refuse(cls, options: StepOptions, shape: Shape) -> None:
        check_samples(shape.samples)

    def prefers_own_features(self) -> bool:
        return issubclass(self.model, SupportVectors)

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        design, options = training.design, self.options
        signs = signs_of(self.model.scheme(options), design.labels, design.n_classes)
        rank = rfe.rank_per_classifier if options.per_classifier else rfe.rank_jointly
        ranking = rank(training.matrix, signs, options.c, self.stop_at(sizes))
        return [Panel.leading(ranking, size) for size in sizes]

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        scheme, cells = self.model.scheme(self.options), shape.samples * shape.features
        svms = len(contrasts_of(scheme, shape.outputs))
        share, paths = (
            2 / shape.outputs if scheme == "ap" else 1,
            svms if self.options.per_classifier else 1,
        )
        products = 3e-11 * cells * shape.samples * (1 + paths * share**2)
        rounds = 60 * (paths * 1e-4 + solving_seconds(scheme, shape))
        return products + rounds + 2e-9 * cells * (1 + svms * share)


class FullElimination(Elimination):
    """It goes on to the smallest size, so that each panel is the one that size alone would get."""

    def stop_at(self, sizes: Sequence[int]) -> int:
        return sizes[0]
