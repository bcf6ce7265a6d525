"""A whole job: the one definition behind the job file, the flags and the Python API."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from panelforge.core.errors import InputError, suggestion
from panelforge.core.options import Options
from panelforge.core.shards import Document
from panelforge.formats.spec import DataSpec
from panelforge.tasks import registry


class AnalysisSpec(Options):
    """The table of one analysis."""

    analysis: ClassVar[str]
    """`module:Class` of the analysis, imported only when it runs."""
    needs_labels: ClassVar[bool] = True


class PreprocessSpec(Options):
    transform: Literal["auto", "none", "log2", "logcpm", "tmm", "log1p"] = Field(
        "auto", description="auto: log-CPM for counts, log2 for raw intensities, else none."
    )
    floor: float | None = Field(None, description="Raise smaller values to this, before a log.")
    ceiling: float | None = Field(None, description="Lower larger values to this, before a log.")
    min_fold: float | None = Field(
        None, ge=1, description="Keep features whose largest value is this many times the least."
    )
    min_range: float | None = Field(
        None, ge=0, description="Keep features whose largest value exceeds the least by this."
    )
    impute: Literal["mean", "median", "low", "high"] = Field(
        "mean", description="Fill a missing value with this summary of the training samples."
    )
    top_variance: int | None = Field(
        None, ge=1, description="Keep this many features, those of highest variance."
    )
    standardize: bool = Field(True, description="Scale features by the training mean and SD.")
    baseline: bool | None = Field(
        None, description="Spectra: subtract each one's baseline. Default: on for spectra."
    )
    normalize: bool | None = Field(
        None, description="Spectra: scale each to the same ion current. Default: on for spectra."
    )
    peaks: bool = Field(False, description="Spectra: keep only the peaks of the training mean.")

    @model_validator(mode="after")
    def _floor_is_below_ceiling(self) -> Self:
        if self.floor is not None and self.ceiling is not None and self.floor >= self.ceiling:
            raise ValueError("floor must be below ceiling")
        return self


class _Header(Options):
    seed: int = Field(1, ge=0, lt=2**63, strict=True, description="Fixes every random choice.")
    name: str | None = Field(None, description="Shown in `jobs`, Flower and the report.")


JOB_KEYS = tuple(_Header.model_fields)
"""The keys above a job file's first table."""


@dataclass(frozen=True)
class JobSpec:
    """What to compute. Where the data are is a `DataSpec`, which a job's identity leaves out."""

    seed: int
    preprocess: PreprocessSpec
    analyses: Mapping[str, AnalysisSpec]
    name: str | None = None
    """Only for people: it is in neither `to_document` nor the job's identity."""

    @classmethod
    def parse(cls, raw: Mapping[str, Any], folder: Path | None = None) -> "JobSpec":
        """From a job file's tables, less `[data]`, or from `to_document`."""
        tables = dict(raw)
        header = _Header.parse({key: tables.pop(key) for key in JOB_KEYS if key in tables})
        preprocess = PreprocessSpec.parse(tables.pop("preprocess", {}), table="preprocess")
        analyses = {}
        for name in sorted(tables, key=registry.position):
            spec_class = registry.spec_class(name)
            if spec_class is None:
                known = [*JOB_KEYS, "data", "preprocess", *registry.names()]
                raise InputError(f"unknown key {name!r}. {suggestion(name, known)}")
            analyses[name] = spec_class.parse(tables[name], table=name, folder=folder)
        if not analyses:
            choices = ", ".join(f"[{name}]" for name in registry.names())
            raise InputError(f"The job names no analysis. Add one of {choices}; it may be empty.")
        return cls(header.seed, preprocess, analyses, header.name)

    def to_document(self) -> Document:
        tables = {"preprocess": self.preprocess, **self.analyses}
        return {"seed": self.seed} | {
            name: table.model_dump(mode="json") for name, table in tables.items()
        }


def read_job_file(path: Path) -> tuple[DataSpec, JobSpec]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        data = DataSpec.parse(tables.pop("data", {}), table="data", folder=path.parent)
        return data, JobSpec.parse(tables, path.parent)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
