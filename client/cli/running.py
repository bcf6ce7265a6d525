"""The commands that take a job to its results: run, demo, submit, wait, rerun and export."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from panelforge.client import runs
from panelforge.client.cli import flags
from panelforge.client.export.folder import check_folder
from panelforge.client.export.folder import export as write_files
from panelforge.client.terminal import duration, note, say
from panelforge.scheduler.settings import Settings

if TYPE_CHECKING:
    from panelforge.core.results import JobResults
    from panelforge.formats.spec import DataSpec
    from panelforge.formats.study import Study
    from panelforge.tasks.spec import JobSpec

_DEMO = Path(__file__).parents[1] / "nci60" / "demo.toml"


@flags.with_settings(workers=flags.Workers)
def run(
    job_file: flags.JobFile,
    out: flags.Out = flags.RESULTS,
    name: flags.Name = None,
    *,
    settings: Settings,
    fresh: flags.Fresh = False,
    dry_run: flags.DryRun = False,
    queue: flags.Queue = None,
    priority: flags.Priority = None,
) -> None:
    """Run a job file and write its results. Run it again to resume."""
    from panelforge.tasks.spec import read_job_file

    data, spec = read_job_file(job_file)
    spec = replace(spec, name=name or spec.name)
    run_job(data, spec, settings, out, fresh=fresh, dry_run=dry_run, queue=queue, priority=priority)


@flags.with_settings(workers=flags.Workers)
def demo(
    out: flags.Out = Path("demo-results"), *, settings: Settings, fresh: flags.Fresh = False
) -> None:
    """Run markers, validate and search on the bundled NCI60 study."""
    from panelforge.tasks.spec import read_job_file

    run_job(*read_job_file(_DEMO), settings, out, fresh=fresh)


@flags.with_settings()
def submit(
    job_file: flags.JobFile,
    name: flags.Name = None,
    fresh: flags.Fresh = False,
    queue: flags.Queue = None,
    priority: flags.Priority = None,
    *,
    settings: Settings,
) -> None:
    """Record a job and print its id, without running it."""
    from panelforge.tasks.spec import read_job_file

    data, spec = read_job_file(job_file)
    spec, study = replace(spec, name=name or spec.name), _read(data, spec)
    job = runs.submit(
        spec, study, settings, matrix=data.matrix, fresh=fresh, queue=queue, priority=priority
    )
    say(job)


@flags.with_settings(workers=flags.Workers)
def wait(
    job: flags.JobId,
    out: flags.Out = flags.RESULTS,
    *,
    settings: Settings,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", min=0, help="Give up after this long.")
    ] = None,
) -> None:
    """See a job to its end and write its results. With no broker, it runs here."""
    check_folder(out)
    _deliver(runs.wait(job, settings, timeout=timeout), out)


@flags.with_settings(workers=flags.Workers)
def rerun(job: flags.JobId, out: flags.Out = flags.RESULTS, *, settings: Settings) -> None:
    """Run an earlier release's job again, from its stored spec and study."""
    check_folder(out)
    _deliver(runs.wait(runs.rerun(job, settings), settings), out)


@flags.with_settings()
def export(job: flags.JobId, out: flags.Out = flags.RESULTS, *, settings: Settings) -> None:
    """Write a finished job's results again, from the store."""
    _deliver(runs.result(job, settings), out)


def run_job(
    data: DataSpec,
    spec: JobSpec,
    settings: Settings,
    out: Path,
    *,
    fresh: bool,
    dry_run: bool = False,
    queue: str | None = None,
    priority: int | None = None,
) -> None:
    """All that a command does once it has its specs: read, run, export and print."""
    check_folder(out)
    if dry_run:
        cost = runs.estimate(spec, _read(data, spec))
        say(
            f"{cost.shards:,} shards, an estimated {cost.core_seconds / 3600:,.3f} core-hours "
            f"({duration(cost.core_seconds)} on one core). Nothing was run."
        )
        return
    with runs.early_helper(spec, data.matrix, settings) as helper:
        results = runs.run(
            spec,
            _read(data, spec),
            settings,
            matrix=data.matrix,
            fresh=fresh,
            queue=queue,
            priority=priority,
            helper=helper,
        )
    _deliver(results, out)


def _read(data: DataSpec, spec: JobSpec) -> Study:
    from panelforge.formats.reader import read_study

    study = read_study(data, needs_labels=spec.needs_labels)
    classes = f" in {len(study.classes)} classes" if study.labels else ""
    note(f"Read {len(study.samples):,} samples{classes}, with {len(study.features):,} features.")
    for remark in study.notes:
        note(f"Note: {remark}")
    return study


def _deliver(results: JobResults, out: Path) -> None:
    try:
        for name, summary in results.summaries.items():
            say(f"\n{name}")
            for sentence in summary["headline"]:
                say(f"  {sentence}")
            for sentence in summary["warnings"]:
                say(f"  Warning: {sentence}")
    finally:  # whatever became of the terminal
        write_files(results, out)
    say(f"\nReport: {out / 'report.html'} (the tables are beside it)")
    for name in results.summaries:
        if f"{name}/model" in results.documents:
            say(f"Model:  {out / name / 'model.json'}")
