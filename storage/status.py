"""Where jobs stand, for people and for scripts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, func, or_, select

from panelforge.core.shards import Document
from panelforge.core.version import NUMERICS_VERSION
from panelforge.storage.database import Now, Store
from panelforge.storage.jobs import DeletedError
from panelforge.storage.liveness import Worker, live_workers
from panelforge.storage.schema import documents, failures, jobs, shards

_JOBS = select(*(column for column in jobs.c if column.name not in ("spec", "study")))
_FAILURES_SHOWN = 10
_JOBS_AT_ONCE = 1000
_RUNNING = (
    select(*shards.c["job_id", "key", "worker", "progress"])
    .where(shards.c.state == "running", shards.c.job_id.in_(bindparam("jobs")))
    .where(shards.c.expires_at > Now())
    .order_by(shards.c.number)
)
_age = func.row_number().over(partition_by=failures.c.job_id, order_by=failures.c.id.desc())
_aged = (
    select(failures, _age.label("age")).where(failures.c.job_id.in_(bindparam("jobs"))).subquery()
)
_FAILED = select(_aged).where(_aged.c.age <= _FAILURES_SHOWN).order_by(_aged.c.age)


@dataclass(frozen=True)
class JobStatus:
    id: str
    name: str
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
    broken_workers: list[Document]
    """Workers of its queue that have lately found that they cannot compute: `name` and `fault`."""
    running: list[Document]
    """The shards being computed: `shard`, `worker` and `progress`."""
    failures: list[Document]
    """The latest failed attempts, newest first: `shard`, `worker`, `cause` and `time`."""
    error: str | None
    """Why the job failed."""
    bad_input: bool
    stalled: str | None
    """Why an open job cannot advance, or why a stopped one cannot be resumed."""
    other_release: bool
    """It is unfinished, and was planned for other numerics than this release has."""

    @property
    def ended(self) -> bool:
        return self.state in ("done", "failed", "cancelled")


def job_status(store: Store, job_id: str) -> JobStatus:
    with store.read() as connection:
        job = connection.execute(_JOBS.where(jobs.c.id == job_id)).first()
        if job is None:
            raise DeletedError(job_id)
        return _describe_all(connection, [job])[0]


def all_statuses(store: Store) -> list[JobStatus]:
    """Oldest first."""
    with store.read() as connection:
        return _describe_all(connection, connection.execute(_JOBS.order_by(jobs.c.serial)).all())


def search_statuses(store: Store, text: str, skip: int, most: int) -> tuple[list[JobStatus], int]:
    """Some of the jobs with `text` in their name, id or state, and how many of those there are.
    Open jobs come first, then the newest.
    """
    wanted = or_(
        jobs.c.job_name.icontains(text, autoescape=True),
        jobs.c.id.startswith(text.lower(), autoescape=True),
        jobs.c.state == text.lower(),
    )
    query = _JOBS.where(wanted).order_by(jobs.c.state != "running", jobs.c.serial.desc())
    with store.read() as connection:
        found = connection.execute(select(func.count()).where(wanted)).scalar_one()
        rows = connection.execute(query.offset(skip).limit(most)).all()
        return _describe_all(connection, rows), found


def summaries(store: Store, job_ids: Sequence[str]) -> dict[str, dict[str, Document]]:
    """By job, then by analysis."""
    query = select(*documents.c["job_id", "name", "content"]).where(
        documents.c.job_id.in_(job_ids), documents.c.name.endswith("/summary")
    )
    found: dict[str, dict[str, Document]] = {job_id: {} for job_id in job_ids}
    with store.read() as connection:
        for job_id, name, content in connection.execute(query).all():
            analysis, _, kind = name.partition("/")
            if kind == "summary":
                found[job_id][analysis] = content
    return found


def _describe_all(connection: Connection, rows: Sequence[Any]) -> list[JobStatus]:
    """A few queries for each thousand jobs, and none for each one."""
    live = live_workers(connection)
    running, failed = defaultdict(list), defaultdict(list)
    for start in range(0, len(rows), _JOBS_AT_ONCE):
        some = {"jobs": [job.id for job in rows[start : start + _JOBS_AT_ONCE]]}
        for row in connection.execute(_RUNNING, some):
            running[row.job_id].append(row)
        for row in connection.execute(_FAILED, some):
            failed[row.job_id].append(row)
    return [_describe(job, running[job.id], failed[job.id], live) for job in rows]


def _describe(job: Any, running: list[Any], failed: list[Any], live: list[Worker]) -> JobStatus:
    is_open = job.state == "running"
    on_queue = [worker for worker in live if is_open and job.queue in worker.queues]
    serving = [worker for worker in on_queue if worker.slots and worker.numerics == job.numerics]
    other_release = job.state != "done" and job.numerics != NUMERICS_VERSION
    waits = (is_open or other_release) and not (running or serving)
    # Every shard counts for a little, so that a job of free shards advances too.
    done = job.estimate_done + 0.01 * job.shards_done
    share = done / (job.estimate + 0.01 * job.shards) if job.state != "done" else 1.0
    remaining = None
    if is_open and running:
        whole = job.seconds_spent / share if share else job.estimate
        remaining = whole * (1 - share) / len(running)
    return JobStatus(
        id=job.id,
        name=job.job_name,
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
        broken_workers=[
            {"name": item.name, "fault": item.fault} for item in on_queue if item.fault
        ],
        running=[
            {"shard": row.key, "worker": row.worker, "progress": row.progress} for row in running
        ],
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
        stalled=_why_stalled(job, on_queue) if waits else None,
        other_release=other_release,
    )


def _why_stalled(job: Any, on_queue: list[Worker]) -> str:
    if job.numerics < NUMERICS_VERSION:
        return (
            f"An earlier release planned job {job.id}, and this one cannot finish it. "
            f"`panelforge rerun {job.id}` runs it again from its stored spec and study."
        )
    if job.numerics > NUMERICS_VERSION:
        return (
            f"Job {job.id} was planned for version {job.numerics} of the numerics, and this "
            f"panelforge has version {NUMERICS_VERSION}. Install the same release everywhere."
        )
    if not on_queue:
        return f"No live worker serves the queue {job.queue!r}."
    worker = on_queue[0]
    if worker.fault:
        return f"No live worker can run this job: {worker.name} cannot compute ({worker.fault})."
    return (
        f"No live worker can run this job: it was planned for version {job.numerics} of the "
        f"numerics, and {worker.name} declines it, having {worker.numerics}. "
        "Install the same release of panelforge everywhere."
    )


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
