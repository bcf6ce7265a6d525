"""Records to a matrix, in blocks, so that a large file never sits in memory as text."""

import mmap
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Matrix, Reading, Values
from panelforge.formats.names import clean, distinct
from panelforge.formats.tables.layout import Layout, find_layout
from panelforge.formats.tables.numbers import Cells, NumberReader, Place
from panelforge.formats.tables.text import GAP, Record, cells_of, peek

_BLOCK_CELLS = 200_000


def read_table(name: str, records: Iterator[Record], reading: Reading) -> Matrix:
    """A table that follows no specification, in either orientation."""
    head, records = peek(records)
    if not head:
        raise InputError(f"{name} is empty.")
    limits.check(name, max(text.count(GAP) for _, text in head), limits.FEATURES, "columns")
    layout = find_layout(name, [cells_of(record) for record in head], reading)
    matrix = read_body(name, islice(records, layout.start, None), layout, reading)
    matrix.free_form = True
    return matrix


def read_body(name: str, records: Iterable[Record], layout: Layout, reading: Reading) -> Matrix:
    header, numeric = layout.header, layout.numeric
    if not numeric:
        raise InputError(f"{name} has no columns of measurements.")
    width = len(header)
    numbers = NumberReader(name, reading, layout.missing)
    is_numeric = np.zeros(width, dtype=bool)
    is_numeric[numeric] = True
    text: dict[int, list[str]] = {at: [] for at in layout.text}
    blocks, count = [], 0
    for block, cells in in_blocks(name, iter(records), width, reading):
        count += len(block)
        limits.check_shape(name, count, len(numeric))
        limits.check(name, count * len(text), limits.TEXT_CELLS, "cells of text")
        starts = np.arange(len(block)) * width
        for at, column in text.items():
            column.extend(map(clean, cells.take(starts + at).to_pylist()))
        measured = cells.filter(pa.array(np.tile(is_numeric, len(block))))
        blocks.append(_own_pages(len(block), len(numeric)))
        blocks[-1].ravel()[:] = numbers.read(measured, _locator(name, block, layout))
    if not count:
        raise InputError(f"{name} has a header but no rows of values.")

    values = _stack(blocks, count, len(numeric))
    if layout.id_column is None:
        rows = Axis([f"row{number + 1}" for number in range(count)], numbered=True)
    else:
        rows = Axis(text.pop(layout.id_column), title=header[layout.id_column])
    titles = distinct(header[at] or f"column {at + 1}" for at in text)
    rows.details = dict(zip(titles, text.values(), strict=True))
    columns = Axis([header[at] for at in numeric], layout.upper_rows)
    return Matrix(name, values, rows, columns, kind="ct" if numbers.saw_non_detect else None)


def _own_pages(rows: int, columns: int) -> Values:
    """An array that takes memory only as it is filled, and gives it all back when dropped."""
    pages = mmap.mmap(-1, rows * columns * 8, flags=mmap.MAP_PRIVATE)
    return np.frombuffer(pages).reshape(rows, columns)


def _stack(blocks: list[Values], rows: int, columns: int) -> Values:
    """Empties `blocks`. The longer side, most likely the features, is laid out contiguously."""
    values = _own_pages(columns, rows).T if rows > columns else _own_pages(rows, columns)
    while blocks:
        block = blocks.pop()
        values[rows - len(block) : rows] = block
        rows -= len(block)
    return values


def in_blocks(
    name: str, records: Iterator[Record], width: int, reading: Reading
) -> Iterator[tuple[list[Record], Cells]]:
    """Some records at a time, and their cells in one array, `width` to a record."""

    def split(block: list[Record]) -> Any:
        return pc.split_pattern(pa.array([text for _, text in block], pa.string()), GAP)

    size = max(4, _BLOCK_CELLS // width)
    while block := list(islice(records, size)):
        rows = split(block)
        if (np.diff(rows.offsets.to_numpy()) != width).any():
            # From here on, each record is looked at on its own.
            records = _of_width(name, chain(block, records), width, reading)
            block = list(islice(records, size))
            rows = split(block)
        if block:
            yield block, rows.values


def _of_width(
    name: str, records: Iterable[Record], width: int, reading: Reading
) -> Iterator[Record]:
    """Every record must fill the header, but for lines of prose under the table."""
    footnote: Record | None = None
    for number, text in records:
        count = text.count(GAP) + 1
        if count == 1 < width and (footnote or " " in text.strip() or not text[0].isalnum()):
            footnote = footnote or (number, text)
            continue
        if footnote is not None:
            (number, text), count = footnote, 1
        elif count > width:
            kept, *extra = text.rsplit(GAP, count - width)
            if not "".join(extra).strip():
                text, count = kept, width
        if count != width:
            raise InputError(
                f"{name}, line {number} ({text.split(GAP, 1)[0][:40]!r}) has {count} cells "
                f"where the header has {width}. Look for a missing value or a stray separator."
            )
        yield number, text
    if footnote is not None:
        reading.note(f"{name}: skipped the text under the table, from {footnote[1][:40]!r}.")


def _locator(name: str, block: list[Record], layout: Layout) -> Place:
    def locate(position: int) -> str:
        row, column = divmod(position, len(layout.numeric))
        at = layout.numeric[column]
        title = layout.header[at] or f"column {at + 1}"
        if layout.id_column is not None:
            title = f"{cells_of(block[row])[layout.id_column]} in {title}"
        return f"{name}, line {block[row][0]}: {title}"

    return locate
