"""What the report says of the data, whichever analyses ran."""

from pydantic import BaseModel

from panelforge.core.results import JobResults
from panelforge.core.wording import class_name, counted, series
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.report.blocks import Listing
from panelforge.report.wording import capital, percent

# Cramér's V from which an association is commonly called more than weak.
_CONFOUNDED = 0.3
_MOST_LISTED_CLASSES = 6
_TRANSFORMS = {
    "none": "",
    "log2": "log2-transformed",
    "log1p": "converted to log2(1 + value)",
    "logcpm": "converted to log2(1 + counts per million)",
    "tmm": "converted to log2 counts per million, with library sizes scaled by the trimmed mean "
    "of M-values (Robinson and Oshlack 2010)",
    "rank": "replaced by their ranks among reference features of the same sample",
}
_FILLS = {
    "mean": "the feature’s mean",
    "median": "the feature’s median",
    "low": "a value one unit below the feature’s range",
    "high": "a value one unit above the feature’s range",
}


class Batches(BaseModel, frozen=True):
    batches: list[str]
    classes: list[str]
    counts: list[list[int]]
    cramers_v: float
    accuracy_from_batch: float


class StudyFacts(BaseModel, frozen=True):
    """`JobResults.study`."""

    samples: int
    features: int
    classes: dict[str, int]
    positive: str | None
    groups: int | None
    batches: Batches | None
    events: int | None = None
    columns: dict[str, str] = {}
    """The sheet's titles for `label`, `time`, `event`, `value` and so on."""
    covariates: list[str] = []
    cohorts: dict[str, int] = {}
    holdout_samples: int | None
    spectra: bool
    missing_values: int
    constant_features: int
    flow: list[tuple[str, int]]
    notes: list[str]
    sources: dict[str, str]

    @classmethod
    def of(cls, results: JobResults) -> "StudyFacts":
        return cls.model_validate(results.study)

    def class_name(self, name: str) -> str:
        return class_name(name, self.columns)

    @property
    def measured(self) -> str:
        return counted(self.features, "m/z point" if self.spectra else "feature")

    @property
    def outcome(self) -> str:
        if self.events is not None:
            return f"time to an event ({counted(self.events, 'event')})"
        if len(self.classes) == 2:
            ordered = sorted(self.classes, key=lambda name: name != self.positive)
            return " against ".join(map(self.class_name, ordered))
        if len(self.classes) > 2:
            return f"{len(self.classes)} classes"
        return f"a measured value ({self.columns['value']})" if "value" in self.columns else ""

    @property
    def subject(self) -> str:
        parts = [capital(self.outcome) if len(self.classes) != 2 else self.outcome]
        return " · ".join(filter(None, [*parts, counted(self.samples, "sample"), self.measured]))


def recipe_of(results: JobResults) -> Recipe:
    return Recipe(**results.spec["preprocess"])


def confounding(study: StudyFacts, said: list[str]) -> list[str]:
    """A warning, unless one of those `said` speaks of the batches already."""
    batches = study.batches
    if not batches or batches.cramers_v < _CONFOUNDED or any("batch" in line for line in said):
        return []
    majority = max(study.classes.values()) / study.samples
    return [
        f"Class and batch go together (Cramér’s V {batches.cramers_v:.2f}): the batch alone "
        f"gives the class of {percent(batches.accuracy_from_batch)} of the samples, against "
        f"{percent(majority)} for the largest class. Part of any signal may come from the batch."
    ]


def participants(study: StudyFacts) -> str:
    classes = study.classes
    sizes = series(f"{count:,} {study.class_name(name)}" for name, count in classes.items())
    if len(classes) > _MOST_LISTED_CLASSES:
        sizes = f"{len(classes)} classes of {min(classes.values())} to {max(classes.values())}"
    if study.events is not None:
        sizes = counted(study.events, "event")
    lines = [
        f"The study held {counted(study.samples, 'sample')}{f' ({sizes})' if sizes else ''} "
        f"and {study.measured}."
    ]
    if study.holdout_samples:
        tests = series(f"{count:,} in {name}" for name, count in study.cohorts.items())
        lines.append(f"Test samples numbered {tests or format(study.holdout_samples, ',')}.")
    return " ".join(lines)


