"""Mass spectra, each with its own m/z values, put on one grid."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from panelforge.core.errors import InputError
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Matrix, Reading, Values, installing, option
from panelforge.formats.tables.numbers import NumberReader
from panelforge.formats.tables.text import Line, find_separator, refusing

# Instruments start and stop a few points apart, so a spectrum may fall this far short of a grid.
_EDGE_TOLERANCE = 0.005
_FIGURE = r'"?[+-]?\d*+(?:{mark}\d*+)?(?<=[\d.])(?:[eE][+-]?\d++)?"?'
_POINT = re.compile(
    r"\s*(?:{any}[\s;|]++{any}|{plain}\s*,\s*{plain})[\s;,]*".format(
        any=_FIGURE.format(mark="[.,]"), plain=_FIGURE.format(mark=r"\.")
    )
)
_MZ_PREFIX = re.compile(r"^(X|m[/._]?z[ ._]?)", re.IGNORECASE)


@dataclass(frozen=True)
class Spectrum:
    name: str
    mz: Values
    intensity: Values

    @classmethod
    def checked(cls, name: str, mz: Values, intensity: Values) -> "Spectrum":
        if len(mz) < 2:
            raise InputError(f"{name} has no points. Export that spectrum again, or remove it.")
        limits.check(name, len(mz), limits.FEATURES, "points")
        if len(mz) != len(intensity) or not np.isfinite([mz, intensity]).all():
            raise InputError(f"{name} has a point whose m/z or intensity is missing or infinite.")
        steps = np.diff(mz)
        if (steps <= 0).all():
            mz, intensity = mz[::-1], intensity[::-1]
        elif (steps < 0).any():
            raise InputError(
                f"{name}: m/z falls back after {mz[np.argmax(steps < 0)]:g}. A spectrum has "
                "m/z in order in its first column, and intensity in its second."
            )
        return cls(name, mz, intensity)


def is_point(text: str) -> bool:
    return len(text) < 100 and _POINT.fullmatch(text) is not None


def read_text_spectrum(name: str, lines: Iterator[Line], reading: Reading) -> Spectrum:
    """Two columns, under any number of header lines."""
    found = list(islice(lines, limits.LINES + 1))
    limits.check(name, len(found), limits.LINES, "lines")
    start = next((at for at, (_, text) in enumerate(found) if is_point(text)), len(found))
    found = [line for line in found[start:] if line[1].strip(' \t;,"')]
    texts = pa.array([text for _, text in found], pa.string())
    texts = pc.utf8_rtrim(pc.utf8_trim_whitespace(pc.replace_substring(texts, '"', "")), ";,")
    separator = find_separator(found[:20])
    if separator == "," and found and " " in texts[0].as_py().replace(", ", ""):
        separator = " "
    points = (
        pc.utf8_split_whitespace(texts)
        if separator in "\t "
        else pc.split_pattern(texts, separator)
    )
    odd = pc.index(pc.not_equal(pc.list_value_length(points), 2), True).as_py()
    if odd >= 0:
        raise InputError(f"{name}, line {found[odd][0]} should have two cells: m/z and intensity.")
    numbers = NumberReader(name, reading).read(
        points.values, lambda at: f"{name}, line {found[at // 2][0]}"
    )
    return Spectrum.checked(name, numbers[::2], numbers[1::2])


@cache
def _vocabulary() -> object:
    """The copy that psims ships. Left to itself, the parser would go online for every file."""
    from psims.controlled_vocabulary.controlled_vocabulary import OBOCache

    bundled = OBOCache(enabled=False, use_remote=False)
    return bundled.load("http://purl.obolibrary.org/obo/ms/psi-ms.obo")


def read_mzml(path: Path) -> list[Spectrum]:
    """The file's first-stage spectra, named by their ids."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about optional parts of psims
            from pyteomics import mzml

            vocabulary = _vocabulary()
    except ImportError:
        raise InputError(f"To read {path.name}, {installing('mzml')}") from None
    spectra, points = [], 0
    with refusing(path.name, "mzML"), xopen(path, "rb", threads=0) as stream:
        scans = mzml.MzML(stream, use_index=False, cv=vocabulary)
        for scan in scans:
            if scan.get("ms level", 1) != 1:
                continue
            mz, intensity = (
                np.asarray(scan.get(f"{kind} array", ()), dtype=np.float64)
                for kind in ("m/z", "intensity")
            )
            points += len(mz)
            limits.check(path.name, points, limits.CELLS, "points")
            if "centroid spectrum" in scan:
                raise InputError(
                    f"{path.name} holds centroided peaks, between which nothing can be "
                    "interpolated. Export profile spectra, or a matrix of aligned peaks."
                )
            spectra.append(Spectrum.checked(f"{path.name} {scan['id']}", mz, intensity))
    if not spectra:
        raise InputError(f"{path.name} has no first-stage spectrum.")
    return spectra


