"""A folder or archive with a file per sample: spectra, counts or arrays."""

import hashlib
import re
import tarfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Matrix, Reading
from panelforge.formats.names import clean, file_stem, repeated
from panelforge.formats.readers.files import (
    ending,
    holds_points,
    read_matrix_file,
    sample_in_name,
    uncompressed,
)
from panelforge.formats.readers.spectra import Spectrum, on_one_grid, read_mzml, read_text_spectrum
from panelforge.formats.readers.vendors import SAMPLE_FILES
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


def _unpacked(path: Path, reading: Reading) -> Path:
    if path.is_dir():
        return path
    scratch = reading.scratch.enter_context(TemporaryDirectory())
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
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else Path(scratch)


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
        if hidden or ending(path) == ".cdf" or not path.is_file() or path.resolve() in sheets:
            continue
        names = {path.name, file_stem(path.name), sample_in_name(path) or path.parent.name}
        ignored = not names.isdisjoint(options.ignore)
        (others if ignored or _NOT_A_SAMPLE.fullmatch(path.name) else files).append(path)
    for pattern in SAMPLE_FILES:
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        if chosen := [path for path in files if fits(uncompressed(path))]:
            others += set(files) - set(chosen)
            files = chosen
            break
    if others:
        reading.note(f"{name}: set aside {listing(sorted({path.name for path in others}))}.")
    if not files:
        raise InputError(f"{name} holds no files of samples.")
    return sorted(files)


def read_folder(path: Path, reading: Reading) -> Matrix:
    name = path.resolve().name
    if not path.is_dir():
        check_file(path, reading)
    root = _unpacked(path, reading)
    files = _sample_files(name, root, reading)
    if len(files) == 1 and not path.is_dir():
        return read_matrix_file(files[0], reading)
    rows, folders = _name_samples([file.relative_to(root) for file in files], name)
    if path.is_dir():
        reading.sources[name] = _digest(files, rows.details["file"], reading)
    if ending(files[0]) == ".cel":
        from panelforge.formats.affymetrix.arrays import open_arrays

        beside = [file for file in root.iterdir() if ending(file) == ".cdf"]
        cdf = reading.options.cdf or (beside[0] if len(beside) == 1 else None)
        matrix = open_arrays(name, files, rows, cdf, reading)
    else:
        matrix = _read_files(name, files, rows, reading)
    if all(folders) and len(set(folders)) < max(len(folders), 3):
        rows.details["folder"] = folders
        matrix.label = "folder"
    return matrix


def _name_samples(places: list[Path], root: str) -> tuple[Axis, list[str]]:
    """The samples, and the outermost folder above each one, or ""."""
    places = [Path(str(place).encode(errors="replace").decode()) for place in places]
    paths = [
        [*place.parts[:-1], *filter(None, [sample_in_name(place)])] or [root] for place in places
    ]
    # Every sample's folder may hold the same one, as in S01/salmon/quant.sf.
    while len(paths) > 1 and min(map(len, paths)) > 1 and len({path[-1] for path in paths}) == 1:
        paths = [path[:-1] for path in paths]
    ids = [clean(path[-1]) for path in paths]
    if repeated(ids):
        ids = [clean("_".join(path)) for path in paths]
    folders = [clean(path[0]) if len(path) > 1 else "" for path in paths]
    return Axis(ids, {"file": [clean(place.as_posix()) for place in places]}), folders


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
    quiet = replace(reading, notes=[])  # what is said of the first file goes for the rest
    described = []
    for file, place in zip(files, rows.details["file"], strict=True):
        try:
            single = read_matrix_file(file, quiet if first else reading)
        except InputError as error:
            raise InputError(str(error).replace(file.name, place, 1)) from None
        single.name = place
        described.append(single.rows.details if single.oriented else {})
        if not single.oriented:
            single.transpose()
        if len(single.rows) != 1:
            raise InputError(
                f"{place} has {len(single.rows)} columns of values. In a folder, each file is "
                "one sample: a column of ids or m/z, and a column of values."
            )
        first = first or single
        ids, expected = single.columns.ids, first.columns.ids
        limits.check_shape(name, len(files), len(ids))
        if ids != expected and (sorted(ids) != sorted(expected) or repeated(ids)):
            odd = sorted({*ids} ^ {*expected}) or repeated(ids + expected)
            raise InputError(
                f"{place} and {first.name} list different features: {listing(odd)}. "
                "Count every sample against the same annotation."
            )
        position = {} if ids == expected else {feature: at for at, feature in enumerate(ids)}
        order = [position[feature] for feature in expected] if position else slice(None)
        values.append(single.values[0, order].copy())
    assert first is not None
    for title in described[0]:
        rows.details[title] = [details.get(title, [""])[0] for details in described]
    return Matrix(name, np.array(values), rows, first.columns, oriented=True, kind=first.kind)
