"""The `[data]` table: where a study is and how to read it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from panelforge.core.options import JobPath, Options

Kind: TypeAlias = Literal["counts", "intensities", "tpm", "ct", "beta", "logged"]
"""What a matrix's values measure."""


def _as_text(value: Any) -> Any:
    """Classes are text, but a job may well say `positive = 1` or `positive = true`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _column_or_false(value: Any) -> Any:
    if value is False or (isinstance(value, str) and value.lower() == "false"):
        return False
    if value is True or not isinstance(value, str | int):
        raise ValueError("give the name of a column, or false to use none")
    return str(value)


def _path_or_table(value: Any, as_path: ValidatorFunctionWrapHandler) -> Any:
    if hasattr(value, "iloc") or hasattr(value, "obs_names"):
        return value
    if not isinstance(value, str) and not hasattr(value, "__fspath__"):
        raise ValueError(f"give a path, a DataFrame or an AnnData, not a {type(value).__name__}")
    return as_path(Path(value))


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]
Column = Annotated[str | bool, BeforeValidator(_column_or_false)]
if TYPE_CHECKING:
    Source: TypeAlias = Any
else:
    # A path to flags and job files; Python may give a DataFrame or an AnnData instead.
    Source = Annotated[JobPath, WrapValidator(_path_or_table)]
Sources = Annotated[tuple[Source, ...], BeforeValidator(_as_list)]


class ReadOptions(Options):
    """Everything but the matrix, which the Python API may hold in memory."""

    samples: Source | None = Field(None, description="The sample sheet, or a .cls file.")
    label: str | None = Field(None, description="The column that holds each sample's class.")
    positive: Name | None = Field(
        None,
        description="Of two classes, the one that sensitivity and signs refer to. "
        "Default: the one not named like a control, or else the last in sorted order.",
    )
    time: str | None = Field(
        None, description="The column of follow-up times: with event, in place of label."
    )
    event: str | None = Field(
        None, description="The column that says whether follow-up ended in the event."
    )
    event_value: Names = Field(
        (), description="The values that mean an event, where that is not plain, as in 1/2 coding."
    )
    value: str | None = Field(
        None, description="The column of a measured outcome, in place of label."
    )
    covariates: Names = Field((), description="Clinical columns, of numbers or categories.")
    group: Column | None = Field(
        None,
        description="A column whose samples must stay together, or false for none. "
        "Default: a patient, donor or subject column that repeats.",
    )
    batch: Column | None = Field(
        None,
        description="The column that holds each sample's batch, or false for none. "
        "Default: a batch or plate column that repeats.",
    )
    kind: Kind | None = Field(
        None, description="What the values measure. Default: as the format or the values show."
    )
    classes: Names | None = Field(None, min_length=1, description="Keep only these classes.")
    where: dict[str, Names] = Field(
        {}, description="Keep only the samples that have one of these values in each column."
    )
    drop_unlabelled: bool = Field(
        False, description="Set aside samples with no outcome or no row in the sheet."
    )
    ignore: Names = Field((), description="Rows or columns of the matrix to set aside, by name.")
    measured: Names = Field(
        (), description="Columns to read as measurements despite a name like age or length."
    )
    sample_id: str | None = Field(
        None, description="The sheet's column of sample ids. Default: the one that matches."
    )
    samples_in: Literal["rows", "columns"] | None = Field(
        None, description="Where the matrix has its samples. Default: found from the names."
    )
    long: Names = Field(
        (),
        description="For a table with a row per sample and feature: its sample, feature and value "
        "columns, in that order. Default: found by their names.",
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, where 1,234 or 1.234 could be read either way."
    )
    encoding: str | None = Field(
        None, description="The text encoding, if not UTF-8, UTF-16 or Windows-1252."
    )
    worksheet: str | None = Field(None, description="The workbook's sheet that holds the matrix.")
    samples_worksheet: str | None = Field(
        None, description="The workbook's sheet that lists the samples."
    )
    layer: str | None = Field(
        None, description="The AnnData layer to read instead of X, or the object in an R file."
    )
    cdf: JobPath | None = Field(None, description="The CDF, where the matrix is CEL files.")
    cls_codes: Literal["genepattern", "gsea"] | None = Field(
        None,
        description="In a .cls file, the first class name belongs to the lowest code "
        "(genepattern) or to the first code seen (gsea).",
    )
    spectra: bool | None = Field(
        None, description="Whether the features are an m/z grid. Default: found from their names."
    )
    holdout_matrix: Sources = Field(
        (), description="A test cohort, or several. They choose nothing but the shared features."
    )
    holdout_samples: Sources = Field(
        (), description="The test cohorts' sample sheets: one each, or one for all."
    )
    holdout_annotation: Sources = Field(
        (), description="The test cohorts' feature tables: one each, or one for all."
    )
    holdout_names: Names = Field(
        (), description="What to call the test cohorts. Default: cohort 1, cohort 2 and so on."
    )
    platform: Source | None = Field(
        None, description="Use only the features in this list of ids, or in this matrix."
    )
    annotation: Source | None = Field(None, description="A table with a row per feature.")
    gene_column: str | None = Field(
        None, description="The annotation column of gene symbols. Default: found by its name."
    )
    gene_sets: Annotated[tuple[JobPath, ...], BeforeValidator(_as_list)] = Field(
        (), description="GMT files of gene sets, or GO annotation (GAF) files."
    )
    gene_set_id: str | None = Field(
        None, description="The annotation column that gene sets name. Default: id or symbol."
    )
    ontology: JobPath | None = Field(
        None, description="An OBO file, by which a GO term also holds its descendants' genes."
    )
    interactions: Source | None = Field(
        None, description="Pairs of genes: two columns, or a STRING, BioGRID or SIF file."
    )
    interaction_score: float = Field(
        0.4, ge=0, le=1, description="The least combined score of a STRING interaction."
    )
    citations: JobPath | None = Field(None, description="NCBI's gene2pubmed file.")
    citation_id: str | None = Field(
        None, description="The annotation column of Entrez gene ids. Default: the feature id."
    )

    @property
    def names_outcome(self) -> bool:
        return bool(self.label or self.time or self.value)

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding") from None
        return encoding

    @field_validator("long")
    @classmethod
    def _names_three(cls, long: tuple[str, ...]) -> tuple[str, ...]:
        if long and not len(long) == len(set(long)) == 3:
            raise ValueError("name three columns: the sample, the feature and the value")
        return long

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if (self.time is None) != (self.event is None):
            raise ValueError("time and event go together: name both columns")
        named = [key for key in ("label", "time", "value") if getattr(self, key) is not None]
        if len(named) > 1:
            raise ValueError(f"{' and '.join(named)} each name an outcome: give one of them")
        if (self.time or self.value) and (self.classes or self.positive):
            raise ValueError("classes and positive are for a label; choose samples with where")
        return self

    @model_validator(mode="after")
    def _describes_each_cohort(self) -> Self:
        count = len(self.holdout_matrix)
        for key in ("holdout_samples", "holdout_annotation", "holdout_names"):
            given = len(getattr(self, key))
            if given and not count:
                raise ValueError(f"{key} needs holdout_matrix")
            if given not in (0, count, count if key == "holdout_names" else 1):
                raise ValueError(f"{key} has {given} entries, but holdout_matrix has {count}")
        if len(set(self.holdout_names) - {""}) < len(self.holdout_names):
            raise ValueError("holdout_names must give each cohort a name of its own")
        return self


class DataSpec(ReadOptions):
    matrix: JobPath = Field(
        description="The matrix file, or a folder or archive with a file per sample."
    )
