"""Tables of text: sample sheets and feature annotation."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Reading
from panelforge.formats.names import LABEL_TITLE, as_text, distinct, fold, is_id_title
from panelforge.formats.readers.files import PARQUET, WORKBOOKS, ending, refuse_foreign
from panelforge.formats.readers.frames import details_of, read_parquet
from panelforge.formats.readers.geo import read_series_samples
from panelforge.formats.readers.rdata import R_FILES, read_r_table
from panelforge.formats.tables.layout import filled_width
from panelforge.formats.tables.text import (
    Record,
    cells_of,
    check_file,
    peek,
    read_lines,
    split_records,
)
from panelforge.formats.tables.workbook import read_workbook


@dataclass
class Sheet:
    name: str
    rows: list[tuple[int, list[str]]]
    """Line numbers and cells, with the header and anything above it."""
    tidy: bool = False
    """The first row is known to be the header."""

    @classmethod
    def of_columns(cls, name: str, columns: dict[str, list[str]]) -> "Sheet":
        rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
        return cls(name, list(enumerate(rows, 1)), tidy=True)

    @classmethod
    def of_frame(cls, name: str, frame: pd.DataFrame) -> "Sheet":
        columns = details_of(frame)
        title = str(frame.index.name or "index")
        return cls.of_columns(name, {title: as_text(frame.index)} | columns)

    @classmethod
    def of_records(cls, name: str, records: Iterable[Record]) -> "Sheet":
        rows, size = [], 0
        for record in records:
            rows.append((record[0], cells_of(record)))
            size += len(rows[-1][1])
            limits.check(name, size, limits.TEXT_CELLS, "cells")
            limits.check(name, len(rows), limits.FEATURES + 1000, "rows")
        if not rows:
            raise InputError(f"{name} is empty.")
        return cls(name, rows)

    def columns(self, is_id: Callable[[str], bool], reading: Reading) -> dict[str, list[str]]:
        """The table under its header, which lies above the first row that holds a known id."""
        rows = [cells for _, cells in self.rows]
        top = 0 if self.tidy else self._find_header(rows, is_id, reading)
        body = [row for row in self.rows[top + 1 :] if not row[1][0].startswith("```")]
        if not body:
            raise InputError(f"{self.name} has a header but no rows.")
        length = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
        header = rows[top] if top >= 0 else [""] * length
        if len(header) == length - 1 and any(
            filled_width(cells) > filled_width(header) for _, cells in body
        ):
            header = ["", *header]  # R leaves the corner cell out
        for number, cells in body:
            if filled_width(cells) > len(header):
                raise InputError(
                    f"{self.name}, line {number} has {filled_width(cells)} cells where the header "
                    f"has {len(header)}. Put quotes around text that holds the separator."
                )
        limits.check(self.name, len(header) * len(body), limits.TEXT_CELLS, "cells")
        titles = distinct(title or f"column {at + 1}" for at, title in enumerate(header))
        columns = {
            title: [cells[at] if at < len(cells) else "" for _, cells in body]
            for at, title in enumerate(titles)
        }
        return {
            title: cells
            for named, (title, cells) in zip(header, columns.items(), strict=True)
            if named or any(cells)
        }

    def _find_header(
        self, rows: list[list[str]], is_id: Callable[[str], bool], reading: Reading
    ) -> int:
        """The header's row, or -1 where there is none."""
        requested = reading.named_columns

        def is_title(cell: str) -> bool:
            folded = fold(cell)
            return folded in requested or is_id_title(cell) or bool(LABEL_TITLE.fullmatch(folded))

        lead = rows[:300]
        holding = (
            at
            for at, row in enumerate(lead)
            if any(map(is_id, row)) and not any(map(is_title, row))
        )
        first = next(holding, min(len(rows), 30))
        if first == 0:
            reading.note(f"{self.name} has no header, so its columns are named by number.")
            return -1
        length = Counter(map(len, rows[first : first + 20] or rows)).most_common(1)[0][0]
        fullest = max(len(set(row) - {""}) for row in lead[:first])

        def fitness(at: int) -> tuple[bool, int]:
            # A row for a sample that is not in the matrix can be one cell fuller than the header.
            row, filled = rows[at], len(set(rows[at]) - {""})
            spans = len(row) >= length - 1 and filled >= fullest - 1
            remark = row[0].startswith(("#", "```", "sep=", "[")) and filled < length
            titles = min(sum(map(is_title, row)), 2)
            alone = filled == 1 and at < first - 1 and (is_id_title(row[0]) or not titles)
            return spans and not (remark or alone), titles

        top = max(range(first), key=fitness)
        if top:
            title = next(filter(None, rows[0]))
            reading.note(f"{self.name}: skipped {top} title lines, from {title[:40]!r}.")
        return top


def open_sheet(source: Any, name: str, part: Literal["obs", "var"], reading: Reading) -> Sheet:
    """A file, or a table in memory that messages call `name`. An AnnData gives one `part`."""
    if isinstance(source, os.PathLike):
        return _read_sheet(Path(source), reading)
    table = getattr(source, part) if hasattr(source, "obs_names") else source
    return Sheet.of_frame(name, pd.DataFrame(table))


def _read_sheet(path: Path, reading: Reading) -> Sheet:
    check_file(path, reading)
    refuse_foreign(path)
    if ending(path) in WORKBOOKS:
        return Sheet.of_records(path.name, read_workbook(path, "samples_worksheet", reading))
    if ending(path) in PARQUET:
        return Sheet.of_frame(path.name, read_parquet(path))
    if ending(path) in R_FILES:
        return Sheet.of_frame(path.name, read_r_table(path, reading, numeric=False))
    head, lines = peek(read_lines(path, reading))
    if head and head[0][1].lstrip('"').startswith(("!Series_", "!Sample_")):
        return Sheet.of_columns(path.name, read_series_samples(path.name, lines))
    return Sheet.of_records(path.name, split_records(path.name, lines))
