"""A folder or archive with a file per sample: spectra, or HTSeq's counts."""

import hashlib
import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Matrix, Reading
from panelforge.formats.names import clean, file_stem, repeated
from panelforge.formats.readers.files import ending, holds_points, read_matrix_file
from panelforge.formats.readers.spectra import Spectrum, on_one_grid, read_mzml, read_text_spectrum
from panelforge.formats.tables.text import check_file, peek, read_lines, refusing

_ARCHIVE = re.compile(r".*\.(zip|tgz|tar(\.(gz|bz2|xz))?)", re.IGNORECASE)
_NOT_A_SAMPLE = re.compile(
    r"(readme|licen[cs]e|thumbs\.db|desktop\.ini).*|.*\.(md|pdf|png|jpe?g|docx?|xlsx?|toml|json|log)",
    re.IGNORECASE,
)


def is_folder(path: Path) -> bool:
    return path.is_dir() or _ARCHIVE.fullmatch(path.name) is not None


def _check_members(name: str, count: int, size: int) -> None:
    limits.check(name, count, 2 * limits.SAMPLES, "entries")
    limits.check(name, size, limits.BYTES, "bytes when unpacked")


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield path
        return
    with TemporaryDirectory() as scratch:
        with refusing(path.name, "an archive"):
            if path.suffix.lower() == ".zip":
                with ZipFile(path) as zipped:
                    sizes = [member.file_size for member in zipped.infolist()]
                    _check_members(path.name, len(sizes), sum(sizes))
                    zipped.extractall(scratch)
            else:
                with tarfile.open(path) as archive:
                    size = 0
                    for count, member in enumerate(archive, 1):
                        size += member.size
                        _check_members(path.name, count, size)
                        if member.isfile():
                            archive.extract(member, scratch, filter="data")
        inside = [entry for entry in Path(scratch).iterdir() if not _is_hidden(entry.name)]
        yield inside[0] if len(inside) == 1 and inside[0].is_dir() else Path(scratch)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _sample_files(name: str, root: Path, reading: Reading) -> list[Path]:
    options = reading.options
    given = (options.samples, *options.holdout_samples)
    sheets = {path.resolve() for path in given if isinstance(path, Path)}
    files: list[Path] = []
    others: list[Path] = []
    for count, path in enumerate(root.rglob("*"), 1):
        _check_members(name, count, 0)
        hidden = any(map(_is_hidden, path.relative_to(root).parts))
        if hidden or not path.is_file() or path.resolve() in sheets:
            continue
        ignored = not {path.name, file_stem(path.name)}.isdisjoint(options.ignore)
        (others if ignored or _NOT_A_SAMPLE.fullmatch(path.name) else files).append(path)
    if others:
        reading.note(f"{name}: set aside {listing(sorted(path.name for path in others))}.")
    if not files:
        raise InputError(f"{name} holds no files of samples.")
    return sorted(files)


def read_folder(path: Path, reading: Reading) -> Matrix:
    name = path.resolve().name
    if not path.is_dir():
        check_file(path, reading)
    with _unpacked(path) as root:
        files = _sample_files(name, root, reading)
        if len(files) == 1 and not path.is_dir():
            return read_matrix_file(files[0], reading)
        places = [file.relative_to(root) for file in files]
        rows = _name_samples(places)
        if path.is_dir():
            reading.sources[name] = _digest(files, rows.details["file"], reading)
        matrix = _read_files(name, files, rows, reading)
    if all(len(place.parts) > 1 for place in places):
        rows.details["folder"] = [clean(place.parts[0]) for place in places]
        matrix.label = "folder"
    return matrix


def _name_samples(places: list[Path]) -> Axis:
    places = [Path(str(place).encode(errors="replace").decode()) for place in places]
    ids = [clean(file_stem(place.name)) for place in places]
    if repeated(ids):
        ids = [clean("_".join([*place.parts[:-1], file_stem(place.name)])) for place in places]
    return Axis(ids, {"file": [clean(place.as_posix()) for place in places]})


def _digest(files: list[Path], places: list[str], reading: Reading) -> str:
    """The hash of what `sha256sum` would print for the files."""
    lines = []
    for file, place in zip(files, places, strict=True):
        member = replace(reading, sources={})
        check_file(file, member)
        lines.append(f"{member.sources[file.name]}  {place}\n")
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def _read_files(name: str, files: list[Path], rows: Axis, reading: Reading) -> Matrix:
    heads = (
        ending(file) == ".mzml" or holds_points(peek(read_lines(file, reading))[0])
        for file in files[:5]
    )
    if reading.options.spectra is False or not (reading.grid is not None or any(heads)):
        return _read_counts(name, files, rows, reading)
    spectra, points = [], 0
    for file, place in zip(files, rows.details["file"], strict=True):
        spectra.append(_read_spectrum(place, file, reading))
        points += len(spectra[-1].mz)
        limits.check(name, points, limits.CELLS, "points")
    if (
        reading.options.spectra is None
        and all(
            np.array_equal(spectrum.mz, spectra[0].mz) and not (spectrum.mz % 1).any()
            for spectrum in spectra
        )
        and len(set(np.diff(spectra[0].mz))) > 1
    ):
        return _read_counts(name, files, rows, reading)  # uneven whole numbers are gene ids
    return on_one_grid(name, spectra, rows, reading)


def _read_spectrum(place: str, file: Path, reading: Reading) -> Spectrum:
    if ending(file) != ".mzml":
        return read_text_spectrum(place, read_lines(file, reading), reading)
    spectrum, *others = read_mzml(file)
    if others:
        raise InputError(
            f"{place} holds {len(others) + 1} spectra, where a folder has one in each file. "
            "Combine its scans first."
        )
    return spectrum


def _read_counts(name: str, files: list[Path], rows: Axis, reading: Reading) -> Matrix:
    first: Matrix | None = None
    values = []
    for file in files:
        single = read_matrix_file(file, reading)
        if not single.oriented:
            single.transpose()
        if len(single.rows) != 1:
            raise InputError(
                f"{file.name} has {len(single.rows)} columns of values. In a folder, each file is "
                "one sample: a column of ids or m/z, and a column of values."
            )
        first = first or single
        ids, expected = single.columns.ids, first.columns.ids
        limits.check_shape(name, len(files), len(ids))
        if ids != expected and (sorted(ids) != sorted(expected) or repeated(ids)):
            odd = sorted({*ids} ^ {*expected}) or repeated(ids + expected)
            raise InputError(
                f"{file.name} and {first.name} list different features: {listing(odd)}. "
                "Count every sample against the same annotation."
            )
        position = {} if ids == expected else {feature: at for at, feature in enumerate(ids)}
        order = [position[feature] for feature in expected] if position else slice(None)
        values.append(single.values[0, order].copy())
    assert first is not None
    return Matrix(name, np.array(values), rows, first.columns, oriented=True)
