"""The commands that look after recorded jobs: jobs, status, cancel, resume and delete."""

import json
from dataclasses import asdict

from panelforge.client import runs
from panelforge.client.cli import flags
from panelforge.client.terminal import duration, note, say
from panelforge.core.errors import listing
from panelforge.scheduler.settings import Settings

_RUNNING_SHOWN = 10


@flags.with_settings()
def jobs(as_json: flags.Json = False, *, settings: Settings) -> None:
    """List the store's jobs, oldest first."""
    found = runs.statuses(settings)
    if as_json:
        say(json.dumps([asdict(job) for job in found], indent=2))
    elif not found:
        note("The store holds no jobs.")
    else:
        rows = [("ID", "STATE", "DONE", "SUBMITTED", "QUEUE", "PRIORITY", "ANALYSES", "NAME")]
        for job in found:
            done, priority = f"{int(job.progress * 100)}%", str(job.priority)
            placing = (job.submitted, job.queue, priority)
            rows.append((job.id, job.state, done, *placing, job.analyses, job.name))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            say("  ".join(map(str.ljust, row, widths)).rstrip())


@flags.with_settings()
def status(job: flags.JobId, as_json: flags.Json = False, *, settings: Settings) -> None:
    """Show a job's progress, time remaining, workers and failures."""
    found = runs.status(job, settings)
    if as_json:
        say(json.dumps(asdict(found), indent=2))
        return
    from panelforge.client.progress import describe_progress

    say(f"Job {found.id} ({found.analyses}): {found.state}")
    if found.name:
        say(f"Name:      {found.name}")
    say(f"Progress:  {describe_progress(found)}")
    say(f"Submitted: {found.submitted}, to queue {found.queue} at priority {found.priority}")
    if found.shards_done:
        say(f"Computed:  {duration(found.core_seconds)} of one core")
    if found.workers:
        slots = sum(worker["slots"] for worker in found.workers)
        say(f"Workers:   {listing(worker['name'] for worker in found.workers)}; {slots:,} slot(s)")
    for worker in found.broken_workers:
        say(f"Broken:    {worker['name']} cannot compute: {worker['fault']}")
    for shard in found.running[:_RUNNING_SHOWN]:
        say(f"Running:   {shard['shard']} on {shard['worker']}  {shard['progress'] or ''}".rstrip())
    if len(found.running) > _RUNNING_SHOWN:
        say(f"           and {len(found.running) - _RUNNING_SHOWN:,} more")
    for failure in found.failures:
        say(f"Failure:   {failure['shard']} on {failure['worker']}: {failure['cause']}")
    if found.stalled and found.other_release:
        say(found.stalled)
    elif found.stalled:
        remedy = "worker` starts one" if settings.broker else f"wait {found.id}` runs it here"
        say(f"{found.stalled} `panelforge {remedy}.")
    elif found.state == "queued":
        say("It starts when `panelforge scheduler` or `wait` is running and a slot is free.")
    if found.error:
        say(f"Error:     {found.error}")


@flags.with_settings()
def cancel(job: flags.JobId, *, settings: Settings) -> None:
    """Stop a job. Its finished shards are kept for `resume`."""
    found = runs.cancel(job, settings)
    if found.state == "cancelled" and found.other_release:
        note(f"Job {found.id} is cancelled.")
    elif found.state == "cancelled":
        note(f"Job {found.id} is cancelled; `panelforge resume {found.id}` reopens it.")
    else:
        note(f"Job {found.id} had already ended: {found.state}.")


@flags.with_settings()
def resume(job: flags.JobId, *, settings: Settings) -> None:
    """Reopen a failed or cancelled job, keeping its finished shards."""
    found = runs.resume(job, settings)
    if found.ended:
        note(f"Job {found.id} is {found.state}.")
    else:
        note(
            f"Job {found.id} is open, with {found.shards_done:,} of {found.shards:,} shards done. "
            f"A cluster takes it up by itself; `panelforge wait {found.id}` sees it to its end."
        )


@flags.with_settings()
def delete(job: flags.JobId, *, settings: Settings) -> None:
    """Remove a job and its results from the store. Exported files stay."""
    note(f"Deleted job {runs.delete(job, settings)}.")
