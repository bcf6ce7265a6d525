"""CEL files: text (version 3), binary (version 4) and Command Console.

Biopython reads the first two a cell at a time in Python, which takes longer than all of RMA.
"""

import re
import struct
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from xopen import xopen

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Values
from panelforge.formats.tables.text import refusing

_BINARY_CELL = np.dtype([("mean", "<f4"), ("deviation", "<f4"), ("pixels", "<i2")])


@dataclass(frozen=True)
class Scan:
    chip: str
    """The type of array, such as HG-U133A, or "" if the file does not say."""
    shape: tuple[int, int]
    """Columns and rows."""
    intensities: Values
    """Of the cell in column x and row y at x + y × columns."""


def read_bytes(path: Path) -> bytes:
    with xopen(path, "rb", threads=0) as stream:
        content: bytes = stream.read(limits.ARRAY_BYTES + 1)
    limits.check(path.name, len(content), limits.ARRAY_BYTES, "bytes")
    return content


def read_cel(path: Path, name: str) -> Scan:
    with refusing(name, "a CEL file"):
        content = read_bytes(path)
        if content[:2] == b"\x3b\x01":
            scan = _command_console(content)
        elif content[:8] == struct.pack("<ii", 64, 4):
            scan = _binary(content)
        elif b"[CEL]" in content[:20]:
            scan = _text(content)
        else:
            raise InputError(f"{name} does not start as a CEL file does.")
        if len(scan.intensities) != scan.shape[0] * scan.shape[1]:
            raise ValueError(f"it has {len(scan.intensities):,} cells of {scan.shape}")
        if not (np.isfinite(scan.intensities).all() and scan.intensities.min() >= 0):
            raise ValueError("some cells have no intensity")
    return scan


def _header(text: bytes) -> tuple[str, tuple[int, int]]:
    chip = re.search(rb"([\w.-]+)\.1sq", text)
    columns, rows = (re.search(rb"(?m)^%b=(\d+)" % key, text) for key in (b"Cols", b"Rows"))
    if columns is None or rows is None:
        raise ValueError("its header does not give its size")
    return chip[1].decode() if chip else "", (int(columns[1]), int(rows[1]))


def _text(content: bytes) -> Scan:
    top = re.search(rb"\[INTENSITY\]\s+NumberCells=\d+\s+CellHeader=[^\r\n]*\s+", content)
    if top is None:
        raise ValueError("it has no [INTENSITY] section")
    chip, shape = _header(content[: top.start()])
    end = content.find(b"[", top.end())
    table = csv.read_csv(
        pa.py_buffer(content)[top.end() : end if end > 0 else len(content)],
        csv.ReadOptions(column_names=["x", "y", "mean", "sd", "pixels"], use_threads=False),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(
            column_types={"x": pa.int32(), "y": pa.int32(), "mean": pa.float64()},
            include_columns=["x", "y", "mean"],
        ),
    )
    if len(table) != shape[0] * shape[1]:
        raise ValueError(f"it lists {len(table):,} of its {shape[0] * shape[1]:,} cells")
    x, y, mean = (column.to_numpy() for column in table.columns)
    intensities = np.full(len(table), np.nan)
    intensities[np.ravel_multi_index((y, x), shape[::-1])] = mean
    return Scan(chip, shape, intensities)


class _Fields:
    """Reads a binary file's fields in turn. Strings have their length in front."""

    def __init__(self, content: bytes, order: str) -> None:
        self.stream, self._order = BytesIO(content), order

    def number(self) -> int:
        return int(struct.unpack(f"{self._order}I", self.stream.read(4))[0])

    def string(self) -> bytes:
        return self.stream.read(self.number())

    def wide_string(self) -> str:
        return self.stream.read(2 * self.number()).decode("utf-16-be")

    def parameters(self) -> dict[str, bytes]:
        found = {}
        for _ in range(self.number()):
            name, value, _ = self.wide_string(), self.string(), self.wide_string()
            found[name] = value
        return found


def _binary(content: bytes) -> Scan:
    fields = _Fields(content, "<")
    fields.stream.seek(16)
    count = fields.number()
    header, _algorithm, _parameters = (fields.string() for _ in range(3))
    # The cell margin and the counts of outliers, masks and sub-grids come before the cells.
    cells = np.frombuffer(content, _BINARY_CELL, count, fields.stream.tell() + 16)
    return Scan(*_header(header), cells["mean"].astype(np.float64))


def _command_console(content: bytes) -> Scan:
    fields = _Fields(content, ">")
    fields.stream.seek(6)
    first_group = fields.number()
    _kind, _identifier = fields.string(), fields.string()
    _created, _locale = fields.wide_string(), fields.wide_string()
    header = fields.parameters()
    chip = header.get("affymetrix-array-type", b"").decode("utf-16-be").partition("\0")[0]
    columns, rows = (
        int.from_bytes(header[f"affymetrix-cel-{key}"][:4]) for key in ("cols", "rows")
    )
    fields.stream.seek(first_group + 4)
    position, data_sets = fields.number(), fields.number()
    for _ in range(min(data_sets, 20)):
        fields.stream.seek(position)
        start, position = fields.number(), fields.number()
        if fields.wide_string() == "Intensity":
            cells = np.frombuffer(content, ">f4", columns * rows, start)
            return Scan(chip, (columns, rows), cells.astype(np.float64))
    raise ValueError("it has no intensities")
