"""The Python API's keywords, for editors and type checkers.

Written from the spec models by `python -m tests.generated`; do not edit.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict


class SettingsKeywords(TypedDict, total=False):
    store: str | PathLike[str] | None
    broker: str | None
    lease_seconds: float | None
    workers: int | None


class SubmittingKeywords(SettingsKeywords, total=False):
    name: str | None
    seed: int
    fresh: bool
    queue: str | None
    priority: int | None
    progress: bool


class RunningKeywords(SubmittingKeywords, total=False):
    out: str | PathLike[str] | None


class DataKeywords(TypedDict, total=False):
    samples: str | PathLike[str] | None
    label: str | None
    positive: str | None
    time: str | None
    event: str | None
    event_value: Sequence[str]
    value: str | None
    covariates: Sequence[str]
    group: str | bool | None
    batch: str | bool | None
    kind: Literal["counts", "intensities", "tpm", "ct", "beta", "logged"] | None
    classes: Sequence[str] | None
    where: Mapping[str, Sequence[str]]
    drop_unlabelled: bool
    ignore: Sequence[str]
    measured: Sequence[str]
    sample_id: str | None
    samples_in: Literal["rows", "columns"] | None
    long: Sequence[str]
    decimal: Literal["point", "comma"] | None
    encoding: str | None
    worksheet: str | None
    samples_worksheet: str | None
    layer: str | None
    cdf: str | PathLike[str] | None
    cls_codes: Literal["genepattern", "gsea"] | None
    spectra: bool | None
    holdout_matrix: Sequence[str | PathLike[str]]
    holdout_samples: Sequence[str | PathLike[str]]
    holdout_annotation: Sequence[str | PathLike[str]]
    holdout_names: Sequence[str]
    platform: str | PathLike[str] | None
    annotation: str | PathLike[str] | None
    gene_column: str | None
    gene_sets: Sequence[str | PathLike[str]]
    gene_set_id: str | None
    ontology: str | PathLike[str] | None
    interactions: str | PathLike[str] | None
    interaction_score: float
    citations: str | PathLike[str] | None
    citation_id: str | None


class StudyKeywords(DataKeywords, total=False):
    transform: Literal["auto", "none", "log2", "log1p", "logcpm", "tmm", "rank"]
    references: int | None
    floor: float | None
    ceiling: float | None
    min_fold: float | None
    min_range: float | None
    impute: Literal["mean", "median", "low", "high"] | None
    top_variance: int | None
    standardize: bool
    baseline: bool | None
    normalize: bool | None
    peaks: bool


class MarkersTable(TypedDict, total=False):
    statistic: (
        Literal[
            "moderated_t",
            "moderated_f",
            "cox",
            "linear",
            "t",
            "welch",
            "s2n",
            "f",
            "wilcoxon",
            "paired",
        ]
        | None
    )
    permutations: int
    sd_floor: bool
    ranks: int
    alpha: float


class PipelineTable(TypedDict, total=False):
    classifier: str | None
    c: float
    kernel: Literal["linear", "poly", "rbf"]
    gamma: float | None
    degree: int
    k: int
    distance: Literal["euclidean", "correlation"]
    multiclass: Literal["ova", "ap"]
    threshold: float | None
    ridge: float | None
    l1_ratio: float
    penalties: int
    min_ratio: float
    equal_classes: bool
    inner_folds: int | None
    inner_repeats: int | None
    per_classifier: bool | None
    features: Sequence[str] | None
    parameters: Mapping[str, object]
    name: str | None
    selector: str | None
    sizes: Sequence[int] | None


class ValidateTable(TypedDict, total=False):
    permutations: int
    specificity: float | None
    sensitivity: float | None
    prevalence: float | None
    calibrate: bool | None
    horizon: float | None
    adjust: Literal["auto", "cohort", "none"]
    scheme: Literal["mccv", "kfold", "loo", "holdout", "batch", "cohort"] | None
    train_sizes: Sequence[int] | None
    balanced: bool
    folds: int | None
    repeats: int | None
    holdout: str | None
    holdout_values: Sequence[str] | None
    refit: Literal["all", "training"]
    signature_permutations: int
    power: Sequence[float] | None
    trend: str | None
    trend_order: Sequence[str] | None
    pipelines: Sequence[PipelineTable] | None


class SearchTable(TypedDict, total=False):
    permutations: int
    specificity: float | None
    sensitivity: float | None
    prevalence: float | None
    calibrate: bool | None
    horizon: float | None
    adjust: Literal["auto", "cohort", "none"]
    preset: Literal["liu", "petricoin"] | None
    classifier: str | None
    c: float
    kernel: Literal["linear", "poly", "rbf"]
    gamma: float | None
    degree: int
    k: int
    distance: Literal["euclidean", "correlation"]
    size: int | None
    min_size: int | None
    sizes: Sequence[int] | None
    fitness: Literal["guided", "accuracy"] | None
    seeded: bool
    population: int | None
    generations: int | None
    islands: int
    migration_interval: int | None
    migrants: int
    tournament: int
    crossover: float
    mutation: float
    runs: int | None
    early_stop: bool
    patience: int | None
    final: Literal["best", "consensus"]
    outer_folds: int
    outer_repeats: int
    subsamples: int
    include: Sequence[str] | None
    include_sets: Sequence[str] | None
    include_where: Mapping[str, str | Sequence[str]] | None
    subtypes: bool
    subgroup: str | None
    subgroup_order: Sequence[str] | None
    run_order: str | None
    replicate: str | None


class ClusterTable(TypedDict, total=False):
    clusters: int | None
    max_clusters: int
    resamples: int
    subsample: float
    som_rows: int
    som_columns: int
    som_epochs: int


class MarkersKeywords(StudyKeywords, RunningKeywords, total=False):
    statistic: (
        Literal[
            "moderated_t",
            "moderated_f",
            "cox",
            "linear",
            "t",
            "welch",
            "s2n",
            "f",
            "wilcoxon",
            "paired",
        ]
        | None
    )
    permutations: int
    sd_floor: bool
    ranks: int
    alpha: float


class ValidateKeywords(StudyKeywords, RunningKeywords, total=False):
    pipelines: Sequence[PipelineTable] | None
    permutations: int
    specificity: float | None
    sensitivity: float | None
    prevalence: float | None
    calibrate: bool | None
    horizon: float | None
    adjust: Literal["auto", "cohort", "none"]
    scheme: Literal["mccv", "kfold", "loo", "holdout", "batch", "cohort"] | None
    train_sizes: Sequence[int] | None
    balanced: bool
    folds: int | None
    repeats: int | None
    holdout: str | None
    holdout_values: Sequence[str] | None
    refit: Literal["all", "training"]
    signature_permutations: int
    power: Sequence[float] | None
    trend: str | None
    trend_order: Sequence[str] | None
    classifier: str | None
    c: float
    kernel: Literal["linear", "poly", "rbf"]
    gamma: float | None
    degree: int
    k: int
    distance: Literal["euclidean", "correlation"]
    multiclass: Literal["ova", "ap"]
    threshold: float | None
    ridge: float | None
    l1_ratio: float
    penalties: int
    min_ratio: float
    equal_classes: bool
    inner_folds: int | None
    inner_repeats: int | None
    per_classifier: bool | None
    features: Sequence[str] | None
    parameters: Mapping[str, object]
    pipelines_name: str | None
    selector: str | None
    sizes: Sequence[int] | None


class SearchKeywords(StudyKeywords, RunningKeywords, total=False):
    permutations: int
    specificity: float | None
    sensitivity: float | None
    prevalence: float | None
    calibrate: bool | None
    horizon: float | None
    adjust: Literal["auto", "cohort", "none"]
    preset: Literal["liu", "petricoin"] | None
    classifier: str | None
    c: float
    kernel: Literal["linear", "poly", "rbf"]
    gamma: float | None
    degree: int
    k: int
    distance: Literal["euclidean", "correlation"]
    size: int | None
    min_size: int | None
    sizes: Sequence[int] | None
    fitness: Literal["guided", "accuracy"] | None
    seeded: bool
    population: int | None
    generations: int | None
    islands: int
    migration_interval: int | None
    migrants: int
    tournament: int
    crossover: float
    mutation: float
    runs: int | None
    early_stop: bool
    patience: int | None
    final: Literal["best", "consensus"]
    outer_folds: int
    outer_repeats: int
    subsamples: int
    include: Sequence[str] | None
    include_sets: Sequence[str] | None
    include_where: Mapping[str, str | Sequence[str]] | None
    subtypes: bool
    subgroup: str | None
    subgroup_order: Sequence[str] | None
    run_order: str | None
    replicate: str | None


class ClusterKeywords(StudyKeywords, RunningKeywords, total=False):
    clusters: int | None
    max_clusters: int
    resamples: int
    subsample: float
    som_rows: int
    som_columns: int
    som_epochs: int


class JobKeywords(StudyKeywords, SubmittingKeywords, total=False):
    markers: MarkersTable
    validate: ValidateTable
    search: SearchTable
    cluster: ClusterTable


class RunKeywords(JobKeywords, RunningKeywords, total=False):
    pass
