"""The scheduler's side of the ledger: which shards have a message on its way to a worker."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Double, bindparam, func, select

from panelforge.storage.database import Now, Store
from panelforge.storage.schema import jobs, shards


@dataclass(frozen=True)
class OpenJob:
    id: str
    queue: str
    numerics: int
    priority: int
    seconds_spent: float
    queued: int
    running: int
    ready: int
    """Counted no further than the limit that `open_jobs` was given."""
    name: str = ""


@dataclass(frozen=True)
class Ticket:
    """What a message says of its shard."""

    id: int
    job_id: str
    key: str
    step: str
    estimate: float


_COUNTS = [
    select(func.count())
    .select_from(
        select(shards.c.number)
        .where(shards.c.state == state, shards.c.job_id == jobs.c.id)
        .order_by(shards.c.number)
        .limit(bindparam("most"))
        .correlate(jobs)
        .subquery()
    )
    .scalar_subquery()
    for state in ("queued", "running", "ready")
]
_OPEN = (
    select(
        *jobs.c["id", "queue", "numerics", "priority", "seconds_spent"], *_COUNTS, jobs.c.job_name
    )
    .where(jobs.c.state == "running")
    .order_by(jobs.c.serial)
)
_READY = (
    select(*shards.c["id", "job_id", "key", "step", "estimate"])
    .where(shards.c.state == "ready", shards.c.job_id == bindparam("job"))
    .order_by(shards.c.number)
    .limit(bindparam("most"))
    .with_for_update(skip_locked=True)
)
_QUEUE = (
    shards.update()
    .where(shards.c.id == bindparam("shard"))
    .values(state="queued", expires_at=Now() + bindparam("grace", type_=Double))
)


def open_jobs(connection: Connection, most: int) -> list[OpenJob]:
    """Oldest first, with each count of shards stopped at `most`."""
    rows: Sequence[Any] = connection.execute(_OPEN, {"most": most}).all()
    return [OpenJob(*row) for row in rows]


def mark_queued(store: Store, job_id: str, most: int, grace: float) -> list[Ticket]:
    """Take the job's first ready shards for publishing; `grace` is the time allowed for that."""
    with store.write() as connection:
        rows = connection.execute(_READY, {"job": job_id, "most": most}).all()
        if rows:
            connection.execute(_QUEUE, [{"shard": row.id, "grace": grace} for row in rows])
    return [Ticket(*row) for row in rows]


def other_versions(store: Store, queues: Collection[str], numerics: int) -> Sequence[Any]:
    """The `id` and `numerics` of the open jobs on these queues that need other numerics."""
    query = select(*jobs.c["id", "numerics"]).where(
        jobs.c.state == "running", jobs.c.queue.in_(queues), jobs.c.numerics != numerics
    )
    with store.read() as connection:
        return connection.execute(query).all()


def long_queued(store: Store, job_ids: Collection[str]) -> set[int]:
    """Shards that were published more than their grace ago, and are still unclaimed."""
    query = select(shards.c.id).where(shards.c.state == "queued", shards.c.expires_at < Now())
    with store.read() as connection:
        return set(connection.scalars(query.where(shards.c.job_id.in_(job_ids))))


def unqueue(store: Store, shard_ids: Collection[int]) -> None:
    """Make shards ready again. If a message is not lost after all, its duplicate is harmless."""
    if shard_ids:
        still_queued = (shards.c.id == bindparam("shard")) & (shards.c.state == "queued")
        with store.write() as connection:
            connection.execute(
                shards.update().where(still_queued).values(state="ready", expires_at=None),
                [{"shard": shard} for shard in sorted(shard_ids)],
            )
