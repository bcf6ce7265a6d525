"""Users' files or in-memory tables in, one validated study out."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError
from panelforge.formats import annotation, checks, frames, selection
from panelforge.formats.cohorts import attach_holdout, group_copies
from panelforge.formats.files import ending, read_matrix_file
from panelforge.formats.folder import is_folder, read_folder
from panelforge.formats.genepattern import read_cls
from panelforge.formats.join import best_match, join, spellings
from panelforge.formats.matrix import Axis, Matrix, Reading, Values, option
from panelforge.formats.names import fold
from panelforge.formats.orientation import orient
from panelforge.formats.sheet import Sheet, read_sheet
from panelforge.formats.spec import DataSpec, ReadOptions
from panelforge.formats.spectra import recognise_spectra
from panelforge.formats.study import Study
from panelforge.formats.text import check_file, read_lines


@dataclass(frozen=True)
class _InOrder:
    """Classes that go to the samples by position, as in a CLS file or a list."""

    name: str
    classes: list[str]


def read_study(
    data: DataSpec,
    *,
    grid: Values | None = None,
    features: Sequence[str] | None = None,
    training: bool = True,
    needs_labels: bool = True,
) -> Study:
    """Read the study that a `[data]` table describes; see `study_from` for the keywords."""
    return study_from(
        data.matrix,
        None,
        data,
        grid=grid,
        features=features,
        training=training,
        needs_labels=needs_labels,
    )


def study_from(
    data: object,
    labels: object = None,
    options: ReadOptions | None = None,
    *,
    grid: Values | None = None,
    features: Sequence[str] | None = None,
    training: bool = True,
    needs_labels: bool = True,
) -> Study:
    """Read and check a path, DataFrame, array or AnnData. Decisions are in the study's notes.

    `labels` is a column's name, a Series or mapping by sample id, a whole sheet as a DataFrame,
    or a sequence in the samples' order. `grid` puts spectra on a model's m/z values, and
    `features` are ids that show which way round the matrix is. Samples that are not for
    `training` may be alone and may lack a class, which is then "". Without `needs_labels`,
    several possible label columns give a note instead of an error.
    """
    options = options or ReadOptions()
    if isinstance(labels, str) and len(labels) < 250 and Path(labels).is_file():
        options, labels = options.replace(samples=Path(labels)), None
    elif isinstance(labels, str):
        options, labels = options.replace(label=labels), None
    if isinstance(labels, pd.Series) and options.label is None:
        # Named, so that a column that it was taken from does not stay among the features.
        options = options.replace(label=labels.name if isinstance(labels.name, str) else None)
    if isinstance(labels, pd.Series) and isinstance(data, pd.DataFrame):
        labels = _aligned(labels, data)
    if labels is not None and options.samples is not None:
        raise InputError("Give the labels or a sample sheet, not both.")
    reading = Reading(options, grid, frozenset(features or ()))
    source = options.samples if labels is None else labels
    study, ids = _read_cohort(data, source, reading, training=training, needs_labels=needs_labels)
    if options.holdout_matrix is not None:
        study = _add_holdout(study, options.holdout_matrix, reading)
    elif options.holdout_samples is not None:
        raise InputError(f"{option('holdout_samples')} needs {option('holdout_matrix')}.")
    if training:
        study = group_copies(study, reading)
    study = _annotate(study, ids, reading)
    return replace(study, notes=reading.notes, sources=reading.sources)


def _aligned(labels: "pd.Series[Any]", frame: pd.DataFrame) -> object:
    """Row numbers are ids too: they follow the rows when a frame is shuffled or filtered."""
    if frame.index.dtype.kind != "i" or labels.index.dtype.kind != "i":
        return labels
    if labels.index.is_unique and frame.index.isin(labels.index).all():
        return labels.loc[frame.index].tolist()
    return labels.rename_axis("sample")


def _read_cohort(
    data: object, source: object, reading: Reading, *, training: bool, needs_labels: bool
) -> tuple[Study, dict[str, str]]:
    """One cohort, and each feature's id as the file wrote it."""
    described = _read_labels(source, reading)
    if isinstance(described, Sheet):
        reading.listed = frozenset(fold(cell) for _, row in described.rows for cell in row) - {""}
    matrix = _read_matrix(data, reading)
    if training:
        checks.check_ignored(matrix, reading)
    place = described.name if isinstance(described, Sheet) else matrix.name
    flow = _describe_samples(matrix, described, reading)

    title = None
    if training or reading.options.label or described is not None:
        title = selection.choose_label(matrix, place, reading, required=training and needs_labels)
    flow += selection.filter_samples(matrix, place, reading)
    if title is not None:
        flow += selection.settle_classes(matrix, title, place, reading, training=training)
    elif reading.options.classes or reading.options.positive:
        raise InputError(f"To choose among classes, name their column with {option('label')}.")
    checks.check_values(matrix, reading)
    matrix = recognise_spectra(matrix, reading)

    samples = matrix.rows
    classes = None if title is None else samples.details[title]
    if classes is not None and training:
        checks.note_coded_classes(matrix, classes, reading)
    names = checks.name_features(matrix.name, matrix.columns, reading)
    study = Study(
        np.ascontiguousarray(matrix.values),
        samples.ids,
        names,
        labels=classes,
        positive=selection.choose_positive(classes or (), reading, training=training),
        groups=selection.complete_column(samples, "group", place, reading),
        batches=selection.complete_column(samples, "batch", place, reading),
        sample_columns=samples.details,
        feature_columns=matrix.columns.details,
        spectra=matrix.spectra,
        flow=flow,
    )
    return study, dict(zip(names, matrix.columns.ids, strict=True))


