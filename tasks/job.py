"""A resolved spec bound to its study: all that the scheduler and the workers know of analyses."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np

from panelforge.core.errors import InputError
from panelforge.core.shards import Arrays, Document, Output, Progress, Shard
from panelforge.core.version import NUMERICS_VERSION
from panelforge.formats.study import Study
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.tasks.analysis import Analysis
from panelforge.tasks.confounding import describe_batches, refuse_confounded
from panelforge.tasks.context import Context, resolve_preprocess
from panelforge.tasks.spec import JobSpec


class Job:
    def __init__(self, spec: JobSpec, study: Study) -> None:
        """Bind a spec that `resolve` has already been through, such as a stored one."""
        self.spec = spec
        self.study = study
        self.context = Context(spec.seed, study, Recipe(**spec.preprocess.model_dump()))
        self._analyses: dict[str, Analysis[Any]] = {
            name: resolve_name(table.analysis)(name, table, self.context)
            for name, table in spec.analyses.items()
        }

    @classmethod
    def resolve(cls, spec: JobSpec, study: Study) -> "Job":
        """Fill in the defaults and refuse, before any work, whatever could not run."""
        preprocess = resolve_preprocess(spec.preprocess, study)
        draft = cls(JobSpec(spec.seed, preprocess, spec.analyses), study)
        supervised = [name for name, table in spec.analyses.items() if table.needs_labels]
        if supervised:
            _require_outcome(study, supervised[0])
            refuse_confounded(draft.context)
        tables = {name: analysis.resolve() for name, analysis in draft._analyses.items()}
        return cls(JobSpec(spec.seed, preprocess, tables), study)

    @cached_property
    def identity(self) -> str:
        """Equal for jobs that must give equal results."""
        packages = {name: analysis.packages() for name, analysis in self._analyses.items()}
        content = [self.spec.to_document(), self.study.digest, NUMERICS_VERSION, packages]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def plan(self) -> Iterator[Shard]:
        for analysis in self._analyses.values():
            yield from analysis.plan()

    def compute(
        self, step: str, params: Document, inputs: Sequence[Arrays], progress: Progress
    ) -> Output:
        name, method = step.split(".")
        output: Output = getattr(self._analyses[name], method)(inputs, progress, **params)
        return output

    def describe_study(self) -> Document:
        """What the results say about the data; `JobResults.study`."""
        study = self.study
        constant = np.fmax.reduce(study.values) == np.fmin.reduce(study.values)
        return {
            "samples": len(study.samples),
            "features": len(study.features),
            "classes": dict(sorted(Counter(study.labels or ()).items())),
            "positive": study.positive,
            "label_type": study.label_type,
            "groups": len(set(study.groups)) if study.groups else None,
            "batches": describe_batches(self.context),
            "events": None if study.events is None else sum(study.events),
            "columns": dict(study.titles),
            "covariates": list(study.covariates),
            "kind": self.context.kind,
            "cohorts": {name: len(cohort.samples) for name, cohort in study.cohorts.items()},
            "holdout_samples": sum(len(own.samples) for own in study.cohorts.values()) or None,
            "spectra": study.spectra,
            "missing_values": int(np.isnan(study.values).sum()),
            "constant_features": int(constant.sum()),
            "flow": [list(step) for step in study.flow],
            "notes": list(study.notes),
            "sources": dict(study.sources),
        }


def _require_outcome(study: Study, analysis: str) -> None:
    if study.labels is None and study.times is None and study.responses is None:
        raise InputError(
            f"{analysis} needs each sample's class, or another outcome. Give a sample sheet "
            "(--samples, data.samples) and name its column: --label, --time with --event, or "
            "--value."
        )
    if study.events is not None and not any(study.events):
        raise InputError(f"{analysis} needs events, but every sample is censored.")
    if study.responses is not None and len(set(study.responses)) < 2:
        raise InputError(f"{analysis} needs an outcome that varies, but every value is the same.")
    if study.labels is not None and len(study.classes) < 2:
        raise InputError(f"{analysis} needs two classes, but every sample is {study.classes[0]!r}.")