def _common_grid(spectra: Sequence[Spectrum], reading: Reading) -> Values:
    """A typical spectrum's own points, within the range that all of them cover."""
    first = spectra[0].mz
    if all(np.array_equal(spectrum.mz, first) for spectrum in spectra):
        return np.unique(first)
    latest = max(spectra, key=lambda spectrum: spectrum.mz[0])
    earliest = min(spectra, key=lambda spectrum: spectrum.mz[-1])
    low, high = latest.mz[0], earliest.mz[-1]
    inside = [spectrum.mz[(spectrum.mz >= low) & (spectrum.mz <= high)] for spectrum in spectra]
    grid = np.unique(sorted(inside, key=len)[len(inside) // 2])
    if len(grid) < 2 or high - low < np.median([np.ptp(spectrum.mz) for spectrum in spectra]) / 2:
        raise InputError(
            f"The spectra share under half of their m/z range: {latest.name} starts at {low:g} "
            f"and {earliest.name} ends at {high:g}. Remove any that is cut short."
        )
    reading.note(
        f"Interpolated the spectra on {len(grid):,} points from m/z {grid[0]:g} to {grid[-1]:g}, "
        "the range that all of them cover."
    )
    return grid


def on_one_grid(name: str, spectra: Sequence[Spectrum], rows: Axis, reading: Reading) -> Matrix:
    grid = _common_grid(spectra, reading) if reading.grid is None else reading.grid
    limits.check_shape(name, len(spectra), len(grid))
    values = np.empty((len(spectra), len(grid)))
    for row, spectrum in zip(values, spectra, strict=True):
        shortfall = max(spectrum.mz[0] - grid[0], grid[-1] - spectrum.mz[-1])
        if shortfall > _EDGE_TOLERANCE * (grid[-1] - grid[0]):
            raise InputError(
                f"{spectrum.name} covers m/z {spectrum.mz[0]:g} to {spectrum.mz[-1]:g}, but "
                f"{grid[0]:g} to {grid[-1]:g} is needed. Export its whole range."
            )
        if shortfall > 0:
            reading.note(f"{spectrum.name} stops just short of the grid; its end value is held.")
        row[:] = np.interp(grid, spectrum.mz, spectrum.intensity)
    columns = Axis([repr(point) for point in grid.tolist()])
    return Matrix(name, values, rows, columns, oriented=True, spectra=True)


def mz_of(features: Sequence[str]) -> Values | None:
    """The numbers that name the features, if all are numbers and ascend."""
    try:
        mz = np.array([float(_MZ_PREFIX.sub("", name).replace(",", ".")) for name in features])
    except ValueError:
        return None
    return mz if len(mz) > 1 and np.isfinite(mz).all() and (np.diff(mz) > 0).all() else None


def is_plainly_a_grid(mz: Values) -> bool:
    """Gene and probe numbers are whole, and picked peaks are unevenly spaced."""
    if len(mz) < 100 or mz[-1] < 100 or (mz != np.rint(mz)).mean() < 0.4:
        return False
    steps = np.diff(mz)
    return bool((np.abs(np.log2(steps[1:] / steps[:-1])) < 1.01).mean() > 0.95)


def recognise_spectra(matrix: Matrix, reading: Reading) -> Matrix:
    """Mark a matrix whose features are an m/z grid, and move it to the grid that is asked for."""
    wanted = True if reading.grid is not None else reading.options.spectra
    if matrix.spectra or wanted is False:
        matrix.spectra = wanted is not False
        return matrix
    mz = mz_of(matrix.columns.ids)
    if mz is None and wanted:
        raise InputError(
            f"{matrix.name} is not spectra: its features are not ascending m/z values."
        )
    if mz is None or not (wanted or is_plainly_a_grid(mz)):
        return matrix
    if not wanted:
        reading.note(
            f"{matrix.name}: the features are an m/z grid from {mz[0]:g} to {mz[-1]:g}, so the "
            f"samples are treated as spectra. If they are not, set {option('spectra')} to false."
        )
    spectra = [
        Spectrum.checked(f"{matrix.name}, {sample}", mz, row)
        for sample, row in zip(matrix.rows.ids, matrix.values, strict=True)
    ]
    gridded = on_one_grid(matrix.name, spectra, matrix.rows, reading)
    gridded.label, gridded.kind = matrix.label, matrix.kind
    return gridded
