"""Text files as numbered lines, and delimited lines as records."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import chardet
from xopen import xopen

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Reading, option
from panelforge.formats.names import clean

Line: TypeAlias = tuple[int, str]
Record: TypeAlias = tuple[int, str]
"""A line's number and its cells, joined by `GAP`. One string is far cheaper than one a cell."""
GAP = "\0"

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_NO_DECIMAL_COMMA = re.compile(r"(?<!\d),|,(?!\d++(?:[eE][+-]?\d+)?(?: |$))")
_HEAD_LINES, _HEAD_CHARACTERS = 300, 2**20


@contextmanager
def refusing(name: str, kind: str = "text") -> Iterator[None]:
    """Whatever a library raises over a file that it cannot read becomes a message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError:
        raise InputError(
            f"{name} is not in one known text encoding. Save it as UTF-8, "
            f"or set {option('encoding')}."
        ) from None
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{error.filename or name}: {error.strerror or error}.") from None
    except Exception as error:
        raise InputError(
            f"{name} cannot be read as {kind}: {error}. Is it damaged or cut short?"
        ) from None


def check_file(path: Path, reading: Reading) -> None:
    with refusing(path.name):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is not a regular file. Save its content to one.")
        limits.check(path.name, path.stat().st_size, limits.BYTES, "bytes")
        reading.record(path)


def read_lines(path: Path, reading: Reading, most: int = limits.LINES) -> Iterator[Line]:
    """The lines that are not blank, decompressed and decoded, without their ends."""
    with refusing(path.name):
        with xopen(path, "rb", threads=0) as raw:
            found = chardet.detect(raw.read(2**18), include_encodings=_ENCODINGS)["encoding"]
        encoding = reading.options.encoding or ("utf-8" if found == "ascii" else found)
        if encoding is None:
            raise InputError(f"{path.name} holds control characters, so it is not a text table.")
        size = 0
        with xopen(path, "rt", threads=0, encoding=encoding) as stream:
            for number, line in enumerate(
                iter(partial(stream.readline, limits.LINE_LENGTH + 1), ""), 1
            ):
                size += len(line)
                if number > most or size > limits.BYTES or len(line) > limits.LINE_LENGTH:
                    limits.check(path.name, number, most, "lines")
                    limits.check(path.name, size, limits.BYTES, "bytes")
                    limits.check(path.name, len(line), limits.LINE_LENGTH, "characters in a line")
                if GAP in line:
                    raise InputError(
                        f"{path.name}, line {number} holds a NUL character. Remove it."
                    )
                if not line.isspace():
                    yield number, line.rstrip("\n")


def peek(lines: Iterator[Line]) -> tuple[list[Line], Iterator[Line]]:
    """The first lines or records, and all of them again."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line[1])
        if len(head) >= _HEAD_LINES or (size > _HEAD_CHARACTERS and len(head) >= 12):
            break
    return head, chain(head, lines)


def until(name: str, lines: Iterator[Line], marker: str, shown: str = "") -> Iterator[Line]:
    """The lines before the first that starts with `marker`, a pattern in lower case."""
    starts = re.compile(marker).match
    for line in lines:
        if starts(line[1][:40].lstrip('"').lower()):
            return
        yield line
    raise InputError(f"{name} has no line {shown or marker}, so it is cut short. Fetch it again.")


def cells_of(record: Record) -> list[str]:
    return [clean(cell) for cell in record[1].split(GAP)]


def record_of(number: int, cells: Iterable[str]) -> Record:
    return number, GAP.join(cells)


def find_separator(lines: list[Line]) -> str:
    """The separator that gives the most lines one width. Tabs and semicolons outrank commas."""
    texts = ["q".join(text[:100_000].split('"')[::2]) for _, text in lines]
    texts = [text for text in texts if not text.startswith("#")] or texts
    agreeing, last = {}, texts[-10:]
    for separator in "\t;,|":
        counts = Counter(text.count(separator) for text in texts if separator in text)
        if sum(separator in text for text in last) * 2 >= len(last) > 0:
            loosely = separator == "\t" or max(map(len, texts)) > 50_000
            agreeing[separator] = counts.total() if loosely else max(counts.values())
    spaced = sum(" " in text.strip() for text in last) * 2 >= len(last)
    if spaced and not any(map(_NO_DECIMAL_COMMA.search, texts)):
        agreeing.pop(",", None)
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    return " " if spaced else "\t"


def split_records(name: str, lines: Iterator[Line], separator: str = "") -> Iterator[Record]:
    """The records of delimited lines, less those with nothing in any cell."""
    if not separator:
        head, lines = peek(lines)
        separator = find_separator(head)
    for number, line in lines:
        if '"' in line:
            text = _unquote(name, number, line, lines, separator)
        else:
            text = (
                _squeeze(line).replace(" ", GAP)
                if separator == " "
                else line.replace(separator, GAP)
            )
        if text[:1].isalnum() or text.strip(GAP + " \t"):
            yield number, text


def _squeeze(line: str) -> str:
    """Columns that are lined up with spaces have one between them."""
    return " ".join(line.split()) if "  " in line or "\t" in line else line.strip()


def _unquote(name: str, number: int, line: str, rest: Iterator[Line], separator: str) -> str:
    """Only the part of a line up to its last quote needs the slower, full rules."""
    opening, _, cells_after = line.partition(f'"{separator}')
    if opening.rfind('"') == 0 and separator != " " and cells_after and '"' not in cells_after:
        return opening[1:] + GAP + cells_after.replace(separator, GAP)  # R quotes every row's id
    cut = line.find(separator, line.rfind('"'))
    closed = line.count('"') % 2 == 0
    start, tail = (line[:cut], line[cut:]) if closed and cut >= 0 else (line, "")
    following = () if closed else (text + "\n" for _, text in rest)
    source = chain([start if closed else start + "\n"], following)
    with refusing(f"{name}, line {number}", "a row with paired quotes"):
        cells = next(csv.reader(source, delimiter=separator, skipinitialspace=True))
    # A remark may span lines, but a cell that swallowed whole rows comes of a stray quote.
    for cell in cells:
        if "\n" in cell and (
            cell.endswith("\n") or cell.count(separator) >= max(2, len(cells) - 1)
        ):
            raise InputError(f"{name}, line {number} opens a quote that it never closes.")
    if separator == " ":
        tail = f" {_squeeze(tail)}".rstrip()
    return GAP.join(cells) + tail.replace(separator, GAP)
