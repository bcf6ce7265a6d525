"""Jobs as a whole: recording, finding, cancelling, resuming and deleting them.

A job is `running` from the moment that it is recorded until it is `done`, `failed` or
`cancelled`. The last two can be resumed.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, select

from panelforge.core.errors import InputError, listing
from panelforge.core.shards import Document, Shard
from panelforge.storage.database import Now, Store, insert_new
from panelforge.storage.schema import failures, jobs, partials, shards
from panelforge.storage.text import valid_document

if TYPE_CHECKING:
    from panelforge.formats.study import Study

# A shard's id is its job's serial number times this, plus its place in the plan.
SHARD_IDS_PER_JOB = 100_000_000
_SHARDS_AT_ONCE = 20_000


class DeletedError(InputError):
    def __init__(self, job_id: str) -> None:
        super().__init__(f"Job {job_id} has been deleted.")


@dataclass(frozen=True)
class NewJob:
    id: str
    identity: str
    analyses: str
    spec: Document
    study: Document
    numerics: int
    queue: str
    priority: int
    job_name: str = ""


def record(store: Store, job: NewJob, study: Study, plan: Sequence[Shard]) -> None:
    """Store the study, the job and its shards at once, unless this id is already there."""
    from panelforge.storage.studies import put_study

    numbers: dict[str, int] = {}
    feeds: dict[str, list[int]] = {}
    for number, shard in enumerate(plan):
        if shard.key in numbers or any(key not in numbers for key in shard.needs):
            raise ValueError(f"{shard.key} is planned twice, or before a shard that it needs")
        numbers[shard.key] = number
        for key in set(shard.needs):
            feeds.setdefault(key, []).append(number)
    with store.write() as connection:
        put_study(connection, study)
        added = connection.execute(
            insert_new(connection, jobs).values(
                **vars(job) | {"study": valid_document(job.study)},
                state="running" if plan else "done",
                study_digest=study.digest,
                shards=len(plan),
                shards_done=0,
                estimate=float(sum(shard.seconds for shard in plan)),
                estimate_done=0,
                seconds_spent=0,
                submitted_at=Now(),
                bad_input=False,
            )
        )
        if added.rowcount:
            query = select(jobs.c.serial).where(jobs.c.id == job.id)
            serial = connection.execute(query).scalar_one()
            for start in range(0, len(plan), _SHARDS_AT_ONCE):
                some = plan[start : start + _SHARDS_AT_ONCE]
                _insert_shards(connection, job.id, serial, some, numbers, feeds)


def _insert_shards(
    connection: Connection,
    job_id: str,
    serial: int,
    some: Sequence[Shard],
    numbers: dict[str, int],
    feeds: dict[str, list[int]],
) -> None:
    import pyarrow as pa

    from panelforge.storage.bulk import insert_rows

    first = serial * SHARD_IDS_PER_JOB
    encode = json.JSONEncoder(allow_nan=False).encode
    rows = {
        "id": [first + numbers[shard.key] for shard in some],
        "number": [numbers[shard.key] for shard in some],
        "key": [shard.key for shard in some],
        "step": [shard.step for shard in some],
        "params": [encode(shard.params) for shard in some],
        "needs": [str([first + numbers[key] for key in shard.needs]) for shard in some],
        "feeds": [str([first + later for later in feeds.get(shard.key, ())]) for shard in some],
        "estimate": [float(shard.seconds) for shard in some],
        "state": ["waiting" if shard.needs else "ready" for shard in some],
        "unmet": [len(set(shard.needs)) for shard in some],
        "attempts": [0] * len(some),
    }
    insert_rows(connection, shards, pa.table(rows), {"job_id": job_id})


def latest(store: Store, identity: str) -> str | None:
    """The id of the newest job that computes this."""
    query = select(jobs.c.id).where(jobs.c.identity == identity).order_by(jobs.c.serial.desc())
    with store.read() as connection:
        return connection.execute(query.limit(1)).scalar()


def find(store: Store, start: str) -> str:
    """The whole id of the one job whose id starts so."""
    start = start.strip().lower()
    query = select(jobs.c.id).where(jobs.c.id.startswith(start, autoescape=True))
    with store.read() as connection:
        found: Sequence[str] = connection.scalars(query).all() if start else []
    if not found:
        raise InputError(
            f"There is no job {start!r} in {store.name}; `panelforge jobs` lists them."
        )
    if len(found) > 1:
        raise InputError(f"Several jobs start with {start!r}: {listing(found)}.")
    return found[0]


def definition(store: Store, job_id: str) -> Any:
    """What a job is built from: `spec`, `study_digest`, `study`, `numerics`, `estimate_left`."""
    left = (jobs.c.estimate - jobs.c.estimate_done).label("estimate_left")
    query = select(*jobs.c["spec", "study_digest", "study", "numerics"], left)
    with store.read() as connection:
        if (job := connection.execute(query.where(jobs.c.id == job_id)).first()) is None:
            raise DeletedError(job_id)
        return job


def cancel(store: Store, job_id: str) -> None:
    """Workers notice at their next heartbeat. A job that has ended stays as it is."""
    with store.write() as connection:
        connection.execute(
            jobs.update()
            .where(jobs.c.id == job_id, jobs.c.state == "running")
            .values(state="cancelled", finished_at=Now())
        )


def resume(store: Store, job_id: str) -> None:
    """Reopen a failed or cancelled job, with its finished shards kept and new attempts."""
    with store.write() as connection:
        # The job's row is locked first, so that a shard cannot fail unseen in between.
        reopened = connection.execute(
            jobs.update()
            .where(jobs.c.id == job_id, jobs.c.state.in_(["failed", "cancelled"]))
            .values(state="running", finished_at=None, error=None, bad_input=False)
        )
        if reopened.rowcount:
            tried = (shards.c.state == "ready") & (shards.c.attempts > 0)
            connection.execute(
                shards.update()
                .where(shards.c.job_id == job_id, shards.c.state.in_(["failed", "queued"]) | tried)
                .values(state="ready", attempts=0)
            )


def amend(
    store: Store, job_id: str, *, name: str | None, queue: str | None, priority: int | None
) -> None:
    """Change what is no part of a job's identity; None leaves it as it is."""
    given = {"job_name": name, "queue": queue, "priority": priority}
    if changes := {column: value for column, value in given.items() if value is not None}:
        with store.write() as connection:
            connection.execute(jobs.update().where(jobs.c.id == job_id).values(changes))


def delete(store: Store, job_id: str) -> None:
    """Remove a job and its results, and its study if no other job uses that."""
    from panelforge.storage.results import delete_results
    from panelforge.storage.studies import drop_unused_study

    with store.write() as connection:
        query = select(*jobs.c["serial", "study_digest"]).where(jobs.c.id == job_id)
        if (job := connection.execute(query).first()) is None:
            return
        ids = job.serial * SHARD_IDS_PER_JOB, (job.serial + 1) * SHARD_IDS_PER_JOB - 1
        # Shards go first: a commit under way then ends before the rest, and a later one is fenced.
        connection.execute(shards.delete().where(shards.c.id.between(*ids)))
        connection.execute(partials.delete().where(partials.c.shard_id.between(*ids)))
        connection.execute(failures.delete().where(failures.c.job_id == job_id))
        delete_results(connection, job_id)
        connection.execute(jobs.delete().where(jobs.c.id == job_id))
        drop_unused_study(connection, job.study_digest)
