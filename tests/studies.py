"""Studies for tests and benchmarks, and a way to run a job without a store."""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from panelforge.core.results import JobResults
from panelforge.formats.reader import study_from
from panelforge.formats.spec import ReadOptions
from panelforge.formats.study import Study
from panelforge.tasks.job import Job
from panelforge.tasks.locked.model import LockedModel
from panelforge.tasks.spec import JobSpec

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
NCI60 = ROOT / "client" / "nci60"


def shared(*parts):
    """A file of the public studies kept beside the checkout; skips the test without them."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"{'/'.join(parts)} is not beside the checkout")
    return path


def make_study(values, labels=None, **details):
    values = np.ascontiguousarray(values, dtype=np.float64)
    details.setdefault("samples", [f"s{row}" for row in range(values.shape[0])])
    details.setdefault("features", [f"g{column}" for column in range(values.shape[1])])
    if labels is not None:
        labels = [str(label) for label in labels]
        details.setdefault("positive", max(labels) if len(set(labels)) == 2 else None)
    return Study(values, labels=labels, **details)


@cache
def real_study(name, label="label"):
    folder = NCI60 if name == "nci60_61" else shared("data", name)
    matrix = pd.read_csv(folder / "expression.csv.gz", index_col=0, dtype={"feature": str})
    sheet = pd.read_csv(folder / "samples.csv", index_col=0, dtype=str).loc[matrix.columns]
    return make_study(
        matrix.to_numpy().T,
        sheet[label],
        samples=list(matrix.columns),
        features=list(matrix.index),
        sample_columns={column: list(sheet[column].fillna("")) for column in sheet},
    )


def read_shared(name, **options):
    """One of the public studies, through the reader."""
    folder = shared("data", name)
    reading = ReadOptions.parse({"samples": folder / "samples.csv", **options})
    return study_from(folder / "expression.csv.gz", None, reading)


def locked_model(results, name="validate/model"):
    """As it would come back from its files."""
    own, beside = (json.dumps(results.documents.get(name + end)) for end in ("", ".training"))
    return LockedModel.parse(json.loads(own), json.loads(beside))


def planted(samples=40, features=200, classes=2, markers=5, effect=2.0, seed=0, **details):
    """Gaussian noise in which class k raises the k-th block of `markers` features."""
    labels = np.arange(samples) % classes
    values = np.random.default_rng(seed).normal(size=(samples, features))
    for code in range(classes):
        values[labels == code, code * markers : (code + 1) * markers] += effect
    return make_study(values, [f"c{code:02}" for code in labels], **details)


def compute(study, **tables):
    """Run a job's plan in order, in this process: `compute(study, markers={})`."""
    job = Job.resolve(JobSpec.parse(tables), study)
    described = job.describe_study()
    job = Job(JobSpec.parse(job.spec.to_document()), study)  # as a worker gets it
    arrays, parts, documents = {}, defaultdict(list), {}
    for shard in job.plan():
        assert shard.key not in arrays
        inputs = [arrays[key] for key in shard.needs]
        output = job.compute(shard.step, shard.params, inputs, lambda text: None)
        arrays[shard.key] = output.arrays
        documents.update(output.documents)
        for table in output.tables:
            parts[table.name].append(table.frame)
    return JobResults(
        job=job.identity[:12],
        spec=job.spec.to_document(),
        study=described,
        environment={},
        documents=documents,
        table_names=list(parts),
        read_parts=lambda name: iter(parts[name]),
    )


def validate(study, preprocess=None, **table):
    """`[validate]` alone, without the signatures' maxT test unless it is asked for."""
    table.setdefault("signature_permutations", 0)
    return compute(study, preprocess=preprocess or {}, validate=table)
