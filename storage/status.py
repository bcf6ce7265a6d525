"""Where jobs stand, for people and for scripts."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, select

from panelforge.core.errors import InputError
from panelforge.core.shards import Document
from panelforge.storage.database import Now, Store
from panelforge.storage.liveness import Worker, live_workers
from panelforge.storage.schema import failures, jobs, shards

_JOBS = select(*(column for column in jobs.c if column.name not in ("spec", "study")))
_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class JobStatus:
    id: str
    state: str
    """queued, running, done, failed or cancelled."""
    analyses: str
    queue: str
    priority: int
    submitted: str
    finished: str | None
    shards: int
    shards_done: int
    progress: float
    """From 0 to 1, by estimated cost."""
    core_seconds: float
    seconds_remaining: float | None
    """At the present number of workers; None while nothing runs."""
    workers: list[Document]
    """The cluster's live workers that serve this job: `name` and `slots`."""
    running: list[Document]
    """The shards being computed: `shard`, `worker` and `progress`."""
    failures: list[Document]
    """The latest failed attempts, newest first: `shard`, `worker`, `cause` and `time`."""
    error: str | None
    """Why the job failed."""
    bad_input: bool
    stalled: str | None
    """Why an open job cannot advance."""

    @property
    def ended(self) -> bool:
        return self.state in ("done", "failed", "cancelled")


def job_status(store: Store, job_id: str) -> JobStatus:
    with store.read() as connection:
        job = connection.execute(_JOBS.where(jobs.c.id == job_id)).first()
        if job is None:
            raise InputError(f"Job {job_id} has been deleted.")
        return _describe(connection, job, live_workers(connection))


def all_statuses(store: Store) -> list[JobStatus]:
    """Oldest first."""
    with store.read() as connection:
        live = live_workers(connection)
        rows = connection.execute(_JOBS.order_by(jobs.c.serial)).all()
        return [_describe(connection, job, live) for job in rows]


def _describe(connection: Connection, job: Any, live: list[Worker]) -> JobStatus:
    running = connection.execute(
        select(*shards.c["key", "worker", "progress"])
        .where(shards.c.state == "running", shards.c.job_id == job.id, shards.c.expires_at > Now())
        .order_by(shards.c.number)
    ).all()
    failed = connection.execute(
        failures.select()
        .where(failures.c.job_id == job.id)
        .order_by(failures.c.id.desc())
        .limit(_FAILURES_SHOWN)
    ).all()
    is_open = job.state == "running"
    on_queue = [worker for worker in live if is_open and job.queue in worker.queues]
    serving = [worker for worker in on_queue if worker.numerics == job.numerics]
    # Every shard counts for a little, so that a job of free shards advances too.
    done = job.estimate_done + 0.01 * job.shards_done
    share = done / (job.estimate + 0.01 * job.shards) if job.state != "done" else 1.0
    remaining = None
    if is_open and running:
        whole = job.seconds_spent / share if share else job.estimate
        remaining = whole * (1 - share) / len(running)
    return JobStatus(
        id=job.id,
        state="queued" if is_open and not (running or job.shards_done) else job.state,
        analyses=job.analyses,
        queue=job.queue,
        priority=job.priority,
        submitted=_timestamp(job.submitted_at),
        finished=job.finished_at and _timestamp(job.finished_at),
        shards=job.shards,
        shards_done=job.shards_done,
        progress=share,
        core_seconds=job.seconds_spent,
        seconds_remaining=remaining,
        workers=[{"name": worker.name, "slots": worker.slots} for worker in serving],
        running=[{"shard": key, "worker": name, "progress": text} for key, name, text in running],
        failures=[
            {
                "shard": row.shard,
                "worker": row.worker,
                "cause": row.cause,
                "time": _timestamp(row.failed_at),
            }
            for row in failed
        ],
        error=None if job.state == "done" else job.error,
        bad_input=job.bad_input,
        stalled=_why_stalled(job, on_queue) if is_open and not (running or serving) else None,
    )


def _why_stalled(job: Any, declining: list[Worker]) -> str:
    if declining:
        return (
            f"No live worker can run this job: it was planned for version {job.numerics} of the "
            f"numerics, and {declining[0].name} declines it, having {declining[0].numerics}. "
            "Install the same release of panelforge everywhere."
        )
    return f"No live worker serves the queue {job.queue!r}."


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
