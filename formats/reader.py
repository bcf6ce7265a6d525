"""Users' files or in-memory tables in, one validated study out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError
from panelforge.formats.matrix import Axis, Reading, Values, option
from panelforge.formats.names import find_column, fold, has_column
from panelforge.formats.readers.files import ending
from panelforge.formats.readers.sheet import Sheet
from panelforge.formats.readers.sources import name_of, read_matrix
from panelforge.formats.readers.spectra import recognise_spectra
from panelforge.formats.spec import DataSpec, ReadOptions
from panelforge.formats.study import (
    Study,
    annotation,
    bookkeeping,
    checks,
    outcomes,
    platforms,
    selection,
)
from panelforge.formats.study.cohorts import group_copies, independent_part
from panelforge.formats.study.design import Role, design_column
from panelforge.formats.study.kinds import settle_kind
from panelforge.formats.study.samples import describe_samples, read_labels

_DESIGN: tuple[tuple[Role, str], ...] = (("group", "groups"), ("batch", "batches"))


def read_study(data: DataSpec, *, needs_labels: bool = True) -> Study:
    """Read the study that a `[data]` table describes."""
    return study_from(data.matrix, None, data, needs_labels=needs_labels)


def study_from(
    data: object,
    labels: object = None,
    options: ReadOptions | None = None,
    *,
    grid: Values | None = None,
    features: Sequence[str] | None = None,
    training: bool = True,
    needs_labels: bool = True,
    rma: dict[str, Any] | None = None,
) -> Study:
    """Read and check a path, DataFrame, array or AnnData. Decisions are in the study's notes.

    `labels` is a column's name, a Series or mapping by sample id, a whole sheet as a DataFrame,
    or a sequence in the samples' order. `grid` puts spectra on a model's m/z values, and
    `features` are ids that show which way round the matrix is. Samples that are not for
    `training` may be alone and may lack a class, which is then "", or the columns of a time,
    value or covariate. Without `needs_labels`, several possible label columns give a note instead
    of an error. `rma` is a training study's, by which each CEL file is then summarised alone.
    """
    options = options or ReadOptions()
    if isinstance(labels, str) and len(labels) < 250 and Path(labels).is_file():
        options, labels = options.replace(samples=Path(labels)), None
    elif isinstance(labels, str):
        if options.time or options.value:
            raise InputError(f"Give {labels!r} as the label, or a time or a value, not both.")
        options, labels = options.replace(label=labels), None
    if isinstance(labels, pd.Series) and not options.names_outcome:
        # Named, so that a column that it was taken from does not stay among the features.
        options = options.replace(label=labels.name if isinstance(labels.name, str) else None)
    if isinstance(labels, pd.Series) and isinstance(data, pd.DataFrame):
        labels = _aligned(labels, data)
    if labels is not None and options.samples is not None:
        raise InputError("Give the labels or a sample sheet, not both.")
    reading = Reading(options, grid, frozenset(features or ()), rma=rma)
    source = options.samples if labels is None else labels
    with reading.scratch:
        study = _read_cohort(data, source, reading, training=training, needs_labels=needs_labels)
        if options.holdout_matrix or options.platform is not None:
            study = _add_cohorts(study, source, reading)
    if training:
        study = group_copies(study, reading)
    return replace(
        annotation.annotate(study, reading), notes=reading.notes, sources=reading.sources
    )


def _aligned(labels: "pd.Series[Any]", frame: pd.DataFrame) -> object:
    """Row numbers are ids too: they follow the rows when a frame is shuffled or filtered."""
    if frame.index.dtype.kind != "i" or labels.index.dtype.kind != "i":
        return labels
    if labels.index.is_unique and frame.index.isin(labels.index).all():
        return labels.loc[frame.index].tolist()
    return labels.rename_axis("sample")


def _read_cohort(
    data: object, source: object, reading: Reading, *, training: bool, needs_labels: bool
) -> Study:
    described = read_labels(source, reading)
    options = reading.options
    sheet = described.rows if isinstance(described, Sheet) else []
    reading.listed = frozenset(fold(cell) for _, row in sheet for cell in row) - {""}
    matrix = read_matrix(data, reading)
    if training:
        checks.check_ignored(matrix, reading)
    place = described.name if isinstance(described, Sheet) else matrix.name
    flow = describe_samples(matrix, described, reading)

    titles: dict[str, str] = {}
    if training or reading.second or options.names_outcome or described is not None:
        required = training and needs_labels
        titles = selection.choose_outcome(
            matrix, place, reading, training=training, required=required
        )
    flow += selection.filter_samples(matrix, place, reading)
    if "label" in titles:
        flow += selection.settle_classes(matrix, titles["label"], place, reading, training=training)
    elif options.classes or options.positive:
        raise InputError(f"To choose among classes, name their column with {option('label')}.")
    else:
        flow += outcomes.settle_outcome(
            matrix, [*titles.values()], place, reading, training=training
        )
    if matrix.summarise is not None:
        matrix.summarise(matrix)
    bookkeeping.drop_records(matrix, reading)
    settle_kind(matrix, reading)
    checks.check_values(matrix, reading)
    matrix = recognise_spectra(matrix, reading)
    known = _sample_fields(matrix.rows, titles, place, reading, training=training)
    if training and not matrix.spectra:
        classes = known.get("labels") or known.get("events")
        numbers = known.get("times") or known.get("responses")
        bookkeeping.drop_outcome_copies(matrix, classes, numbers, reading)

    names = checks.name_features(matrix.name, matrix.columns, reading)
    if options.annotation is not None:
        annotation.add_feature_table(
            options.annotation, matrix.columns, reading, optional=reading.second
        )
    return Study(
        np.ascontiguousarray(matrix.values),
        matrix.rows.ids,
        names,
        kind=matrix.kind,
        sample_columns=matrix.rows.details,
        feature_columns=matrix.columns.details,
        symbols=annotation.find_symbols(matrix.columns, reading),
        spectra=matrix.spectra,
        rma=matrix.rma,
        flow=flow,
        **known,
    )


def _sample_fields(
    samples: Axis, titles: dict[str, str], place: str, reading: Reading, *, training: bool
) -> dict[str, Any]:
    """The study's outcome, covariates and design. `titles` are the outcome's columns."""
    known: dict[str, Any] = {"titles": dict(titles), "covariates": {}}
    if "label" in titles:
        known["labels"] = samples.details[titles["label"]]
        known["positive"] = selection.choose_positive(known["labels"], reading, training=training)
    elif "time" in titles:
        known["times"], known["events"] = outcomes.read_follow_up(
            samples, titles["time"], titles["event"], place, reading, training=training
        )
    elif "value" in titles:
        known["responses"] = outcomes.read_responses(
            samples, titles["value"], place, reading, training=training
        )
    for name in reading.options.covariates:
        if training or reading.second or has_column(name, samples.details):
            title = find_column(name, samples.details, option("covariates"), place)
            if title in titles.values():
                raise InputError(f"{option('covariates')}: {title} is the outcome itself.")
            known["covariates"][name] = outcomes.read_covariate(samples, title, place, reading)
    for role, field in _DESIGN:
        if found := design_column(samples, role, titles.values(), place, reading):
            known["titles"][role], known[field] = found
    return known


def _add_cohorts(study: Study, sheet: object, reading: Reading) -> Study:
    """Read the test cohorts, and cut all to the features that they and any platform share."""
    options = reading.options
    places = [
        name_of(source, f"cohort {at + 1}") for at, source in enumerate(options.holdout_matrix)
    ]
    count = len(places)
    names = options.holdout_names or [f"cohort {at + 1}" for at in range(count)]
    # The first cohort's sheet may list the others' samples too, unless it goes by position.
    listed = isinstance(sheet, pd.DataFrame) or (
        isinstance(sheet, Path) and ending(sheet) != ".cls"
    )
    sheets = options.holdout_samples or [sheet if listed else None]
    tables = options.holdout_annotation or [options.annotation]
    others = []
    for at, source in enumerate(options.holdout_matrix):
        own = {"samples": sheets[at % len(sheets)], "annotation": tables[at % len(tables)]}
        cohort = _read_test_cohort(study, source, places[at], own, reading)
        if places[at] != names[at]:
            reading.note(f"The test cohort called {names[at]!r} is {places[at]}.")
        others.append((places[at], cohort))
    if options.platform is not None:
        others.append(platforms.read_platform(options.platform, study, reading))
    study, matched = platforms.on_shared_features(study, others, reading)
    cohorts = {}
    for at, name in enumerate(names):
        theirs = sheets[at % len(sheets)]
        same = theirs is sheet or (isinstance(theirs, Path) and str(theirs) == str(sheet))
        cohorts[name] = independent_part(study, matched[at], places[at], reading, one_sheet=same)
    return replace(study, cohorts=cohorts)


def _read_test_cohort(
    study: Study, source: object, place: str, own: dict[str, Any], reading: Reading
) -> Study:
    outcome = {key: study.titles[key] for key in ("time", "event", "value") if key in study.titles}
    # Classes that came as a list have no column's name for another cohort's sheet to share.
    label = None if reading.options.label == "label" else reading.options.label
    options = reading.options.replace(
        where={}, batch=False, label=label, spectra=study.spectra, **outcome, **own
    )
    second = replace(
        reading,
        options=options,
        grid=study.mz,
        features=frozenset([*study.features, *(study.symbols or ())]) - {""},
        second=True,
        first_label=study.titles.get("label", ""),
        rma=study.rma,
    )
    cohort = _read_cohort(source, own["samples"], second, training=False, needs_labels=True)
    if not (cohort.labels or cohort.times or cohort.responses) or "" in (cohort.labels or ()):
        needed = " and ".join(map(repr, outcome.values())) or "a class"
        raise InputError(
            f"Every sample of {place} needs {needed}; give them in {option('holdout_samples')}."
        )
    if study.labels and cohort.labels and not set(cohort.labels) & set(study.labels):
        raise InputError(
            f"{place} has none of the training classes: it has {cohort.classes[0]!r} "
            f"where they have {study.classes[0]!r}. Name the classes alike."
        )
    return replace(cohort, flow=(), positive=study.positive, rma=None)
