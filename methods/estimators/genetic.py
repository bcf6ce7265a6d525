"""The genetic search as a scikit-learn selector."""

from typing import Any

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.estimators.labelled import stream_of
from panelforge.methods.estimators.selectors import PanelSelector
from panelforge.methods.genetic.select import select_panel
from panelforge.methods.resampling.design import Design


class GeneticSelector(PanelSelector):
    """One run of the default search, on three islands. `panel_` is in column order."""

    def __init__(
        self,
        size: int = 40,
        *,
        classifier: str = "svm_ap",
        c: float = 1.0,
        generations: int = 200,
        population: int = 20,
        random_state: Any = None,
    ) -> None:
        self.size = size
        self.classifier = classifier
        self.c = c
        self.generations = generations
        self.population = population
        self.random_state = random_state

    def _select(self, x: Floats, design: Design, size: int) -> Ints:
        if self.generations < 1 or self.population < 2:
            raise InputError("The search needs a generation and a population of two, or more.")
        options = ClassifierOptions.parse({"classifier": self.classifier, "c": self.c})
        budget = {"generations": int(self.generations), "population": int(self.population)}
        return select_panel(x, design, size, options, stream_of(self.random_state), **budget)
