"""The search as a selector, and the choices that follow from the classifier."""

from typing import Literal

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.genetic import scorers
from panelforge.methods.genetic.costs import evaluation_seconds, setup_seconds
from panelforge.methods.genetic.islands import Schedule
from panelforge.methods.genetic.operators import Breeding
from panelforge.methods.genetic.search import Search, Strategy
from panelforge.methods.kernels.svm import Kernel
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream


def scorer_for(options: ClassifierOptions, x: Floats, design: Design) -> scorers.Scorer:
    """A classifier with no leave-one-out kernel of its own is stood in for by all-pairs SVMs."""
    match options.classifier:
        case "dlda" | "mlhd":
            return scorers.GaussianScorer(x, design, diagonal=options.classifier == "dlda")
        case "knn":
            return scorers.NeighbourScorer(x, design, options.k, options.distance == "correlation")
        case "cluster_map":
            return scorers.ClusterMapScorer(x, design)
    kernel = Kernel(options.kernel, options.gamma, options.degree)
    return scorers.SvmScorer(x, design, options.c, kernel)


def default_fitness(options: ClassifierOptions) -> Literal["guided", "accuracy"]:
    """The guide looks at class means, which is not what these classifiers are chosen for."""
    curved = options.classifier == "cluster_map" or options.kernel != "linear"
    return "accuracy" if curved else "guided"


def selector_strategy(
    options: ClassifierOptions, size: int, generations: int = 200, population: int = 20
) -> Strategy:
    schedule = Schedule(generations, 3, max(1, generations // 5), 2, None)
    rules = Breeding(population, size, size, 2, 0.8, 1.0)
    return Strategy(rules, schedule, default_fitness(options), seeded=True)


def select_panel(
    x: Floats,
    design: Design,
    size: int,
    options: ClassifierOptions,
    stream: Stream,
    **budget: int,
) -> Ints:
    """The columns that one short run finds. `budget` may set generations and population."""
    strategy = selector_strategy(options, size, **budget)
    search = Search(x, design, scorer_for(options, x, design), strategy)
    return search.final_panel([search.run(stream)], "best")


def select_seconds(design: Design, features: int, size: int, options: ClassifierOptions) -> float:
    schedule, shape = selector_strategy(options, size).schedule, (len(design), design.n_classes)
    candidates = 2 * schedule.islands * schedule.generations
    return setup_seconds(*shape, features) + candidates * evaluation_seconds(options, *shape, size)
