"""A whole job: the one definition behind the job file, the flags and the Python API."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from panelforge.core.errors import InputError, suggestion
from panelforge.core.options import Options
from panelforge.core.shards import Document
from panelforge.formats.spec import DataSpec
from panelforge.methods.preprocess.recipe import Impute, Transform
from panelforge.tasks import registry


class AnalysisSpec(Options):
    """The table of one analysis."""

    analysis: ClassVar[str]
    """`module:Class` of the analysis, imported only when it runs."""
    needs_labels: ClassVar[bool] = True


def analysis_spec(name: str) -> type[AnalysisSpec] | None:
    target = registry.target(name)
    found: type[AnalysisSpec] | None = resolve_name(target) if target else None
    return found


class PreprocessSpec(Options):
    transform: Literal["auto", Transform] = Field(
        "auto",
        description="auto: tmm for counts, log2 for intensities, log1p for TPM, else none. "
        "rank: within each sample, so that it can be scored alone on another platform.",
    )
    references: int | None = Field(
        None,
        ge=2,
        le=10_000,
        description="Measure each sample against this many stable features, so that a model needs "
        "only those and its panel. Default: 100 for rank.",
    )
    floor: float | None = Field(None, description="Raise smaller values to this, before a log.")
    ceiling: float | None = Field(None, description="Lower larger values to this, before a log.")
    min_fold: float | None = Field(
        None, ge=1, description="Keep features whose largest value is this many times the least."
    )
    min_range: float | None = Field(
        None, ge=0, description="Keep features whose largest value exceeds the least by this."
    )
    impute: Impute | None = Field(
        None,
        description="Fill a gap from the training samples; low and high go one unit beyond their "
        "range. Default: low for non-detections, high for those of Ct, else mean.",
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
            spec_class = analysis_spec(name)
            if spec_class is None:
                known = [*JOB_KEYS, "data", "preprocess", *registry.names()]
                raise InputError(f"unknown key {name!r}. {suggestion(name, known)}")
            analyses[name] = spec_class.parse(tables[name], table=name, folder=folder)
        if not analyses:
            choices = ", ".join(f"[{name}]" for name in registry.names())
            raise InputError(f"The job names no analysis. Add one of {choices}; it may be empty.")
        return cls(header.seed, preprocess, analyses, header.name)

    @property
    def targets(self) -> list[str]:
        """The `module:Class` of each analysis."""
        return [table.analysis for table in self.analyses.values()]

    @property
    def needs_labels(self) -> bool:
        return any(table.needs_labels for table in self.analyses.values())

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
