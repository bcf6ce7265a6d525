"""The `[data]` table: where a study is and how to read it."""

from pydantic import Field

from panelforge.core.options import JobPath, Options


class DataSpec(Options):
    matrix: JobPath = Field(description="The matrix file, or a folder of spectra.")
    samples: JobPath | None = Field(None, description="The sample sheet, or a .cls file.")
    label: str | None = Field(None, description="The column that holds each sample's class.")
    positive: str | None = Field(
        None, description="Of two classes, the one that sensitivity and signs refer to."
    )
    group: str | None = Field(None, description="A column of samples that must stay together.")
    batch: str | None = Field(None, description="The column that holds each sample's batch.")
    classes: tuple[str, ...] | None = Field(None, description="Keep only these classes.")
