"""What a section of the report is made of. All text here is plain; the page escapes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from panelforge.core.results import JobResults
from panelforge.core.shards import Document

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Listing:
    """A table. A heading that starts with `>` is set to the right, as its numbers are."""

    title: str
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    wide: bool = False
    """Takes the whole page's width, as any table of more than four columns does."""


@dataclass(frozen=True)
class Score:
    """A held-out accuracy with its 95% interval."""

    name: str
    value: float
    low: float
    high: float
    main: bool = False


@dataclass
class Section:
    title: str
    methods: str = ""
    blocks: list[Chart | Listing] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    """For the opening, where they stand beside `chance`."""
    chance: float | None = None
    panel_title: str = ""
    panel: Sequence[str] = ()

    def chart(
        self, name: str, title: str, caption: str, plot: Callable[..., Figure], *arguments: object
    ) -> None:
        """Add a figure, which is drawn only when it is asked for."""
        self.blocks.append(Chart(name, title, caption, partial(plot, *arguments)))


def figure_documents(results: JobResults, analysis: str) -> dict[str, Document]:
    """What an analysis left for the report to draw, by name."""
    prefix = f"{analysis}/figures/"
    return {
        name.removeprefix(prefix): document
        for name, document in results.documents.items()
        if name.startswith(prefix)
    }
