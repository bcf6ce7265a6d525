"""What every format is read into, before samples are joined and checked."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from panelforge.formats.names import fold
from panelforge.formats.spec import Kind, ReadOptions

Values: TypeAlias = NDArray[np.float64]


def option(key: str) -> str:
    """How a message names a setting."""
    return f"data.{key} (--{key.replace('_', '-')})"


def installing(extra: str) -> str:
    return f'run this in your clone of panelforge: pip install ".[{extra}]"'


@dataclass
class Reading:
    """One study's options and hints, and the record of what was decided while reading it."""

    options: ReadOptions
    grid: Values | None = None
    features: frozenset[str] = frozenset()
    """Feature ids that a model or a first cohort expects."""
    listed: frozenset[str] = frozenset()
    """The sample sheet's cells, folded."""
    second: bool = False
    """A job's test cohort, whose options were written for the first."""
    first_label: str = ""
    """The column that held the first cohort's classes."""
    rma: dict[str, Any] | None = None
    """What RMA learnt from the training arrays."""
    scratch: ExitStack = field(default_factory=ExitStack)
    """Holds unpacked archives until the study is read."""
    notes: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)

    @property
    def clinical(self) -> list[str]:
        """The columns that the options name as a time, event, value or covariate."""
        options = self.options
        return list(filter(None, [options.time, options.event, options.value, *options.covariates]))

    @property
    def roles(self) -> list[str]:
        """The columns that describe samples, less any that a sheet supplies: `pgr` is not PGR."""
        options = self.options
        named = [options.label, options.group, options.batch]
        clinical = [name for name in self.clinical if fold(name) not in self.listed]
        return [name for name in named if name and isinstance(name, str)] + clinical

    @property
    def requested(self) -> set[str]:
        """The folded names that the options say are not measurements."""
        return set(map(fold, [*self.roles, *self.options.where, *self.options.ignore]))

    @property
    def named_columns(self) -> set[str]:
        """`requested`, with the clinical columns that a sheet supplies."""
        return self.requested | set(map(fold, self.clinical))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def record(self, path: Path) -> None:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        clash = self.sources.get(path.name, digest) != digest
        self.sources[f"{path.parent.name}/{path.name}" if clash else path.name] = digest


@dataclass
class Axis:
    """The rows or the columns of a matrix: their ids, and the text that describes them."""

    ids: list[str]
    details: dict[str, list[str]] = field(default_factory=dict)
    title: str = ""
    numbered: bool = False
    """The file gave no ids, so these are positions."""

    def __len__(self) -> int:
        return len(self.ids)

    def keep(self, positions: Sequence[int]) -> None:
        self.ids = [self.ids[at] for at in positions]
        self.details = {key: [cells[at] for at in positions] for key, cells in self.details.items()}


@dataclass
class Matrix:
    """Changed in place, so that no more than two copies of the values exist at once."""

    name: str
    values: Values
    rows: Axis
    columns: Axis
    oriented: bool = False
    """The rows are known to be the samples."""
    transposed: bool = False
    free_form: bool = False
    """No specification says which columns are measurements, so the reader judged it."""
    usually_in_rows: bool = False
    """Where nothing else tells: tables in Python have a row per sample, and files a column."""
    spectra: bool = False
    label: str | None = None
    """The column that the format itself calls the class."""
    kind: Kind | None = None
    rma: dict[str, Any] | None = None
    summarise: Callable[["Matrix"], None] | None = None
    """Computes the values, where they depend on which samples are kept."""

    def transpose(self) -> None:
        self.values, self.rows, self.columns = self.values.T, self.columns, self.rows
        self.transposed = not self.transposed

    def with_samples_in_columns(self) -> "Matrix":
        self.transpose()
        self.oriented = True
        return self

    def keep_rows(self, positions: Sequence[int]) -> None:
        if len(positions) < len(self.rows):
            self.values = self.values[list(positions)]
            self.rows.keep(positions)

    def keep_columns(self, positions: Sequence[int]) -> None:
        self.transpose()
        self.keep_rows(positions)
        self.transpose()

    def drop_rows(self, positions: Collection[int]) -> None:
        self.keep_rows([at for at in range(len(self.rows)) if at not in positions])

    def drop_columns(self, positions: Collection[int]) -> None:
        self.keep_columns([at for at in range(len(self.columns)) if at not in positions])
