"""The validated study that every analysis starts from."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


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
    groups: Sequence[str] | None = None
    batches: Sequence[str] | None = None
    sample_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The whole sample sheet as text, in the samples' order."""
    feature_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Annotation as text, in the features' order."""
    gene_sets: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Each set's measured members, as positions in `features`."""
    citations: Sequence[int] | None = None
    """Papers that mention each feature."""
    spectra: bool = False
    """The features are points of one ascending m/z grid, named by their m/z."""
    holdout: Study | None = None
    """A second cohort on the same features, which only holdout validation sees."""
    notes: Sequence[str] = ()
    """Everything that the reader decided, renamed or set aside."""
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

    def pack(self) -> tuple[bytes, list[NDArray[np.float64]]]:
        """A JSON header and the matrices, which laid end to end are what `unpack` takes."""
        cohorts = [self] if self.holdout is None else [self, self.holdout]
        names = [item.name for item in fields(self) if item.name not in ("values", "holdout")]
        header = [{name: getattr(cohort, name) for name in names} for cohort in cohorts]
        matrices = [np.ascontiguousarray(cohort.values, dtype="<f8") for cohort in cohorts]
        return json.dumps(header).encode(), matrices

    @classmethod
    def unpack(cls, header: bytes, cells: NDArray[np.float64]) -> Study:
        """Rebuild a study around `cells`, such as a memory map, without copying them."""
        main, *others = json.loads(header)
        rows = np.asarray(cells).reshape(-1, len(main["features"]))
        count = len(main["samples"])
        holdout = cls(rows[count:], **others[0]) if others else None
        return cls(rows[:count], holdout=holdout, **main)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the packed header followed by the matrices."""
        header, matrices = self.pack()
        content = hashlib.sha256(header)
        for matrix in matrices:
            content.update(matrix.data)
        return content.hexdigest()