def methods(study: StudyFacts, results: JobResults) -> str:
    """The opening of the methods: the data and their preprocessing."""
    lines = [participants(study)]
    if study.positive is not None:
        lines.append(f"The positive class was {study.class_name(study.positive)}.")
    if study.covariates:
        lines.append(f"The clinical data were {series(study.covariates)}.")
    if study.groups:
        lines.append(f"Samples formed {study.groups:,} groups, which no split divided.")
    if study.batches:
        count = counted(len(study.batches.batches), "batch", "batches")
        lines.append(f"They were measured in {count}; labels were shuffled only within a batch.")
    return " ".join([*lines, preprocessing(study, results)])


def preprocessing(study: StudyFacts, results: JobResults) -> str:
    recipe, analyses = recipe_of(results), set(results.summaries)
    text = _per_sample(recipe)
    if learnt := _learnt(recipe, study, scaled=analyses != {"markers"}):
        text += f" Preprocessing then {learnt}."
    if (learnt or recipe.needs_reference) and analyses & {"validate", "search"}:
        text += " Wherever samples were held out, it was learnt from the others alone."
    return text


def _per_sample(recipe: Recipe) -> str:
    steps = [
        recipe.baseline and "corrected for the baseline",
        recipe.normalize and "scaled to equal ion current",
        recipe.floor is not None and f"raised to a floor of {recipe.floor:,g}",
        recipe.ceiling is not None and f"capped at {recipe.ceiling:,g}",
        _TRANSFORMS[recipe.transform],
    ]
    text = f"Values were {series(filter(None, steps)) or 'used on the scale given'}."
    if recipe.references:
        count = counted(recipe.references, "reference feature")
        text += f" Each sample was measured against {count}."
    return text


def _learnt(recipe: Recipe, study: StudyFacts, *, scaled: bool) -> str:
    """Marker tests neither impute nor standardise, so alone they are not `scaled`."""
    limits = [
        recipe.min_fold is not None and f"{recipe.min_fold:,g}-fold",
        recipe.min_range is not None and f"by {recipe.min_range:,g} units",
    ]
    gaps = counted(study.missing_values, "missing value")
    steps = [
        recipe.peaks and "kept the peaks of the mean spectrum",
        any(limits) and f"kept features that varied at least {series(filter(None, limits))}",
        recipe.top_variance and f"kept the {recipe.top_variance:,} features of highest variance",
        scaled
        and study.missing_values
        and f"filled {gaps} with {_FILLS[recipe.impute]} (except in marker tests)",
        scaled and recipe.standardize and "standardised each feature",
    ]
    return series(filter(None, steps))


def listings(study: StudyFacts) -> list[Listing]:
    flow = [*(study.flow or [("analysed", study.samples)])]
    flow += [(f"test set {name}", count) for name, count in study.cohorts.items()]
    flaws = (
        f"The matrix has {counted(study.missing_values, 'missing value')} and "
        f"{counted(study.constant_features, 'constant feature')}."
    )
    rows = [[capital(step), f"{count:,}"] for step, count in flow]
    found = [Listing("Flow of samples", flaws, ["Step", ">Samples"], rows)]
    if study.classes:
        counts = [f"{count:,}" for count in study.classes.values()]
        found.append(Listing.of("Classes", "", {"Class": [*study.classes], ">Samples": counts}))
    if batches := study.batches:
        pairs = zip(batches.batches, batches.counts, strict=True)
        rows = [[name, *map(str, counts)] for name, counts in pairs]
        headings = ["Batch", *(f">{name}" for name in batches.classes)]
        found.append(Listing("Classes by batch", "", headings, rows).cut())
    return found
