"""Where a hand-made table has its header, its ids and its numbers, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from panelforge.core.errors import InputError
from panelforge.formats.matrix import Reading
from panelforge.formats.names import fold, is_descriptive, is_id_title
from panelforge.formats.tables.numbers import MISSING, looks_numeric


@dataclass
class Layout:
    header: list[str]
    numeric: list[int]
    """The columns of measurements."""
    text: list[int]
    id_column: int | None
    start: int = 0
    """How many records come before the data."""
    upper_rows: dict[str, list[str]] = field(default_factory=dict)
    """Rows of text around the header, each describing the numeric columns."""
    missing: Sequence[str] = ()
    """The format's own words for a missing value."""


def filled_width(cells: Sequence[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def trimmed(cells: list[str]) -> list[str]:
    """Without the blank cells at the end."""
    return cells[: filled_width(cells)]


def find_layout(name: str, rows: list[list[str]], reading: Reading) -> Layout:
    recent = [row for row in rows if len(row) > 1] or rows
    recent = recent[len(recent) // 2 :][-20:]
    length = max(Counter(map(len, recent)).items(), key=lambda item: (item[1], item[0]))[0]
    recent = [row for row in recent if len(row) == length]
    measured = [at for at, cells in enumerate(zip(*recent, strict=True)) if _has_numbers(cells)]
    if not measured:
        raise InputError(
            f"{name} has no rows of numbers under a header. A matrix has a row of names, "
            "then a row of values for each feature or sample."
        )
    top, start = _find_top(rows, measured, length, reading)
    # R leaves the corner cell out of a header.
    above = [[""] * (len(row) == length - 1) + row for row in rows[top:start]]
    above = [row + [""] * (length - len(row)) for row in above]
    header = max(
        above,
        key=lambda row: (
            len({row[at] for at in measured} - {""}),
            not row[0] or is_id_title(row[0]),
        ),
        default=[],
    )
    if titles := [next(filter(None, row)) for row in rows[:top] if any(row)]:
        reading.note(f"{name}: skipped {len(titles)} title lines, from {titles[0][:40]!r}.")
    body = rows[start:]
    width = max(filled_width(row) for row in [header, *(row[:length] for row in body)])
    if not above and width > 2:
        raise InputError(
            f"{name} starts with numbers, not with a header. Add a first row that names the "
            "columns, and start it with 'gene' or 'sample'."
        )
    layout = classify_columns((header or [""] * width)[:width], body, reading)
    layout.start = start
    for number, row in enumerate(above):
        if row is not header and any(row[1:]):
            row += [""] * (width - len(row))
            title = row[layout.id_column or 0] or f"header row {number + 1}"
            layout.upper_rows[title] = [row[at] for at in layout.numeric]
    return layout


def _has_numbers(cells: Sequence[str]) -> bool:
    return any(map(looks_numeric, cells))


def _find_top(
    rows: list[list[str]], measured: list[int], length: int, reading: Reading
) -> tuple[int, int]:
    """The first row that spans the numeric columns, and the first row of data."""

    def over_numbers(row: list[str]) -> list[str]:
        shift = len(row) == length - 1
        return [row[at - shift] for at in measured if 0 <= at - shift < len(row)]

    def is_data(row: list[str]) -> bool:
        cells = [cell for cell in over_numbers(row) if cell not in MISSING]
        # Under a header of several rows, pandas puts the name of the ids on a row of its own.
        return _has_numbers(cells) if cells else not is_id_title(row[0])

    def spans(row: list[str]) -> bool:
        if row[0].startswith(("#", "```")) and filled_width(row) < measured[-1] + 1:
            return False
        return sum(map(bool, over_numbers(row))) * 2 > len(measured)

    top = next((at for at, row in enumerate(rows) if spans(row)), 0)
    following = (at for at in range(top + 1, len(rows)) if is_data(rows[at]))
    start = next(following, len(rows))
    first = rows[top]
    headless = (
        all(map(looks_numeric, set(over_numbers(first)) - MISSING))
        and start == top + 1
        and len(first) == length
    )
    if headless and not _names_columns(first, over_numbers(first), reading):
        return top, top
    return top, start


def _names_columns(row: list[str], numbers: list[str], reading: Reading) -> bool:
    """Whether a first row of numbers holds ids, such as patient numbers or m/z values."""
    if not row[0] or is_id_title(row[0]) or any(map(is_descriptive, (row[0], row[-1]))):
        return True
    known = sum(fold(cell) in reading.listed or cell in reading.features for cell in numbers)
    return len(numbers) > 2 and (known * 2 > len(numbers) or ascends(numbers))


def ascends(cells: Sequence[str]) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    return all(before <= after for before, after in pairwise(numbers))


def classify_columns(header: list[str], body: list[list[str]], reading: Reading) -> Layout:
    """Tell measurements from text. In doubt a column is numeric, so that a bad cell is named."""
    columns = list(zip_longest(*body, fillvalue=""))[: len(header)]
    columns += [("",)] * (len(header) - len(columns))
    requested, depth = reading.requested, 40 if len(header) < 2000 else 5
    text: list[int] = []
    doubtful: list[int] = []
    numeric: list[int] = []
    for at, (title, cells) in enumerate(zip(header, columns, strict=True)):
        if not title and not any(cells):
            continue
        seen = [cell for cell in cells[:depth] if cell not in MISSING]
        numbers = sum(map(looks_numeric, seen))
        if is_described(title, requested, reading) or (seen and not numbers):
            text.append(at)
        elif numbers * 2 > len(seen) or (numbers and len(set(seen)) <= numbers + 1):
            numeric.append(at)  # perhaps with one word, such as n.d., for every low value
        else:
            doubtful.append(at)
    listed = any(fold(header[at]) in reading.listed for at in numeric)
    for at in doubtful:
        inside = bool(numeric) and numeric[0] < at < numeric[-1]
        blank = not set(columns[at]) - MISSING
        expected = fold(header[at]) in reading.listed or header[at] in reading.features
        if not (expected or (not listed and (inside or blank)) or (inside and not blank)):
            text.append(at)
    numeric = sorted({*numeric, *doubtful} - {*text})
    id_column = choose_ids(
        header, {at: columns[at] for at in {0, *text, *numeric[:3]}}, text, reading
    )
    if id_column is not None and id_column not in text:
        text.append(id_column)
    if header and not header[0] and 0 not in text and id_column is not None:
        text.append(0)  # a row counter
    return Layout(header, [at for at in numeric if at not in text], sorted(text), id_column)


def is_described(title: str, requested: set[str], reading: Reading) -> bool:
    """Whether its header alone shows that a column is not a measurement."""
    if fold(title) in requested:
        return True
    expected = title in reading.features or title in reading.options.measured
    return not expected and is_descriptive(title)


def _counts_rows(cells: Sequence[str]) -> bool:
    return list(cells) in ([str(n + base) for n in range(len(cells))] for base in (0, 1))


def _are_whole(cells: Sequence[str]) -> bool:
    return all(cell.isdecimal() and len(cell) < 20 for cell in cells)


def choose_ids(
    header: Sequence[str], cells: Mapping[int, Sequence[str]], text: list[int], reading: Reading
) -> int | None:
    """The column that names the rows. `cells` holds the first columns and those of `text`."""
    requested = reading.requested
    first = [cell for cell in cells[0] if cell]
    counts_rows = _counts_rows(first)

    def could_name(at: int) -> bool:
        title, values = header[at], [cell for cell in cells[at] if cell]
        if is_descriptive(title) and not is_id_title(title):
            return False
        if len(values) * 2 < len(cells[at]) and not is_id_title(title):
            return False
        unique = len(set(values)) == len(values)
        if fold(title) in requested:
            return unique and is_id_title(title)
        return len(set(values)) * 2 > len(values) > 0

    candidates = [at for at in text if could_name(at)]
    # A table that was filtered or saved again has its old row numbers before its ids.
    candidates.sort(key=lambda at: fold(header[at]).startswith("unnamed") and _are_whole(cells[at]))
    candidates.sort(
        key=lambda at: fold(header[at]) in ("", "index", "id") and _counts_rows(cells[at])
    )
    if not header[0] and first and not counts_rows:
        titled = [at for at in candidates if re.search(r"id( ref)?$|^sample", fold(header[at]))]
        numbered = _are_whole(first) and ascends(first) and int(first[-1]) < 3 * len(first)
        return titled[0] if titled and numbered else 0
    if 0 not in text and header[0] and fold(header[0]) not in reading.listed:
        # Unnamed numbers are ids only where nothing suggests that they are a measurement.
        labelled = any(fold(header[at]) in requested or is_descriptive(header[at]) for at in text)
        whole = _are_whole(first) and len(set(first)) == len(first)
        others = (cell for at in cells if at and at not in text for cell in cells[at])
        alone = any("." in cell or "," in cell for cell in others)
        plain = whole and (alone or ascends(first)) if labelled else whole or ascends(first)
        if plain and not candidates and len(first) > 5:
            return 0
    if not candidates:
        return 0 if not header[0] or (is_id_title(header[0]) and not requested) else None
    return candidates[0]
