"""Excel workbooks as records."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.formats import limits
from panelforge.formats.matrix import Reading, option
from panelforge.formats.tables.text import GAP, Record, record_of, refusing


def _text(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(value)


def read_workbook(path: Path, key: str, reading: Reading) -> Iterator[Record]:
    """The rows of the worksheet that the option `key` names, or of the only one in use."""
    from openpyxl import load_workbook

    with refusing(path.name, "an Excel workbook"), path.open("rb") as stream:
        with ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.check(path.name, size, limits.WORKBOOK_BYTES, "bytes when unpacked")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = load_workbook(stream, read_only=True, data_only=True)
        with closing(book):
            sheet = _choose(path.name, book, key, reading)
            sheet.reset_dimensions()  # writers get them wrong
            width = 0
            for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
                limits.check(path.name, number, limits.LINES, "rows")
                text = record_of(number, map(_text, row))[1].rstrip(GAP)
                if text.strip(GAP + " "):
                    width = max(width, text.count(GAP))
                    yield number, text + GAP * (width - text.count(GAP))


def _choose(name: str, book: Any, key: str, reading: Reading) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    wanted = getattr(reading.options, key)
    if wanted is not None:
        if wanted not in sheets:
            raise InputError(f"{name} has no worksheet {wanted!r}. {suggestion(wanted, sheets)}")
        return sheets[wanted]
    # A worksheet of notes has one column, so it is no rival to the table.
    tables = [title for title, sheet in sheets.items() if _has_table(sheet)] or list(sheets)[:1]
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on several worksheets: {listing(tables)}. "
            f"Name one with {option(key)}."
        )
    if len(sheets) > 1:
        reading.note(f"{name}: read the worksheet {tables[0]!r}.")
    return sheets[tables[0]]


def _has_table(sheet: Any) -> bool:
    sheet.reset_dimensions()
    rows = islice(sheet.iter_rows(values_only=True), 30)
    return sum(sum(cell is not None for cell in row) > 1 for row in rows) > 1
