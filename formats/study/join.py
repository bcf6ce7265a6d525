"""Match a sheet's rows to a matrix's samples, by id and never by position."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from panelforge.core.errors import InputError, listing
from panelforge.formats.matrix import Matrix, Reading, option
from panelforge.formats.names import SAMPLE_TITLE, find_column, fold, is_id_title

_ENDINGS = "bam|sam|cram|cel|csv|txt|tsv|tab|gz|raw|mzx?ml|counts?|sf|d|dia|wiff2?|htrms|cdf|rcc"
_FILE = re.compile(rf".*[/\\].*|.*\.({_ENDINGS})", re.IGNORECASE)
_MARK = re.compile(r"[\W_]")
_BARCODE = re.compile(r"(tcga|target)\.\w\w\.\w{4,6}\..*")


def loosely(name: str) -> str:
    """Equal for a name and what R's `make.names` or a change of case makes of it."""
    name = name.casefold() if name.isascii() and name.isalnum() else _MARK.sub(".", name.casefold())
    return name[1:] if name[:1] == "x" and (name[1:2] == "." or name[1:2].isdecimal()) else name


def _within_path(name: str) -> Iterable[str]:
    """`aligned/S01.sorted.bam` may be the sample `S01.sorted`, `S01` or `aligned`.

    Likewise, a TCGA barcode may be cut short at its vial, its sample or its patient.
    """
    if name[:1] in "Tt" and _BARCODE.fullmatch(code := loosely(name)):
        ends = [found.start() for found in re.finditer(r"\.|(?<=\.\d\d)[a-z]\b", code)]
        yield from (code[:end] for end in reversed(ends[2:]))
    if _FILE.fullmatch(name) and len(name) < 500:
        for part in reversed(re.split(r"[/\\]", name)):
            ends = [found.start() for found in re.finditer(r"[._]|Aligned|$", part)]
            yield from (loosely(part[:end]) for end in reversed(ends) if end)


def spellings(name: str) -> list[str]:
    return [loosely(name), *_within_path(name)]


def all_spellings(names: Iterable[str]) -> set[str]:
    return {key for name in names for key in spellings(name)}


def match_names(ids: Sequence[str], listed: Iterable[str]) -> dict[str, str]:
    """The sheet's name for each id that has exactly one, and shares it with no other id."""
    unused = set(listed) - {""}
    matched = {name: name for name in ids if name in unused}
    rules: list[tuple[Callable[[str], Iterable[str]], Callable[[str], Iterable[str]]]] = [
        (spellings, lambda name: [loosely(name)]),
        (lambda name: [loosely(name)], _within_path),
    ]
    for ours, theirs in rules:
        if len(matched) == len(ids):
            break
        unused -= set(matched.values())
        by_key, claims = defaultdict(set), defaultdict(list)
        for name in unused:
            for key in theirs(name):
                by_key[key].add(name)
        for name in ids:
            if name not in matched:
                found = next((by_key[key] for key in ours(name) if key in by_key), set())
                if len(found) == 1:
                    claims[next(iter(found))].append(name)
        matched |= {names[0]: claimed for claimed, names in claims.items() if len(names) == 1}
    return matched


@dataclass(frozen=True)
class SheetMatch:
    column: str
    """The sheet's column of ids."""
    names: dict[str, str]


def best_match(
    ids: Sequence[str],
    sheet: str,
    columns: dict[str, list[str]],
    reading: Reading,
    keys: set[str] | None = None,
) -> SheetMatch:
    """`keys` are all the ids' spellings, if the caller has them."""
    if wanted := reading.options.sample_id:
        column = find_column(wanted, columns, option("sample_id"), sheet)
        return SheetMatch(column, match_names(ids, columns[column]))
    keys = keys or all_spellings(ids)
    matches = [
        SheetMatch(column, match_names(ids, cells))
        for column, cells in columns.items()
        if any(key in keys for cell in set(cells) for key in spellings(cell))
    ]

    def merit(match: SheetMatch) -> tuple[int, bool, bool]:
        title = fold(match.column)
        return len(match.names), bool(SAMPLE_TITLE.fullmatch(title)), is_id_title(title)

    def rows(match: SheetMatch) -> dict[str, int]:
        row_of = {cell: at for at, cell in enumerate(columns[match.column])}
        return {name: row_of[listed] for name, listed in match.names.items()}

    best = max(matches, key=merit, default=SheetMatch(next(iter(columns)), {}))
    for other in matches:
        if (
            len(best.names) * 2 > len(ids)
            and merit(other) == merit(best)
            and rows(other) != rows(best)
        ):
            raise InputError(
                f"{sheet}: the columns {best.column!r} and {other.column!r} both hold the "
                f"samples' ids, in different orders. Name one with {option('sample_id')}."
            )
    return best


