"""The `[search]` table."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from panelforge.core.options import FeatureList
from panelforge.methods.options import StepOptions
from panelforge.methods.pipelines.options import Count, PipelineOptions
from panelforge.tasks.evaluation.spec import EvaluationSpec

_LEARNER: dict[str, Any] = StepOptions.model_fields
_LEARNER_KEYS = ("classifier", "c", "kernel", "gamma", "degree", "k", "distance")
POPULATION = 40
PRESETS: dict[str, dict[str, object]] = {
    "liu": {
        "classifier": "svm_ap",
        "fitness": "accuracy",
        "seeded": False,
        "islands": 1,
        "early_stop": False,
        "population": POPULATION,
    },
    "petricoin": {"classifier": "cluster_map", "seeded": False},
}


class SearchSpec(EvaluationSpec):
    analysis: ClassVar[str] = "panelforge.tasks.search.analysis:SearchAnalysis"

    preset: Literal["liu", "petricoin"] | None = Field(
        None, description="A paper's plain procedure. Any other key that is given overrules it."
    )
    classifier: str | None = Field(
        None,
        description="The model that makes the calls, and judges panels under the accuracy fitness. "
        "Default: lda, cox or linear, by the outcome; svm_ap with that fitness or an SVM's keys.",
    )
    c: float = _LEARNER["c"]
    kernel: Literal["linear", "poly", "rbf"] = _LEARNER["kernel"]
    gamma: float | None = _LEARNER["gamma"]
    degree: int = _LEARNER["degree"]
    k: int = _LEARNER["k"]
    distance: Literal["euclidean", "correlation"] = _LEARNER["distance"]
    size: int | None = Field(
        None,
        ge=1,
        le=500,
        description="Features in a panel. Default: the smallest of up to 40 that is about as good "
        "as the best; 40 with preset liu.",
    )
    min_size: int | None = Field(None, ge=1, description="Search every size from this to `size`.")
    sizes: tuple[Count, ...] | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="The sizes to test and choose from, in place of a range.",
    )
    fitness: Literal["guided", "accuracy"] | None = Field(
        None,
        description="accuracy: the classifier's leave-one-out errors. guided: the classes' "
        "expected overlap. Default: guided, except for cluster_map and non-linear kernels.",
    )
    seeded: bool = Field(True, description="Start from forward selection, not from random panels.")
    population: int | None = Field(
        None,
        ge=2,
        le=2000,
        description="Panels on each island. Default: 20 if guided, else up to 40.",
    )
    generations: int | None = Field(
        None,
        ge=1,
        le=10**8,
        description="Per island; each breeds two children. "
        "Default: 2,000 if guided, else what fits in seconds.",
    )
    islands: int = Field(3, ge=1, le=256, description="Populations in each run, in a ring.")
    migration_interval: int | None = Field(
        None,
        ge=1,
        description="Generations between migrations. "
        "Default: a quarter of them if guided, else a tenth or less.",
    )
    migrants: int = Field(2, ge=0, description="Best panels that an island passes to the next.")
    tournament: int = Field(2, ge=1, le=100, description="Panels that compete to be each parent.")
    crossover: float = Field(0.8, ge=0, le=1, description="The chance that parents are crossed.")
    mutation: float = Field(
        1.0, ge=0, le=100, description="Features replaced in a child, on average."
    )
    runs: int | None = Field(
        None,
        ge=1,
        le=5000,
        description="Searches of each training set. Default: 1 if guided, else 4.",
    )
    early_stop: bool = Field(True, description="Rest an island that has stopped improving.")
    patience: int | None = Field(
        None,
        ge=1,
        description="Generations without gain that count as stopped. "
        "Default: 500 if guided, else 1,000.",
    )
    final: Literal["best", "consensus"] = Field(
        "best", description="The final panel: the fittest, or the features that runs chose most."
    )
    outer_folds: int = Field(
        5, ge=0, le=10_000, description="Folds that each repeat the search. 0 gives no accuracy."
    )
    outer_repeats: int = Field(1, ge=1, le=1000, description="Repeats of the outer folds.")
    subsamples: int = Field(
        50, ge=0, le=10_000, description="Halves of the study for stability selection; 0 skips it."
    )
    include: FeatureList | None = Field(None, description="Search only these features.")
    include_sets: tuple[str, ...] | None = Field(
        None, description="Search only the members of these gene sets (see data.gene_sets)."
    )
    include_where: dict[str, str | tuple[str, ...]] | None = Field(
        None, description="Search only features with one of these values in that annotation column."
    )
    subtypes: bool = Field(True, description="Look for subtypes of each class in the chosen genes.")
    subgroup: str | None = Field(None, description="A sheet column by which to tabulate the calls.")
    subgroup_order: tuple[str, ...] | None = Field(
        None, description="The subgroups from least to most diseased, for the trend tests."
    )
    run_order: str | None = Field(
        None, description="The sheet column with the order or date of measurement."
    )
    replicate: str | None = Field(
        None, description="Spectra: the sheet column that names repeats of one specimen."
    )

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and isinstance(raw.get("preset"), str):
            return PRESETS.get(raw["preset"], {}) | raw
        return raw

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.sizes and not set(self.sizes) <= set(
            range(self.min_size or 1, (self.size or 500) + 1)
        ):
            raise ValueError("sizes must lie from min_size to size, and be at most 500")
        if self.outer_folds == 1:
            raise ValueError("outer_folds must be 2 or more, or 0 for none")
        if self.outer_repeats > 1 and not self.outer_folds:
            raise ValueError("outer_repeats has no effect when outer_folds is 0")
        if self.migrants > (self.population or POPULATION):
            raise ValueError("migrants cannot be more than the population")
        if self.subgroup_order and not self.subgroup:
            raise ValueError("subgroup_order needs subgroup")
        return self

    def model_options(self) -> PipelineOptions:
        """Its `c` also serves the RFE that it is compared with, so any model may be given one."""
        settings = {key: getattr(self, key) for key in _LEARNER_KEYS if key != "c"}
        return PipelineOptions.parse(settings, table="search").replace(c=self.c)
