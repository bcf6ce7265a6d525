"""Weka's ARFF, dense or sparse. SciPy's reader takes neither string attributes nor sparse rows."""

import re
from collections.abc import Iterator

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Matrix, Reading
from panelforge.formats.names import clean, is_id_title
from panelforge.formats.tables.layout import Layout, is_described
from panelforge.formats.tables.table import read_body
from panelforge.formats.tables.text import GAP, Line, Record, record_of

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s,{{}}%]+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(\S.*)", re.IGNORECASE)
_NEEDS_TOKENS = re.compile(r"""['"{%]""")


def _unquote(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", r"\1", token[1:-1])
    return token


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token != "," and token[0] != "%"]


def read_arff(name: str, lines: Iterator[Line], reading: Reading) -> Matrix:
    lines = ((number, text.strip()) for number, text in lines if not text.lstrip().startswith("%"))
    header, kinds, unstated = [], [], []
    for number, text in lines:
        if text.lower().startswith("@data"):
            break
        if text.lower().startswith("@relation"):
            continue
        found = _ATTRIBUTE.fullmatch(text)
        words = _tokens(found[2]) if found else []
        if not found or not words or words[0].lower() == "relational":
            raise InputError(f"{name}, line {number} is not an attribute that can be read.")
        header.append(clean(_unquote(found[1])))
        kinds.append("numeric" if words[0].lower() in ("real", "integer") else words[0].lower())
        # What a sparse row leaves out is zero, or a nominal attribute's first value.
        unstated.append(_unquote(words[1]) if words[0] == "{" and len(words) > 1 else "0")
        limits.check(name, len(header), limits.FEATURES, "attributes")

    requested = reading.requested
    text_columns = [
        at
        for at, title in enumerate(header)
        if kinds[at] != "numeric" or is_described(title, requested, reading)
    ]
    named = [at for at in text_columns if is_id_title(header[at])]
    strings = [at for at in text_columns if kinds[at] == "string" and at < len(header) - 1]
    numeric = sorted(set(range(len(header))) - set(text_columns))
    layout = Layout(header, numeric, text_columns, next(iter(named + strings), None))
    matrix = read_body(name, (_record(name, line, unstated) for line in lines), layout, reading)
    for cells in matrix.rows.details.values():
        cells[:] = ["" if cell == "?" else cell for cell in cells]
    matrix.oriented = matrix.free_form = True
    matrix.label = header[-1] if kinds[-1] == "{" and header[-1] in matrix.rows.details else None
    return matrix


def _record(name: str, line: Line, unstated: list[str]) -> Record:
    number, text = line
    if not _NEEDS_TOKENS.search(text) and "," in text:
        return number, text.replace(",", GAP)
    tokens = _tokens(text)
    if tokens[:1] != ["{"]:
        return record_of(number, map(_unquote, tokens))
    cells, pairs = list(unstated), tokens[1:-1]
    try:
        for position, value in zip(pairs[::2], pairs[1::2], strict=True):
            cells[int(position)] = _unquote(value)
    except (ValueError, IndexError):
        raise InputError(f"{name}, line {number} is not a sparse row of index and value.") from None
    return record_of(number, cells)