def join(matrix: Matrix, sheet: str, columns: dict[str, list[str]], reading: Reading) -> None:
    """Add the sheet's columns to the samples of an oriented matrix."""
    samples = matrix.rows
    keys, match = samples.ids, best_match(samples.ids, sheet, columns, reading)
    if not match.names:
        # A GEO series is often described by its samples' titles rather than their accessions.
        for title, cells in samples.details.items():
            if len(set(cells)) == len(cells):
                other = best_match(cells, sheet, columns, reading)
                if len(other.names) * 2 > len(cells):
                    keys, match = cells, other
                    reading.note(f"Matched {sheet} to the samples by their {title!r}.")
                    break
    listed = columns[match.column]
    if not match.names:
        raise InputError(
            f"No sample of {matrix.name} ({listing(samples.ids, 3)}) is in {sheet} "
            f"({listing(listed, 3)}). The ids must be the same in both files, or match one to one."
        )
    used = set(match.names.values())
    unused = [name for name in dict.fromkeys(listed) if name not in used]
    for name in set(unused) & set(matrix.columns.details):
        text = next((cell for cell in matrix.columns.details[name] if cell), "")
        if fold(name) not in reading.requested and text:
            raise InputError(
                f"{matrix.name}: {name} is a sample in {sheet}, but its column was read as text, "
                f"such as {text[:40]!r}. Correct its values, or name it in {option('measured')}."
            )
    absent = [key for key in keys if key not in match.names]
    if absent:
        _allow_absent(absent, unused, matrix.name, sheet, reading)
    if unused := [name for name in unused if name]:
        reading.note(f"{sheet}: rows unused, as they are not in the matrix: {listing(unused, 20)}.")

    row_of = _rows_by_id(sheet, columns, match.column, used, reading)
    present = [at for at, key in enumerate(keys) if key in match.names]
    names = [match.names[keys[at]] for at in present]
    by_ids = keys is samples.ids
    matrix.keep_rows(present)
    renamed = [f"{old} to {new}" for old, new in zip(samples.ids, names, strict=True) if old != new]
    if by_ids and renamed:
        reading.note(
            f"Samples matched to {sheet} by spelling, or part of a file name or barcode, and "
            f"renamed one to one: {listing(renamed, 4)}."
        )
        samples.ids = names
    for title, cells in columns.items():
        if title != match.column or not by_ids or fold(title) in reading.named_columns:
            added = [cells[row_of[name]] for name in names]
            if samples.details.get(title, added) != added:
                reading.note(f"{sheet} and {matrix.name} differ in {title!r}; used the sheet's.")
            samples.details[title] = added


def _allow_absent(
    absent: list[str], unused: list[str], matrix: str, sheet: str, reading: Reading
) -> None:
    if reading.options.drop_unlabelled:
        reading.note(f"Set aside {len(absent)} samples with no row in {sheet}: {listing(absent)}.")
        return
    message = f"{sheet} has no row for {listing(absent)}, of {matrix}."
    if shared := set(map(loosely, unused)).intersection(spellings(absent[0])[1:]):
        message += f" Several samples could be its {min(shared).upper().replace('.', '-')}."
    if unused:
        near = get_close_matches(absent[0], unused[:2000], n=10, cutoff=0)
        message += f" Its rows that match no sample are {listing(near)}."
    raise InputError(
        f"{message} Correct the ids, or set such samples aside with {option('drop_unlabelled')}."
    )


def _rows_by_id(
    sheet: str, columns: dict[str, list[str]], id_column: str, used: set[str], reading: Reading
) -> dict[str, int]:
    row_of: dict[str, int] = {}
    again = []
    for at, name in enumerate(columns[id_column]):
        if name in used and (first := row_of.setdefault(name, at)) != at:
            again.append(name)
            for title, cells in columns.items():
                if cells[first] != cells[at]:
                    raise InputError(
                        f"{sheet} has conflicting rows for {name}: {title} is {cells[first]!r} "
                        f"and {cells[at]!r}. Keep one row per sample."
                    )
    if again:
        reading.note(f"{sheet} repeats the row of {listing(again)}; read it once.")
    return row_of
