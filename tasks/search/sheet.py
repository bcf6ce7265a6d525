"""The columns of the sample sheet that a search reads."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError, listing
from panelforge.formats.study import Study
from panelforge.methods.arrays import Ints
from panelforge.tasks.evaluation.setup import sheet_column
from panelforge.tasks.evaluation.trend import ordered_levels
from panelforge.tasks.search.spec import SearchSpec

_RUN_ORDER = ("runorder", "injectionorder", "acquisitionorder", "order", "rundate", "run")
_BATCH = ("batch", "chip", "plate")


def resolve_columns(spec: SearchSpec, study: Study) -> SearchSpec:
    for key in ("run_order", "replicate"):
        if name := getattr(spec, key):
            sheet_column(study, f"search.{key}", name)
    if spec.replicate:
        if not study.spectra:
            raise InputError(
                "search.replicate is for spectra. To keep repeats together, use data.group."
            )
        _check_replicates(spec.replicate, study)
    if spec.subgroup:
        tested = study.cohorts.values() or [study]
        cells = [c for own in tested for c in sheet_column(own, "search.subgroup", spec.subgroup)]
        ordered_levels("search.subgroup_order", cells, spec.subgroup_order)
        if not study.classes or not (spec.outer_folds or study.cohorts):
            raise InputError(
                "search.subgroup tabulates held-out calls, so it needs classes and outer_folds."
            )
    if spec.run_order:
        if run_ranks(study.sample_columns[spec.run_order]) is None:
            raise InputError(
                f"search.run_order: every cell of {spec.run_order!r} must be a number, or a date "
                "such as 2002-02-16."
            )
        return spec
    found = _named(study, _RUN_ORDER) if study.spectra else None
    usable = found is not None and run_ranks(study.sample_columns[found]) is not None
    return spec.replace(run_order=found) if usable else spec


def _check_replicates(column: str, study: Study) -> None:
    groups_of: dict[str, set[str]] = {}
    for name, group in zip(
        study.sample_columns[column], study.groups or study.samples, strict=True
    ):
        groups_of.setdefault(name, set()).add(group)
    split = [name for name, groups in groups_of.items() if name and len(groups) > 1]
    if split:
        raise InputError(
            f"The repeats of {listing(split)} could fall on both sides of a fold, which would "
            f"inflate the accuracy. Set data.group to {column!r}, or to the patient."
        )


def _named(study: Study, names: Sequence[str]) -> str | None:
    plain = {re.sub("[^a-z]", "", column.lower()): column for column in study.sample_columns}
    return next((plain[name] for name in names if name in plain), None)


def batches_of(study: Study) -> Sequence[str] | None:
    """`data.batch`; for spectra, else a column that is plainly one."""
    found = _named(study, _BATCH) if study.spectra else None
    return study.batches or (study.sample_columns[found] if found else None)


def run_ranks(cells: Sequence[str]) -> Ints | None:
    """Ranks of numbers or ISO dates; None for anything else."""
    series = pd.Series(list(cells))
    values: pd.Series = pd.to_numeric(series, errors="coerce")
    if values.isna().any():
        values = pd.to_datetime(series, format="ISO8601", errors="coerce", utc=True)
    return None if values.isna().any() else np.asarray(values.rank(method="min"), np.int64)
