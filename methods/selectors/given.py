"""Selectors that do not look at the outcome."""

from collections.abc import Sequence

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.methods.arrays import Ints
from panelforge.methods.selectors.base import Panel, Selector
from panelforge.methods.steps import EVERY_OUTCOME, Shape, Training


class Everything(Selector):
    title = words = "all features"
    outcomes, sizes, takes_sizes, takes_covariates = EVERY_OUTCOME, None, False, True

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        return [Panel(np.arange(training.matrix.shape[1]))]

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        return 0.0


class Signature(Everything):
    title = words = "a given signature"
    keys = ("features",)
    caveat = (
        "The figures for a given signature hold only if its features were chosen on other samples "
        "than these."
    )

    def signature(self, features: Sequence[str]) -> Ints:
        column_of = {name: column for column, name in enumerate(features)}
        wanted = dict.fromkeys(self.options.features or ())
        if missing := [name for name in wanted if name not in column_of]:
            raise InputError(f"The matrix lacks features of the signature: {listing(missing, 50)}.")
        return np.array([column_of[name] for name in wanted])


class RandomPanel(Selector):
    title = words = "features drawn at random"
    outcomes, takes_covariates = EVERY_OUTCOME, True

    def path(self, training: Training, sizes: Sequence[int]) -> list[Panel]:
        random = training.stream.child("random panel").generator()
        drawn = random.choice(training.matrix.shape[1], sizes[-1], replace=False)
        return [Panel.leading(drawn, size) for size in sizes]

    def seconds(self, shape: Shape, sizes: Sequence[int]) -> float:
        return 1e-4
