"""A finished job as the exports, the report and the Python API read it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from panelforge.core.shards import Document
from panelforge.core.version import NUMERICS_VERSION

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class JobResults:
    job: str
    spec: Document
    """The resolved spec, shaped like a job file."""
    study: Document
    """Classes, sample flow, the reader's notes, batches and input hashes."""
    environment: Document
    """Versions and the BLAS kernel, under which the results repeat bit for bit."""
    documents: Mapping[str, Document]
    table_names: Sequence[str]
    read_parts: Callable[[str], Iterator[pd.DataFrame]]
    """A table's rows in order, a bounded number at a time; at least one part."""
    name: str = ""
    """What people call the job. It is users' text, and may be empty."""
    numerics: int = NUMERICS_VERSION
    """The `NUMERICS_VERSION` that computed it; older ones wrote other documents."""

    @property
    def summaries(self) -> dict[str, Document]:
        """Each analysis's summary, by the analysis's name, in the spec's order."""
        return {
            name: self.documents[f"{name}/summary"]
            for name in self.spec
            if f"{name}/summary" in self.documents
        }

    @property
    def recommended_model(self) -> str | None:
        """The document of the one model that the job stands by."""
        # Release 0.1.0 named validate's winner in its summary instead.
        winner = f"validate/models/{self.summaries.get('validate', {}).get('pipeline')}"
        names = ("validate/model", "search/model", winner)
        return next((name for name in names if name in self.documents), None)

    def table(self, name: str) -> pd.DataFrame:
        import pandas as pd

        return pd.concat(self.read_parts(name), ignore_index=True)
