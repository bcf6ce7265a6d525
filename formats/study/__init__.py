"""The validated study that every analysis starts from."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.formats.spec import Kind

# The record of reading names files, and renaming a file must not make another study.
_NOT_IN_HEADER = ("values", "cohorts", "notes", "flow", "sources")


@dataclass(frozen=True, eq=False)
class Study:
    """Values and what is known of their samples and features. Ids are unique text."""

    values: NDArray[np.float64]
    """Samples × features in C order, as the file had them. NaN is missing; nothing is infinite."""
    samples: Sequence[str]
    features: Sequence[str]
    labels: Sequence[str] | None = None
    positive: str | None = None
    """Set exactly when there are two classes."""
    label_type: str | None = None
    """One of int, bool and float, where Python gave the labels as such."""
    times: Sequence[float] | None = None
    """Follow-up, in place of labels. NaN, where unknown, only in samples that are to be scored."""
    events: Sequence[bool] | None = None
    responses: Sequence[float] | None = None
    """A measured outcome, in place of labels. NaN as for `times`."""
    covariates: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By the names that the job gave: categories, or numbers that `float` reads; "" if unknown."""
    kind: Kind | None = None
    """What the values measure, if the format or the job says. Non-detects are NaN."""
    groups: Sequence[str] | None = None
    batches: Sequence[str] | None = None
    titles: Mapping[str, str] = field(default_factory=dict)
    """The column that served as `label`, `time`, `event`, `value`, `group` and `batch`."""
    sample_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The whole sample sheet as text, in the samples' order."""
    feature_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Annotation as text, in the features' order."""
    symbols: Sequence[str] | None = None
    """Each feature's gene symbol, or "". A probe for several genes has them joined by ` /// `."""
    interactions: Sequence[tuple[str, str]] = ()
    """Pairs of genes, named as their file names them."""
    gene_sets: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Each set's measured members, as positions in `features`."""
    gene_set_names: Mapping[str, str] = field(default_factory=dict)
    """What an ontology calls the sets that are its terms."""
    citations: Sequence[int] | None = None
    """Papers that mention each feature."""
    spectra: bool = False
    """The features are points of one ascending m/z grid, named by their m/z."""
    rma: dict[str, Any] | None = None
    """What RMA learnt from these CEL files, as JSON values: enough to summarise another alone."""
    cohorts: Mapping[str, Study] = field(default_factory=dict)
    """Test cohorts by name, in order, on exactly these features."""
    notes: Sequence[str] = ()
    """Everything that the reader decided, renamed or set aside. Not packed, nor what follows."""
    flow: Sequence[tuple[str, int]] = ()
    """How many samples were left after each step of reading."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """SHA-256 of each input, by file name."""

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.labels or ()))

    @cached_property
    def mz(self) -> NDArray[np.float64] | None:
        return np.array(self.features, dtype=np.float64) if self.spectra else None

    def take(self, rows: Sequence[int] | NDArray[np.int64]) -> Study:
        """Some of its samples."""

        def taken(cells: Sequence[Any] | None) -> Any:
            return None if cells is None else [cells[row] for row in rows]

        lists = ("samples", "labels", "times", "events", "responses", "groups", "batches")
        part = replace(
            self,
            values=self.values[list(rows)],
            covariates={key: taken(cells) for key, cells in self.covariates.items()},
            sample_columns={key: taken(cells) for key, cells in self.sample_columns.items()},
            **{name: taken(getattr(self, name)) for name in lists},
        )
        if len(part.classes) != 2:
            return replace(part, positive=None)
        return part if self.positive in part.classes else replace(part, positive=part.classes[-1])

    @cached_property
    def _header(self) -> bytes:
        names = [item.name for item in fields(self) if item.name not in _NOT_IN_HEADER]
        main = {name: getattr(self, name) for name in names}
        others = [
            {"name": title} | {name: getattr(cohort, name) for name in names}
            for title, cohort in self.cohorts.items()
        ]
        return json.dumps([main, *others]).encode()

    def pack(self) -> tuple[bytes, list[NDArray[np.float64]]]:
        """A JSON header and the matrices, which laid end to end are what `unpack` takes."""
        parts = [self, *self.cohorts.values()]
        return self._header, [np.ascontiguousarray(part.values, dtype="<f8") for part in parts]

    @classmethod
    def unpack(cls, header: bytes, cells: NDArray[np.float64]) -> Study:
        """Rebuild a study around `cells`, such as a memory map, without copying them."""
        main, *others = entries = json.loads(header)
        for entry in entries:
            entry["interactions"] = tuple(map(tuple, entry.get("interactions", ())))
        rows = np.asarray(cells).reshape(-1, len(main["features"]))
        ends = np.cumsum([len(entry["samples"]) for entry in entries])
        own, *theirs = np.split(rows, ends[:-1])
        cohorts = {}
        for entry, values in zip(others, theirs, strict=True):
            name = entry.pop("name", "cohort 1")  # 0.1.0 stored one cohort, with no name
            cohorts[name] = cls(values, **entry)
        study = cls(own, cohorts=cohorts, **main)
        vars(study)["_header"] = header  # so a study keeps the digest that it was stored under
        return study

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the packed header followed by the matrices."""
        header, matrices = self.pack()
        content = hashlib.sha256(header)
        for matrix in matrices:
            content.update(matrix.data)
        return content.hexdigest()
