"""The genetic search as a scikit-learn selector."""

from dataclasses import replace
from typing import Any

from panelforge.core.errors import InputError
from panelforge.methods.estimators.selectors import PanelSelector
from panelforge.methods.pipelines.options import PipelineOptions
from panelforge.methods.selectors.genetic import GUIDED_GENERATIONS, GUIDED_POPULATION, Genetic


class GeneticSelector(PanelSelector):
    """One run of the default search, on three islands. `panel_` is in column order.

    Parameters
    ----------
    size : features to keep.
    classifier, c : the model that the panel is for. Only "cluster_map" changes the fitness.
    generations, population : of each island.
    random_state : fixes the search.
    """

    def __init__(
        self,
        size: int = 40,
        *,
        classifier: str = "svm_ap",
        c: float = 1.0,
        generations: int = GUIDED_GENERATIONS,
        population: int = GUIDED_POPULATION,
        random_state: Any = None,
    ) -> None:
        self.size = size
        self.classifier = classifier
        self.c = c
        self.generations = generations
        self.population = population
        self.random_state = random_state

    def _selector(self, size: int) -> Genetic:
        if self.generations < 1 or self.population < 2:
            raise InputError("The search needs a generation and a population of two, or more.")
        options = PipelineOptions.parse({"classifier": self.classifier, "c": self.c})
        plan = Genetic(options).plan([size])
        rules = plan.strategy.rules._replace(population=int(self.population))
        schedule = replace(plan.strategy.schedule, generations=int(self.generations))
        return Genetic(
            options, replace(plan, strategy=replace(plan.strategy, rules=rules, schedule=schedule))
        )