def _read_labels(source: Any, reading: Reading) -> Sheet | _InOrder | None:
    if source is None:
        return None
    if isinstance(source, os.PathLike):
        path = Path(source)
        check_file(path, reading)
        if ending(path) == ".cls":
            return _InOrder(path.name, read_cls(path.name, read_lines(path, reading), reading))
        return read_sheet(path, reading)
    if isinstance(source, pd.DataFrame):
        return Sheet.of_frame("the labels", source)
    if isinstance(source, pd.Series | Mapping):
        series = pd.Series(source)
        unnamed = series.index.equals(pd.RangeIndex(len(series))) and series.index.name is None
        if not unnamed:
            frame = series.rename_axis("sample").to_frame(reading.options.label or "label")
            reading.options = reading.options.replace(label=frame.columns[0])
            return Sheet.of_frame("the labels", frame)
    if np.ndim(source) != 1:
        raise InputError("The labels must be one class per sample, or the name of a column.")
    return _InOrder("The list of labels", frames.as_text(source))


def _read_matrix(data: Any, reading: Reading) -> Matrix:
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if is_folder(path):
            return read_folder(path, reading)
        check_file(path, reading)
        return read_matrix_file(path, reading)
    if hasattr(data, "obs_names"):
        return frames.from_anndata("The AnnData", data, reading)
    if isinstance(data, pd.Series):
        data = data.to_frame(data.name if data.name is not None else "sample").T
    if isinstance(data, pd.DataFrame):
        matrix = frames.from_frame("The DataFrame", data, reading)
    else:
        matrix = frames.from_array(data)
    matrix.usually_in_rows = True
    return matrix


def _describe_samples(
    matrix: Matrix, described: Sheet | _InOrder | None, reading: Reading
) -> list[tuple[str, int]]:
    """Turn the matrix so that samples are rows, and give them the sheet's columns."""
    columns: dict[str, list[str]] = {}
    named = (0, 0)
    if isinstance(described, Sheet):
        axes = (matrix.rows, matrix.columns)
        keys = {
            key
            for axis in axes[: 2 - matrix.oriented]
            for name in axis.ids
            for key in spellings(name)
        }
        columns = described.columns(lambda cell: bool(cell) and spellings(cell)[0] in keys, reading)
        if not matrix.oriented:
            rows, others = (best_match(axis.ids, described.name, columns, reading) for axis in axes)
            named = (len(rows.names), len(others.names))
    elif described is not None:
        count = len(described.classes)
        named = (count * (count == len(matrix.rows)), count * (count == len(matrix.columns)))
    orient(matrix, named, reading)
    checks.separate_measurements(matrix, set(map(fold, columns)), reading)
    checks.check_sample_ids(matrix.name, matrix.rows, reading)
    flow = [("in the matrix", len(matrix.rows))]

    if isinstance(described, Sheet):
        join(matrix, described.name, columns, reading)
        checks.drop_sheet_copies(matrix, reading)
        flow.append(("in the sample sheet", len(matrix.rows)))
        if selection.candidate_labels(Axis(matrix.rows.ids, columns), reading):
            matrix.label = None
    elif described is not None:
        if len(described.classes) != len(matrix.rows):
            raise InputError(
                f"{described.name} has {len(described.classes)} labels, but {matrix.name} has "
                f"{len(matrix.rows)} samples. They are matched by position, so they must agree."
            )
        matrix.label = reading.options.label or "label"
        matrix.rows.details[matrix.label] = described.classes
        reading.options = reading.options.replace(label=matrix.label)
    return flow


def _add_holdout(study: Study, path: Path, reading: Reading) -> Study:
    options = reading.options
    sheet = options.holdout_samples
    if sheet is None and options.samples is not None and ending(options.samples) != ".cls":
        sheet = options.samples
    second = replace(
        reading,
        options=options.replace(where={}, batch=None, samples=sheet, spectra=study.spectra),
        grid=study.mz,
        features=frozenset(study.features),
    )
    holdout, _ = _read_cohort(path, sheet, second, training=False, needs_labels=True)
    if holdout.labels is None or "" in holdout.labels:
        raise InputError(
            f"Every sample of {path.name} needs a class; give them in {option('holdout_samples')}."
        )
    if study.labels is not None and not set(holdout.labels) & set(study.labels):
        raise InputError(
            f"{path.name} has none of the training classes: it has {holdout.classes[0]!r} "
            f"where they have {study.classes[0]!r}. Name the classes alike."
        )
    return attach_holdout(study, holdout, path.name, reading)


def _annotate(study: Study, written: dict[str, str], reading: Reading) -> Study:
    options = reading.options
    details = {title: list(cells) for title, cells in study.feature_columns.items()}
    features = Axis([written[name] for name in study.features], details)
    if options.annotation is not None:
        annotation.add_feature_table(options.annotation, features, reading)
    citations = None
    if options.citations is not None:
        citations = annotation.count_citations(options.citations, features, reading)
    gene_sets = annotation.read_gene_sets(features, reading)
    return replace(study, feature_columns=details, gene_sets=gene_sets, citations=citations)
