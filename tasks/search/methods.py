"""The search's own sentences in the methods paragraph."""

from panelforge.core.errors import listing
from panelforge.core.wording import counted
from panelforge.tasks.evaluation.setup import Setup
from panelforge.tasks.search.spec import SearchSpec
from panelforge.tasks.search.summary import SearchSummary


def search_methods(
    spec: SearchSpec, setup: Setup, summary: SearchSummary, *, networks: bool
) -> tuple[str, str]:
    """What goes before the account of the evaluation, and what goes after."""
    [pipeline] = setup.contenders
    model = pipeline.model.words.format_map(vars(pipeline.options))
    size = spec.size if spec.min_size == spec.size else f"{spec.min_size} to {spec.size}"
    fitness = "their leave-one-out errors"
    if spec.fitness == "guided":
        fitness = "the errors that a regularised Gaussian model of the training samples foretold"
    final = "the fittest panel" if spec.final == "best" else "the features that the runs chose most"
    start = "forward selection" if spec.seeded else "random panels"
    generations = f"{'up to ' * spec.early_stop}{spec.generations:,} generations"
    opening = (
        f"A genetic algorithm (after Liu et al. 2005) searched {summary.candidates:,} features for "
        f"panels of {size}, starting from {start}. "
        f"It made {counted(spec.runs or 1, 'run')} with {counted(spec.islands, 'island')} of "
        f"{spec.population} panels, for {generations} "
        f"of two children (tournaments of {spec.tournament}, crossover {spec.crossover:g}, "
        f"{spec.mutation:g} mutations a child, {spec.migrants} migrants every "
        f"{spec.migration_interval} generations). Panels were judged by {fitness}, and {final} "
        f"went to {model}."
    )
    baselines = (own.selector.words.format_map(vars(own.options)) for own in setup.baselines)
    closing = {
        f"The same folds, size and model also tested {listing(baselines)}.": setup.baselines,
        f"Reliable features were found by stability selection (Meinshausen and Bühlmann 2010) with "
        f"the elastic net on {spec.subsamples} halves of the study, and their false discovery rate "
        "from shuffled outcomes put through the same procedure.": spec.subsamples,
        "Interaction networks were scored against random gene sets matched for degree.": networks,
        "Subtypes were sought by average linkage within each class, and tested against random "
        "rotations of the class.": spec.subtypes and setup.context.study.classes,
    }
    return opening, " ".join(sentence for sentence, applies in closing.items() if applies)
