"""CEL files as a matrix, and the reference by which a later file is summarised alone."""

import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.affymetrix import rma
from panelforge.formats.affymetrix.cdf import ChipLayout, read_cdf
from panelforge.formats.affymetrix.cel import Scan, read_cel
from panelforge.formats.matrix import Axis, Matrix, Reading, Values, option
from panelforge.formats.names import fold
from panelforge.formats.tables.text import check_file, refusing

_CHIP_NAME = re.compile(r"(ht)?(h[gcu]|m[gu]|r[gnt]|moe|rae|mouse|rat|yg|yeast|ath)[a-z]{0,2}\d")


class Reference(BaseModel):
    """A study's `rma`. Arrays of numbers are little-endian, in base 64."""

    chip: str
    """The CDF's chip, as the CEL files name it."""
    cdf_sha256: str
    shape: tuple[int, int]
    cells: str
    """Every perfect-match cell, as compressed 32-bit steps from the one before."""
    quantiles: str
    """The mean of the training arrays' sorted signals, likewise: steps between floats' bits."""
    probe_effects: dict[str, tuple[int, str]]
    """By probe set: its first place in `cells`, and its 32-bit effects. Any may be left out."""


def _pack_steps(numbers: NDArray[Any]) -> str:
    steps = np.diff(numbers, prepend=0).astype("<i4")
    return b64encode(zlib.compress(steps.view(np.uint8).reshape(-1, 4).T.tobytes(), 1)).decode()


def _unpack_steps(text: str) -> NDArray[np.int32]:
    content = zlib.decompressobj().decompress(b64decode(text), limits.ARRAY_BYTES)
    steps = np.frombuffer(content, np.uint8).reshape(4, -1).T.copy().view("<i4").ravel()
    return np.cumsum(steps, dtype=np.int32)


def open_arrays(
    name: str, files: Sequence[Path], rows: Axis, cdf: Path | None, reading: Reading
) -> Matrix:
    """A matrix that is summarised once its samples are chosen, so that no other shapes it."""
    places = rows.details.get("file", [name])[:]
    layout = reference = None
    if cdf is not None and not (reading.second and reading.rma):
        check_file(cdf, reading)
        layout = read_cdf(cdf)
    if reading.rma is not None:
        try:
            reference = Reference.model_validate(reading.rma)
        except ValidationError:
            raise InputError("The model's RMA reference is damaged.") from None
        if cdf and layout and layout.checksum != reference.cdf_sha256:
            raise InputError(
                f"{cdf.name} is not the CDF that the model was trained with. Leave it out: "
                "the model holds all that it needs."
            )
    elif layout is None:
        raise InputError(f"{name}: name the CDF of these CEL files with {option('cdf')}.")
    probe_sets = list(reference.probe_effects) if reference else layout.probe_sets if layout else []
    limits.check_shape(name, len(files), len(probe_sets))

    def summarise(matrix: Matrix) -> None:
        chosen = [(files[int(at)], places[int(at)]) for at in matrix.values[:, 0]]
        if reference is not None:
            values = _summarise_each(chosen, reference)
            reading.note(f"{name}: summarised each array alone, by the training arrays' RMA.")
        else:
            assert cdf is not None
            assert layout is not None
            values, matrix.rma = _learn(chosen, layout, cdf.name)
            reading.note(f"{name}: RMA of {len(chosen):,} arrays with {cdf.name}, in log2.")
        if matrix.columns.ids != probe_sets:
            values = values[:, np.isin(probe_sets, matrix.columns.ids)]
        matrix.values = values

    # Until then, each row holds the number of its file.
    numbers = np.broadcast_to(
        np.arange(len(files), dtype=float)[:, None], (len(files), len(probe_sets))
    )
    columns = Axis(probe_sets[:])
    return Matrix(name, numbers, rows, columns, oriented=True, kind="logged", summarise=summarise)


def _plain(chip: str) -> str:
    return fold(chip).replace(" ", "")


