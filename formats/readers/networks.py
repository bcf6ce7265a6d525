"""Interactions between genes: two columns, STRING, BioGRID or Cytoscape's SIF."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Reading, option
from panelforge.formats.names import as_text, clean, fold, is_unknown, titled
from panelforge.formats.readers.files import PARQUET, WORKBOOKS, ending
from panelforge.formats.readers.sheet import open_sheet
from panelforge.formats.tables.numbers import looks_numeric
from panelforge.formats.tables.text import GAP, check_file, peek, read_lines, split_records

Row = tuple[int, Sequence[str]]

_END = r"(gene|protein|node|interactor|symbol|id|partner)( ?(name|id|symbol))?"
_ENDS = (
    ("official symbol (interactor |for )?a", "official symbol (interactor |for )?b"),
    ("preferredname a", "preferredname b"),
    ("source genesymbol", "target genesymbol"),
    (f"{_END} ?[1a]", f"{_END} ?[2b]"),
    (f"(source|from|bait|regulator|tf)( {_END})?", f"(target|to|prey)( {_END})?"),
)


def read_interactions(source: Any, reading: Reading) -> tuple[str, list[tuple[str, str]]]:
    """The source's name, and each pair of different genes once, in the order given."""
    name, rows = _rows(source, reading)
    head = list(islice(rows, 100))
    rows = chain(head, rows)
    for at, (_, cells) in enumerate(head):
        titles = list(map(fold, cells))
        for ends in _ENDS:
            if all(columns := [titled(titles, end) for end in ends]):
                scores = titled(titles, "combined score") or (
                    titled(titles, "score") if "preferredname a" in titles else []
                )
                body = islice(rows, at + 1, None)
                pairs = _by_column(name, body, columns[0][0], columns[1][0], scores, reading)
                return name, _distinct(name, pairs)
    middles = [cells[1] for _, cells in head if len(cells) > 2 and not looks_numeric(cells[2])]
    relations = len(middles) * 2 > len(head) and all(
        re.fullmatch("[a-z][a-z _-]*", m) for m in middles
    )
    if ending(Path(name)) == ".sif" or relations:
        return name, _distinct(name, ((cells[0], end) for _, cells in rows for end in cells[2:]))
    return name, _distinct(name, _by_column(name, rows, 0, 1, [], reading))


def _rows(source: Any, reading: Reading) -> tuple[str, Iterator[Row]]:
    if isinstance(source, pd.DataFrame):
        body = map(as_text, source.itertuples(index=False))
        header = as_text(source.columns)
        known = any(titled(list(map(fold, header)), first) for first, _ in _ENDS)
        return "the interactions", enumerate(chain([header] * known, body), 1)
    if not isinstance(source, os.PathLike):
        raise InputError(f"{option('interactions')} is a file or a DataFrame of pairs of genes.")
    path = Path(source)
    if ending(path) in (*WORKBOOKS, *PARQUET):
        return path.name, iter(open_sheet(path, path.name, "var", reading).rows)
    check_file(path, reading)
    head, lines = peek(read_lines(path, reading, limits.LONG_LINES))
    # In SIF, a tab anywhere makes tabs the separator, and rows differ in length.
    tabbed = any("\t" in text for _, text in head)
    separator = "\t" if tabbed else " " if ending(path) == ".sif" else ""
    records = split_records(path.name, lines, separator)
    return path.name, ((number, text.split(GAP)) for number, text in records)


def _by_column(
    name: str, rows: Iterable[Row], first: int, second: int, scores: list[int], reading: Reading
) -> Iterator[tuple[str, str]]:
    least, weak, width = reading.options.interaction_score, 0, max(first, second, *scores) + 1
    for number, cells in rows:
        if cells[0].startswith("#"):
            continue
        if len(cells) < width:
            raise InputError(f"{name}, line {number} has {len(cells)} cells, and needs {width}.")
        if scores:
            try:
                score = float(cells[scores[0]].replace(",", "."))
            except ValueError:
                raise InputError(f"{name}, line {number}: its score is not a number.") from None
            # STRING's downloads give its scores in thousandths.
            if (score / 1000 if score > 1 else score) < least:
                weak += 1
                continue
        yield cells[first], cells[second]
    if weak:
        reading.note(
            f"{name}: left out {weak:,} rows with a STRING score under {least:g}; "
            f"{option('interaction_score')} sets another."
        )


def _distinct(name: str, pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    genes: dict[str, str] = {}
    edges: dict[tuple[str, str], None] = {}
    for pair in pairs:
        for cell in pair:
            if cell not in genes:
                genes[cell] = "" if is_unknown(cell) or cell == "-" else clean(cell)
        first, second = genes[pair[0]], genes[pair[1]]
        if first and second and first != second and (second, first) not in edges:
            edges[first, second] = None
            limits.check(name, len(edges), limits.EDGES, "interactions")
    if not edges:
        raise InputError(f"{name} holds no pair of different genes.")
    return list(edges)
