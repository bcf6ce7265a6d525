"""CDF files, text or binary: which cells of an array are each probe set's perfect matches."""

import hashlib
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from panelforge.core.errors import InputError
from panelforge.formats.affymetrix.cel import read_bytes
from panelforge.formats.names import distinct
from panelforge.formats.tables.text import refusing

_UNIT = struct.Struct("<HBiiiiB")
_BLOCK = struct.Struct("<iiBBii64s")
_CELL = np.dtype(
    [("atom", "<i4"), ("x", "<u2"), ("y", "<u2"), ("at", "<i4"), ("probe", "u1"), ("target", "u1")]
)
_COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGTacgt", b"TGCATGCA"), np.uint8)
_UPPER = np.frombuffer(bytes(range(256)).upper(), np.uint8)
_TEXT_BLOCK = re.compile(
    rb"\n\[Unit\d+_Block\d+\]\s+Name=([^\r\n]*)[^\[]*?NumCells=(\d+)[^\[]*?CellHeader=([^\r\n]*)\s+"
)


@dataclass(frozen=True)
class ChipLayout:
    name: str
    """What a text CDF calls its chip, which is not always what CEL files call it."""
    checksum: str
    shape: tuple[int, int]
    probe_sets: list[str]
    bounds: NDArray[np.int64]
    """Probe set i has the cells from bounds[i] up to bounds[i + 1]."""
    cells: NDArray[np.int64]


@dataclass(frozen=True)
class _Units:
    name: str
    shape: tuple[int, int]
    probe_sets: list[str]
    sizes: list[int]
    cells: Any
    """By `x`, `y`, `probe` and `target`: every probe set's cells, end to end."""


def read_cdf(path: Path) -> ChipLayout:
    with refusing(path.name, "the CDF of an expression array"):
        content = read_bytes(path)
        if content[:8] == struct.pack("<ii", 67, 1):
            units = _binary(content)
        elif b"[CDF]" in content[:20]:
            units = _text(content)
        else:
            raise InputError(f"{path.name} does not start as the CDF of an expression array does.")
        cells = units.cells
        perfect = _COMPLEMENT[cells["probe"]] == _UPPER[cells["target"]]
        owners = np.repeat(np.arange(len(units.sizes)), units.sizes)[perfect]
        used, counts = np.unique(owners, return_counts=True)
        places = np.ravel_multi_index((cells["y"], cells["x"]), units.shape[::-1])[perfect]
        if not len(used):
            raise ValueError("it has no perfect-match probes")
    return ChipLayout(
        units.name,
        hashlib.sha256(content).hexdigest(),
        units.shape,
        distinct(units.probe_sets[at] for at in used),
        np.concatenate([[0], np.cumsum(counts)]),
        np.asarray(places, dtype=np.int64),
    )


def _text(content: bytes) -> _Units:
    chip = dict(
        re.findall(rb"(?m)^(\w+)=([^\r\n]*)", content[:2000].split(b"[QC")[0].split(b"[Unit")[0])
    )
    blocks = list(_TEXT_BLOCK.finditer(content))
    if len(blocks) != int(chip[b"NumberOfUnits"]):
        raise ValueError(
            f"it has {len(blocks):,} probe sets in {int(chip[b'NumberOfUnits']):,} units"
        )
    titles = blocks[0][3].decode().split("\t")
    wanted = {"x": "X", "y": "Y", "probe": "PBASE", "target": "TBASE"}
    parts: dict[str, list[Any]] = {key: [] for key in wanted}
    for first in range(0, len(blocks), 2000):
        text = b"".join(
            content[block.end() : end if (end := content.find(b"\n[", block.end())) > 0 else None]
            + b"\n"
            for block in blocks[first : first + 2000]
        )
        lines = pc.split_pattern(pa.array([text.decode("latin-1")]), "\n").values
        rows = pc.split_pattern(lines.filter(pc.starts_with(lines, "Cell")), "\t")
        for key, title in wanted.items():
            column = pc.list_element(rows, titles.index(title))
            if key == "x":
                column = pc.list_element(pc.split_pattern(column, "="), 1)
            parts[key].append(
                column.cast(pa.int32()).to_numpy()
                if key in "xy"
                else np.frombuffer(column.buffers()[2], np.uint8, len(column))
            )
    sizes = [int(block[2]) for block in blocks]
    cells = {key: np.concatenate(arrays) for key, arrays in parts.items()}
    if len(cells["x"]) != sum(sizes):
        raise ValueError(f"it lists {len(cells['x']):,} of its {sum(sizes):,} cells")
    names = [block[1].decode().strip() for block in blocks]
    shape = int(chip[b"Cols"]), int(chip[b"Rows"])
    return _Units(chip.get(b"Name", b"").decode(), shape, names, sizes, cells)


def _binary(content: bytes) -> _Units:
    columns, rows, count, controls, reference = struct.unpack_from("<HHiii", content, 8)
    index = 24 + reference + 64 * count + 4 * controls
    names, cells = [], []
    for position in np.frombuffer(content, "<i4", count, index).tolist():
        if _UNIT.unpack_from(content, position)[3] != 1:
            raise ValueError("a unit has several blocks, as on genotyping arrays")
        _, size, *_, name = _BLOCK.unpack_from(content, position + _UNIT.size)
        names.append(name.partition(b"\0")[0].decode())
        start = position + _UNIT.size + _BLOCK.size
        cells.append(content[start : start + size * _CELL.itemsize])
        if len(cells[-1]) != size * _CELL.itemsize or size > 10_000:
            raise ValueError(f"{names[-1]} does not have its {size:,} cells")
    sizes = [len(block) // _CELL.itemsize for block in cells]
    return _Units("", (columns, rows), names, sizes, np.frombuffer(b"".join(cells), _CELL))
