"""A pipeline with every default settled, bound to a study's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.classifiers.base import Predictor
from panelforge.methods.classifiers.registry import model_class
from panelforge.methods.outcomes.base import Outcome
from panelforge.methods.pipelines.options import PipelineOptions
from panelforge.methods.selectors.base import Selector
from panelforge.methods.selectors.registry import selector_class
from panelforge.methods.steps import Shape


@dataclass(frozen=True, eq=False)
class Pipeline:
    options: PipelineOptions
    selector: Selector
    sizes: tuple[int, ...]
    """One for each panel that it fits. Where it takes no sizes, the features that it is given."""
    signature: Ints | None = None
    """The only columns that it sees, unfiltered and in this order."""
    among: Bools | None = None
    """The columns that the filters may choose from."""

    @classmethod
    def of(cls, options: PipelineOptions, features: Sequence[str], kept: int) -> "Pipeline":
        """`kept` of the `features` pass the filters."""
        selector = selector_class(str(options.selector))(options)
        signature = selector.signature(features)
        sizes = options.sizes or (kept if signature is None else len(signature),)
        return cls(options, selector, sizes, signature)

    @property
    def name(self) -> str:
        return str(self.options.name)

    @property
    def model(self) -> type[Predictor]:
        return self.selector.model

    @property
    def selects(self) -> bool:
        """Its panel is something other than whatever passes the filters."""
        return self.selector.takes_sizes or self.signature is not None or self.model.selects

    @property
    def title(self) -> str:
        return f"{self.selector.title}, with {self.model.title}".format_map(vars(self.options))

    @property
    def words(self) -> str:
        each = " for each binary classifier" if self.options.per_classifier else ""
        text = f"{self.selector.words}{each}, followed by {self.model.words}"
        return text.format_map(vars(self.options))

    def seconds(self, shape: Shape) -> float:
        """To select, fit and predict at every size, on one core."""
        selecting = self.selector.seconds(shape, self.options.sizes or ())
        sizes = self.sizes if self.options.sizes or not self.selector.takes_sizes else (50,)
        fits = (self.model.seconds(self.options, replace(shape, size=size)) for size in sizes)
        return selecting + sum(fits)


def settle(options: PipelineOptions, outcome: Outcome, shape: Shape) -> PipelineOptions:
    """Fill in the selector, the model and the sizes, and refuse what could not run."""
    name = options.selector
    if name is None and options.features:
        name = "fixed"
    elif name is None and options.classifier and not options.sizes:
        name = "all" if model_class(options.classifier).selects else None
    name = name or ("s2n" if outcome.outputs > 2 else "t")
    selector = selector_class(name)
    classifier = options.classifier or selector.own_model or outcome.model
    model = model_class(classifier)
    if model.needs_own_fit and selector.own_model != classifier:
        raise InputError(f'classifier = "{classifier}" goes with selector = "{classifier}".')
    for key, given, step in (("selector", name, selector), ("classifier", classifier, model)):
        if outcome.kind not in step.outcomes:
            raise InputError(f'{key} = "{given}" cannot predict {outcome.noun}.')
    sizes = options.sizes or [min(size, shape.features) for size in selector.sizes or ()]
    if max(sizes, default=0) > shape.features:
        raise InputError(
            f"A panel of {max(sizes):,} cannot be chosen from {shape.features:,} features."
        )
    options = options.replace(
        selector=name, classifier=classifier, sizes=tuple(sorted(set(sizes))) or None
    )
    if options.per_classifier is None:
        options = options.replace(per_classifier=selector(options).prefers_own_features())
    options = PipelineOptions.parse(options.model_dump())
    for step in (selector, model):
        step.refuse(options, replace(shape, size=max(sizes, default=shape.features)))
    return options
