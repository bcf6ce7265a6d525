"""Groups and batches: the columns that the job names, or that the sheet plainly has."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from panelforge.core.errors import InputError, listing
from panelforge.formats.matrix import Axis, Reading, option
from panelforge.formats.names import (
    BATCH_TITLE,
    PATIENT_TITLE,
    find_column,
    fold,
    has_column,
    is_unknown,
    spelling,
)

Role = Literal["group", "batch"]

_ANSWERS = frozenset(["yes", "no", "y", "n", "true", "false", "patient", "case", "control"])
_TCGA_PATIENT = re.compile(r"TCGA[-._]\w\w[-._]\w{4}(?=[-._]\d\d)")


def design_column(
    samples: Axis, role: Role, taken: Collection[str], place: str, reading: Reading
) -> tuple[str, list[str]] | None:
    """The title and cells of the groups or batches. `taken` are the outcome's columns."""
    wanted = getattr(reading.options, role)
    if wanted is False:
        return None
    if wanted is not None:
        if reading.second and not has_column(wanted, samples.details):
            return None
        title = find_column(wanted, samples.details, option(role), place)
        return title, _complete(samples, title, place)
    found = patient_columns(samples) if role == "group" else _titled(samples, BATCH_TITLE)
    for title, cells in found.items():
        known = [spelling(cell) for cell in cells if not is_unknown(cell)]
        # A batch for nearly every sample would leave nothing to permute within.
        most = len(known) - 1 if role == "group" else len(known) // 2
        if title not in taken and 1 < len(set(known)) <= most:
            effect = (
                "samples that share one stay together in every split and permutation"
                if role == "group"
                else "they are taken as batches"
            )
            reading.note(
                f"{title!r} in {place} has {len(set(known)):,} values for {len(cells):,} samples, "
                f"so {effect}. If that is wrong, set {option(role)} to another column or to false."
            )
            return title, _mended(samples.ids, cells, role)
    return None


def patient_columns(samples: Axis) -> dict[str, list[str]]:
    """Whatever says who each sample came from."""
    found = {
        title: cells
        for title, cells in _titled(samples, PATIENT_TITLE).items()
        if not _ANSWERS.issuperset(spelling(cell) for cell in cells if not is_unknown(cell))
    }
    barcodes = [_TCGA_PATIENT.match(name) for name in samples.ids]
    if any(barcodes):
        found["TCGA patient"] = [barcode[0] if barcode else "" for barcode in barcodes]
    return found


def _titled(samples: Axis, pattern: re.Pattern[str]) -> dict[str, list[str]]:
    columns = samples.details.items()
    return {title: cells for title, cells in columns if pattern.fullmatch(fold(title))}


def _mended(ids: Sequence[str], cells: Sequence[str], role: Role) -> list[str]:
    """Nobody asked for this column, so its gaps and stray capitals refuse nothing."""
    spelt: dict[str, str] = {}
    return [
        (f"sample {name}" if role == "group" else "unknown")
        if is_unknown(cell)
        else spelt.setdefault(spelling(cell), cell)
        for name, cell in zip(ids, cells, strict=True)
    ]


def _complete(samples: Axis, title: str, place: str) -> list[str]:
    cells = samples.details[title]
    if blank := [name for name, cell in zip(samples.ids, cells, strict=True) if is_unknown(cell)]:
        raise InputError(f"{place} gives no {title} for {listing(blank)}. Fill it in.")
    spelt: dict[str, str] = {}
    for cell in cells:
        if spelt.setdefault(spelling(cell), cell) != cell:
            raise InputError(
                f"{place} has both {spelt[spelling(cell)]!r} and {cell!r} as a {title}. "
                "Spell them alike, or plainly apart."
            )
    return cells
