"""What a section of the report is made of. All text here is plain; the page escapes it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, ParamSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

MOST_ROWS = 40
"""Of a table, so that it fits a printed page."""
_MOST_COLUMNS = 8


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
    prose: bool = False
    """Its cells are sentences, so it takes the page's width and may run over pages."""

    @classmethod
    def of(
        cls, title: str, caption: str, columns: Mapping[str, Sequence[str]], most: int = MOST_ROWS
    ) -> Listing:
        """From columns by heading, less those with nothing in them."""
        kept = {heading: cells for heading, cells in columns.items() if any(cells)}
        return cls(title, caption, list(kept), list(zip(*kept.values(), strict=True))).cut(most)

    def cut(self, most: int = MOST_ROWS) -> Listing:
        """With at most so many rows, and a caption that says so."""
        if len(self.rows) <= most:
            return self
        caption = f"{self.caption} The first {most} rows of {len(self.rows):,}.".strip()
        return replace(self, caption=caption, rows=self.rows[:most])

    @property
    def wide(self) -> bool:
        long_names = sum(len(row[0]) for row in self.rows) > 32 * len(self.rows)
        long_headings = len("".join(self.headings)) > 50
        return self.prose or len(self.headings) > 3 or long_names or long_headings

    @property
    def crowded(self) -> bool:
        """Its headings are so long that the columns must share the page equally to stay on it."""
        return len("".join(self.headings)) > 100

    def strips(self) -> Iterator[list[int]]:
        """Sets of columns that fit across a page, each led by the first column."""
        rest = range(1, len(self.headings))
        count = -(-len(rest) // (_MOST_COLUMNS - 1)) or 1
        for strip in range(count):
            yield [0, *rest[strip * len(rest) // count : (strip + 1) * len(rest) // count]]


@dataclass(frozen=True)
class Names:
    """A long list in little room, so that the browser's Find reaches every one."""

    title: str
    caption: str
    names: Sequence[str]
    printed: bool = True


@dataclass
class Section:
    title: str
    headline: Sequence[str]
    warnings: Sequence[str]
    methods: str
    blocks: list[Chart | Listing | Names] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the report reads from the tables, after the headline."""
    preface: str = ""

    def chart(
        self,
        name: str,
        title: str,
        caption: str,
        plot: Callable[Arguments, Figure],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> None:
        """Add a figure, which is drawn only when it is asked for."""
        self.blocks.append(Chart(name, title, caption, partial(plot, *arguments, **keywords)))
