"""The Python API: the same specs, reader and store as the command line."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from panelforge.client import runs
from panelforge.client.api import keywords
from panelforge.client.api.labels import label_type_of
from panelforge.client.api.plain import plain
from panelforge.client.api.results import Results
from panelforge.client.export.folder import check_folder
from panelforge.client.spec_flags import arrange, flags_for, job_tables
from panelforge.client.terminal import note
from panelforge.core.errors import InputError, suggestion
from panelforge.formats.reader import study_from
from panelforge.formats.spec import ReadOptions
from panelforge.formats.study import Study
from panelforge.scheduler.settings import Settings
from panelforge.tasks import registry
from panelforge.tasks.spec import JobSpec, PreprocessSpec, read_job_file

if TYPE_CHECKING:
    from panelforge.storage.status import JobStatus

_SETTINGS = ("store", "broker", "lease_seconds", "workers")
_PLACING = ("name", "fresh", "queue", "priority")


class Job:
    """A recorded job. Any process that reaches the same store can reopen it by its id."""

    def __init__(self, id: str, **settings: Unpack[keywords.SettingsKeywords]) -> None:
        self._settings = _load_settings(settings)
        self.id = runs.status(id, self._settings).id

    def __repr__(self) -> str:
        return f"panelforge.Job({self.id!r})"

    def status(self) -> JobStatus:
        """Its `state`, `progress`, `seconds_remaining`, workers and failures."""
        return runs.status(self.id, self._settings)

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Results:
        """See the job to its end; with no broker, it runs here. May raise `TimeoutError`."""
        return Results(runs.wait(self.id, self._settings, progress=progress, timeout=timeout))

    def result(self) -> Results:
        """The results of a job that is done. Computes nothing."""
        return Results(runs.result(self.id, self._settings))

    def cancel(self) -> JobStatus:
        """Stop the job, keeping its finished shards."""
        return runs.cancel(self.id, self._settings)

    def resume(self) -> JobStatus:
        """Reopen a cancelled or failed job."""
        return runs.resume(self.id, self._settings)


def markers(
    data: object, labels: object = None, **options: Unpack[keywords.MarkersKeywords]
) -> Results:
    """Find the features that differ between classes, by permutation. See `read` for `data`."""
    return _analyse("markers", data, labels, options)


def validate(
    data: object, labels: object = None, **options: Unpack[keywords.ValidateKeywords]
) -> Results:
    """Estimate how well panels classify unseen samples, and lock them. See `read` for `data`."""
    return _analyse("validate", data, labels, options)


def search(
    data: object, labels: object = None, **options: Unpack[keywords.SearchKeywords]
) -> Results:
    """Search for a small panel and test it on held-out samples. See `read` for `data`."""
    return _analyse("search", data, labels, options)


def cluster(
    data: object, labels: object = None, **options: Unpack[keywords.ClusterKeywords]
) -> Results:
    """Group the samples; any labels only score the agreement. See `read` for `data`."""
    return _analyse("cluster", data, labels, options)


def read(data: object, labels: object = None, **options: Unpack[keywords.DataKeywords]) -> Study:
    """Read and check a study once, to look at it or to hand it to several analyses.

    `data` is a DataFrame, an array, an AnnData, or the path of a matrix or a folder of spectra.
    `labels` is a column's name, a Series by sample id, a sample sheet as a DataFrame, or a
    sequence in the samples' order.
    """
    return _read(data, labels, plain(options), needs_labels=False, progress=False)


def submit(data: object, labels: object = None, **options: Unpack[keywords.JobKeywords]) -> Job:
    """Record a job without running it: a job file's path, or data and tables like `markers={}`."""
    given = plain(options)
    settings = {key: given.pop(key) for key in _SETTINGS if key in given}
    placing = {key: given.pop(key) for key in _PLACING if key in given}
    progress = given.pop("progress", True)
    checked = _load_settings(settings)
    spec, study, matrix = _prepare(data, labels, given, progress=progress)
    return Job(runs.submit(spec, study, checked, matrix=matrix, **placing), **settings)


def run(data: object, labels: object = None, **options: Unpack[keywords.RunKeywords]) -> Results:
    """`submit` a job and wait for it. With `out`, also write the report and the tables there."""
    given = plain(options)
    if (out := given.pop("out", None)) is not None:
        check_folder(Path(out))
    job = submit(data, labels, **given)
    results = job.wait(progress=given.get("progress", True))
    if out is not None:
        results.save(out)
    return results


def _analyse(analysis: str, data: object, labels: object, options: Mapping[str, Any]) -> Results:
    models, given = job_tables(analysis), plain(options)
    flags = flags_for(models)
    whole = set(models[analysis].model_fields) - {flag.place[1] for flag in flags if not flag.inner}
    running = set(keywords.RunningKeywords.__annotations__)
    _refuse_unknown(given, {flag.name for flag in flags} | whole | running)
    tables = arrange(flags, given)
    for key in whole & set(given):
        if key in tables[analysis]:
            raise InputError(f"Give {key}, or the keywords of a single one, but not both.")
        tables[analysis][key] = given[key]
    rest = {key: given[key] for key in running & set(given)}
    arguments: dict[str, Any] = tables.pop("data") | tables.pop("preprocess") | tables | rest
    return run(data, labels, **arguments)


def _prepare(
    data: object, labels: object, given: dict[str, Any], *, progress: bool
) -> tuple[JobSpec, Study, Path | None]:
    reading: Any
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".toml":
        if given or labels is not None:
            raise InputError(f"Put {next(iter(given), 'the labels')} in the job file, {data}.")
        source, spec = read_job_file(Path(data))
        data, reading = source.matrix, source.model_dump(exclude={"matrix"})
    else:
        preprocessing = PreprocessSpec.model_fields
        _refuse_unknown(
            given, {"seed", *registry.names(), *ReadOptions.model_fields, *preprocessing}
        )
        reading = {key: given.pop(key) for key in ReadOptions.model_fields if key in given}
        preprocess = {key: given.pop(key) for key in preprocessing if key in given}
        spec = JobSpec.parse({"preprocess": preprocess, **given})
    study = _read(data, labels, reading, needs_labels=spec.needs_labels, progress=progress)
    return spec, study, Path(data) if isinstance(data, str | os.PathLike) else None


def _read(
    data: object, labels: object, options: dict[str, Any], *, needs_labels: bool, progress: bool
) -> Study:
    if isinstance(data, Study):
        if options or labels is not None:
            raise InputError(f"Give {next(iter(options), 'the labels')} when the study is read.")
        return data
    for key in ("label", "time", "event", "value", "group", "batch"):
        if isinstance(options.get(key), list):
            raise InputError(
                f"{key} names a column. Give the labels as a DataFrame with a row per sample, "
                "and name its columns with label, time, event, value, group and batch."
            )
    study = study_from(data, labels, ReadOptions.parse(options), needs_labels=needs_labels)
    study = replace(study, label_type=label_type_of(study, data, labels, options.get("samples")))
    for remark in study.notes if progress else ():
        note(f"Note: {remark}")
    return study


def _refuse_unknown(given: Mapping[str, Any], known: set[str]) -> None:
    for key in given:
        if key not in known:
            raise InputError(f"Unknown keyword {key!r}. {suggestion(key, sorted(known))}")


def _load_settings(given: Mapping[str, Any]) -> Settings:
    _refuse_unknown(given, set(_SETTINGS))
    return Settings.load(**given)
