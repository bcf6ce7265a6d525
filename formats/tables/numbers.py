"""Cells of text to numbers, a block at a time."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from panelforge.core.errors import InputError
from panelforge.formats.matrix import Reading, Values, option

Cells: TypeAlias = Any
"""An Arrow array of strings."""
Place: TypeAlias = Callable[[int], str]
"""Names the file, row and column of a cell from its position."""

NON_DETECTS = frozenset(
    ["Undetermined", "undetermined", "UNDETERMINED", "Undet.", "No Ct", "No CT", "No Cq", "NoCt"]
)
"""What qPCR instruments write for a well that never crossed the threshold."""
MISSING = NON_DETECTS | frozenset(
    ["", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "None", "?", "."]
)
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_LOOKS_NUMERIC = re.compile(r"[<>]\s*\w.*|[+−-]?([.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?|[Ii]nf(inity)?)")
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{separators}]\d{{3}})+({mark}\d*)?$"
_SPACES = " \u00a0\u202f'’"


def looks_numeric(cell: str) -> bool:
    """Meant as a measurement, though it may not be a usable one, like `<LOD`."""
    return _LOOKS_NUMERIC.fullmatch(cell) is not None


def _first(cells: Cells, pattern: str) -> int:
    return int(pc.index(pc.match_substring_regex(cells, pattern), True).as_py())


def _grouped(separators: str, mark: str) -> str:
    return _GROUPED.format(separators=separators, mark=re.escape(mark))


class NumberReader:
    """Reads one file's numbers, all with the same decimal mark."""

    def __init__(self, name: str, reading: Reading, missing: Iterable[str] = ()) -> None:
        self.saw_non_detect = False
        self._missing = pa.array(sorted({*MISSING, *missing}))
        self._name, self._reading = name, reading
        self._mark = {"point": ".", "comma": ",", None: ""}[reading.options.decimal]
        self._may_group = bool(self._mark)
        self._plain = True

    def read(self, cells: Cells, place: Place) -> Values:
        if not len(cells):
            return np.empty(0)
        if not self._mark:
            self._choose_mark(cells, place)
        if self._plain:
            with suppress(pa.ArrowInvalid):
                return _floats(self._with_points(cells))
        self._plain = False
        content = _content(cells)
        if b" " in content or b"\t" in content or not content.isascii():
            cells = pc.utf8_trim_whitespace(cells)
        if not self.saw_non_detect and any(mark in content for mark in (b"U", b"d", b"C")):
            self.saw_non_detect = pc.any(pc.is_in(cells, pa.array(sorted(NON_DETECTS)))).as_py()
        cells = _without(self._missing, cells)
        with suppress(pa.ArrowInvalid):
            return _floats(self._with_points(cells))
        return self._read_typeset(cells, place)

    def _with_points(self, cells: Cells) -> Cells:
        """The marks trade places, so that a point among decimal commas is not read as one."""
        if self._mark != ",":
            return cells
        swapped = pa.py_buffer(_content(cells).translate(bytes.maketrans(b",.", b".,")))
        return pa.Array.from_buffers(cells.type, len(cells), [*cells.buffers()[:2], swapped])

    def _read_typeset(self, original: Cells, place: Place) -> Values:
        """Numbers with grouped digits or a true minus sign. Anything else is named."""
        mark = self._mark or "."
        separators = _SPACES + ("." if mark == "," else ",") * self._may_group
        cells = pc.replace_substring(original, "−", "-")
        grouped = pc.match_substring_regex(cells, _grouped(separators, mark))
        cells = pc.if_else(grouped, pc.replace_substring_regex(cells, f"[{separators}]", ""), cells)
        cells = self._with_points(cells)
        bad = pc.index(pc.match_substring_regex(cells, _NUMBER), False).as_py()
        if bad < 0:
            return _floats(cells)
        text = original[bad].as_py()
        remedy = "Put a number there, or leave it empty if the value is missing."
        if re.fullmatch(r"[+-]?\d+[.,]\d+", text):
            remedy = f"Other cells have {mark!r} as their decimal mark; use one mark throughout."
        raise InputError(f"{place(bad)} reads {text[:60]!r}, which is not a number. {remedy}")

    def _choose_mark(self, cells: Cells, place: Place) -> None:
        content = _content(cells)
        if b"," not in content and b"." not in content:
            return
        cells = pc.utf8_trim_whitespace(cells)
        if b"," in content:
            self._choose_with_commas(cells, place)
            return
        self._mark = "."
        dotted = cells.filter(pc.match_substring(cells, "."))
        if not pc.all(pc.match_substring_regex(dotted, _grouped(".", ","))).as_py():
            return
        if _first(dotted, r"^[+-]?\d+(\.\d{3}){2,}$") >= 0:
            self._mark, self._may_group = ",", True
        elif _first(cells, r"^[+-]?\d{4}") < 0 <= _first(cells, r"^[+-]?\d{2,3}$"):
            raise _ambiguous(cells, _first(cells, r"\."), place)

    def _choose_with_commas(self, cells: Cells, place: Place) -> None:
        with_comma = rf"^[+−-]?[\d.{_SPACES}]*,[\d.,eE+-]+$"
        commas = cells.filter(pc.match_substring_regex(cells, with_comma))
        grouped = pc.match_substring_regex(commas, _grouped(",", "."))
        if not len(commas) or _first(commas, r"^[+-]?\d+,\d{3}[.,]") >= 0:
            self._mark, self._may_group = ".", True
        elif pc.all(grouped).as_py():
            raise _ambiguous(cells, _first(cells, ","), place)
        elif pc.sum(pc.match_substring_regex(cells, r"^[^,]*\.[^,]*$")).as_py() > len(commas):
            self._mark = "."
        else:
            self._mark, self._may_group = ",", _first(commas, r"\.") >= 0
            self._reading.note(f"{self._name} has decimal commas.")


def _content(cells: Cells) -> bytes:
    """All the cells' text, end to end."""
    return bytes(cells.buffers()[2] or b"")


def _without(missing: Cells, cells: Cells) -> Cells:
    stated = pc.invert(pc.is_in(cells, missing))
    return pa.Array.from_buffers(
        cells.type, len(cells), [stated.buffers()[1], *cells.buffers()[1:]]
    )


def _floats(cells: Cells) -> Values:
    return np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _ambiguous(cells: Cells, position: int, place: Place) -> InputError:
    text = cells[position].as_py()
    mark, other = ("comma", "point") if "," in text else ("point", "comma")
    return InputError(
        f"{place(position)} reads {text!r}, and every {mark} has three digits after it: does it "
        f"mark decimals or thousands? Set {option('decimal')} to {mark} if decimals, "
        f"to {other} if thousands."
    )
