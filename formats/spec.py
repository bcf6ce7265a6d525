"""The `[data]` table: where a study is and how to read it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from panelforge.core.options import JobPath, Options


def _as_text(value: Any) -> Any:
    """Classes are text, but a job file may well say `positive = 1`."""
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]


class ReadOptions(Options):
    """Everything but the matrix, which the Python API may hold in memory."""

    samples: JobPath | None = Field(None, description="The sample sheet, or a .cls file.")
    label: str | None = Field(None, description="The column that holds each sample's class.")
    positive: Name | None = Field(
        None,
        description="Of two classes, the one that sensitivity and signs refer to. "
        "Default: the last in sorted order.",
    )
    group: str | None = Field(
        None, description="A column, such as the patient, whose samples must stay together."
    )
    batch: str | None = Field(None, description="The column that holds each sample's batch.")
    classes: Names | None = Field(None, min_length=1, description="Keep only these classes.")
    where: dict[str, Names] = Field(
        {}, description="Keep only the samples that have one of these values in each column."
    )
    drop_unlabelled: bool = Field(
        False, description="Set aside samples with no class or no row in the sheet."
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
    layer: str | None = Field(None, description="The AnnData layer to read instead of X.")
    cls_codes: Literal["genepattern", "gsea"] | None = Field(
        None,
        description="In a .cls file, the first class name belongs to the lowest code "
        "(genepattern) or to the first code seen (gsea).",
    )
    spectra: bool | None = Field(
        None, description="Whether the features are an m/z grid. Default: found from their names."
    )
    holdout_matrix: JobPath | None = Field(
        None, description="A second cohort, which only holdout validation sees."
    )
    holdout_samples: JobPath | None = Field(None, description="The second cohort's sample sheet.")
    annotation: JobPath | None = Field(None, description="A table with a row per feature.")
    gene_sets: Annotated[tuple[JobPath, ...], BeforeValidator(_as_list)] = Field(
        (), description="GMT files of gene sets, or GO annotation (GAF) files."
    )
    gene_set_id: str | None = Field(
        None, description="The annotation column that gene sets name. Default: the feature id."
    )
    citations: JobPath | None = Field(None, description="NCBI's gene2pubmed file.")
    citation_id: str | None = Field(
        None, description="The annotation column of Entrez gene ids. Default: the feature id."
    )

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding") from None
        return encoding


class DataSpec(ReadOptions):
    matrix: JobPath = Field(description="The matrix file, or a folder or archive of spectra.")
