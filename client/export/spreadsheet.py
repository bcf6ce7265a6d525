"""CSV that is the same bytes for the same values, and safe to open in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from panelforge.storage.columns import float_text, to_columns

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# Classes are often named -1 and +1, or - and +. No spreadsheet runs those.
_HARMLESS = r"^[+\-](\d+\.?\d*([eE][+\-]?\d+)?|\.\d+)?$"


def write_csv(parts: Iterable[pd.DataFrame], path: Path) -> None:
    """Write a table given in parts, which share their columns."""
    names: list[str] | None = None
    with path.open("wb") as file:
        for part in parts:
            columns = to_columns(part)
            if names is None:
                names = list(columns)
                header = _text_cells(pa.array(names, pa.string())).to_pylist()
                file.write(f"{','.join(header)}\n".encode())
            if len(part) and names:
                file.write(_lines([_cells(columns[name]) for name in names]))


def _lines(columns: list[pa.Array]) -> pa.Buffer:
    rows = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
    if len(columns) == 1:  # readers skip a blank line
        rows = pc.if_else(pc.equal(rows, ""), '""', rows)
    rows = pa.concat_arrays([rows, pa.array([""])])
    return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0].as_buffer()


def _cells(values: pa.Array) -> pa.Array:
    if values.type == pa.string():
        coded = values.dictionary_encode()
        return _text_cells(coded.dictionary).take(coded.indices)
    return float_text(values) if values.type == pa.float64() else values.cast(pa.string())


def _text_cells(text: pa.Array) -> pa.Array:
    runs = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
    )
    text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    # Semicolons and tabs too: some spreadsheets split on them, and would start a new cell.
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)