def _scans(
    files: Sequence[tuple[Path, str]], chip: str, shape: tuple[int, int], owner: str
) -> Iterator[tuple[str, Scan]]:
    """The files in turn, all of one type of array: `chip`, or else the first that is named."""
    first = owner
    for path, place in files:
        scan = read_cel(path, place)
        if scan.shape != shape:
            raise InputError(
                f"{place} ({scan.chip or 'unnamed chip'}) has {scan.shape[0]} × {scan.shape[1]} "
                f"cells, but {owner} is for {shape[0]} × {shape[1]}: another type of array."
            )
        if not chip:
            chip, first = scan.chip, place
        if scan.chip and _plain(scan.chip) != _plain(chip):
            raise InputError(f"{place} is a {scan.chip} array, but {first} is of {chip}.")
        yield place, scan


def _check_chip(place: str, chip: str, layout: ChipLayout, cdf: str) -> None:
    """Arrays of one family are the same size, and a CDF need not say which it describes."""
    names = [_plain(cdf), _plain(layout.name)]
    if chip and any(map(_CHIP_NAME.match, names)) and not any(_plain(chip) in n for n in names):
        raise InputError(
            f"{place} is a {chip} array, but {cdf} is named for another. Give its own CDF; "
            f"or if this is it, put {chip} in the file's name."
        )


def _learn(
    files: Sequence[tuple[Path, str]], layout: ChipLayout, cdf: str
) -> tuple[Values, dict[str, Any]]:
    limits.check(cdf, len(files) * len(layout.cells), limits.PROBES, "probes over all the arrays")
    ranks = np.empty((len(files), len(layout.cells)), np.uint32)
    quantiles, chip = np.zeros(len(layout.cells)), ""
    for row, (place, scan) in enumerate(_scans(files, "", layout.shape, cdf)):
        chip = chip or scan.chip
        _check_chip(place, scan.chip, layout, cdf)
        ranks[row], ascending = rma.rank_probes(scan.intensities[layout.cells])
        with refusing(place, "a scanned array"):
            quantiles += rma.correct_background(ascending)
    quantiles /= len(files)
    values, effects = rma.polish(ranks, rma.log_by_rank(quantiles), layout.bounds)
    starts, compact = layout.bounds.tolist(), effects.astype("<f4")
    reference = Reference(
        chip=chip,
        cdf_sha256=layout.checksum,
        shape=layout.shape,
        cells=_pack_steps(layout.cells),
        quantiles=_pack_steps(quantiles.astype(np.float32).view(np.int32)),
        probe_effects={
            name: (start, b64encode(compact[start:end].tobytes()).decode())
            for name, start, end in zip(layout.probe_sets, starts, starts[1:], strict=False)
        },
    )
    return values, reference.model_dump(mode="json")


def _summarise_each(files: Sequence[tuple[Path, str]], reference: Reference) -> Values:
    """Background correction keeps the order of an array's probes, so their ranks are enough."""
    with refusing("The model's RMA reference", "numbers"):
        cells = _unpack_steps(reference.cells)
        logs = rma.log_by_rank(_unpack_steps(reference.quantiles).view(np.float32).astype(float))
        sets = [
            (at, np.frombuffer(b64decode(text), "<f4"))
            for at, text in reference.probe_effects.values()
        ]
        probes = np.concatenate([np.arange(start, start + len(own)) for start, own in sets])
        effects = np.concatenate([own for _, own in sets]).astype(float)
        bounds = np.cumsum([0, *(len(own) for _, own in sets)])
        inside = probes.max() < len(cells) and cells.max() < reference.shape[0] * reference.shape[1]
        if not inside or len(logs) != 2 * len(cells) - 1:
            raise ValueError("its parts do not agree")
    values = np.empty((len(files), len(sets)))
    scans = _scans(files, reference.chip, reference.shape, "the training set")
    for row, (place, scan) in enumerate(scans):
        ranks, ascending = rma.rank_probes(scan.intensities[cells])
        if ascending[0] == ascending[-1]:
            raise InputError(f"{place} has the same intensity in every probe.")
        values[row] = rma.summarise_alone(logs[ranks[probes]] - effects, bounds)
    return values
