"""A shard's transitions while a worker holds it. Each is one transaction.

    waiting ─► ready ─► (queued) ─► running ─► done
                 ▲                     │
                 └─────────────────────┴─► failed

No shard is claimed before those that it needs are done, and none is committed twice. A claim's
token is its fence: once the shard is taken from its holder, nothing that the holder does counts.
"""

import secrets
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Double, Update, bindparam, case, exists, select

from panelforge.core.shards import Document, Output
from panelforge.core.version import NUMERICS_VERSION
from panelforge.storage.database import Now, Store
from panelforge.storage.schema import failures, jobs, shards
from panelforge.storage.text import valid_text

MOST_ATTEMPTS = 5


@dataclass(frozen=True)
class Claim:
    id: int
    job_id: str
    number: int
    key: str
    step: str
    params: Document
    needs: list[int]
    feeds: list[int]
    estimate: float
    token: str
    worker: str


CLAIM_COLUMNS = [shards.c[name] for name in Claim.__dataclass_fields__]


def _is_open(job_id: Any) -> ColumnElement[bool]:
    return exists().where(
        jobs.c.id == job_id, jobs.c.state == "running", jobs.c.numerics == NUMERICS_VERSION
    )


# The statements that every shard goes through are built once.
_EXPIRY = Now() + bindparam("lease", type_=Double)
_TAKE = (
    shards.update()
    .where(shards.c.id == bindparam("shard"))
    .values(
        state="running",
        attempts=shards.c.attempts + 1,
        token=bindparam("new_token"),
        worker=bindparam("holder"),
        expires_at=_EXPIRY,
        progress=None,
    )
)
_NEXT = (
    select(*CLAIM_COLUMNS)
    .where(shards.c.state == "ready", shards.c.job_id == bindparam("job"))
    .where(_is_open(bindparam("job")))
    .order_by(shards.c.number)
    .limit(1)
    .with_for_update(skip_locked=True, of=shards)
)
# Written with `||` so that the state's index, which a stale plan might prefer, cannot be used.
_STATE = shards.c.state.concat("")
_THIS = (
    select(*CLAIM_COLUMNS)
    .where(shards.c.id == bindparam("shard"), (_STATE == "ready") | (_STATE == "queued"))
    .where(_is_open(shards.c.job_id))
    .with_for_update(of=shards)
)
_HELD = shards.update().where(
    shards.c.id == bindparam("shard"), shards.c.token == bindparam("fence")
)
_RENEW = _HELD.where(_is_open(shards.c.job_id)).values(
    expires_at=_EXPIRY, progress=bindparam("text")
)
_LET_GO = _HELD.values(token=None, expires_at=None, progress=None)
_FINISH = _LET_GO.values(state="done")
_is_last = jobs.c.shards_done + 1 == jobs.c.shards
_COUNT = (
    jobs.update()
    .where(jobs.c.id == bindparam("job"))
    .values(
        shards_done=jobs.c.shards_done + 1,
        estimate_done=jobs.c.estimate_done + bindparam("estimated"),
        seconds_spent=jobs.c.seconds_spent + bindparam("spent"),
        state=case((_is_last, "done"), else_=jobs.c.state),
        finished_at=case((_is_last, Now()), else_=jobs.c.finished_at),
    )
)
_FEED = (
    shards.update()
    .where(shards.c.id == bindparam("shard"))
    .values(unmet=shards.c.unmet - 1, state=case((shards.c.unmet == 1, "ready"), else_="waiting"))
)


def claim_next(store: Store, job_id: str, worker: str, lease: float) -> Claim | None:
    """The job's first ready shard. In plan order, merges run as soon as they can."""
    return _claim(store, _NEXT, worker, lease, job=job_id)


def claim_shard(store: Store, shard_id: int, worker: str, lease: float) -> Claim | None:
    """The shard that a message names, unless the message is stale or a duplicate."""
    return _claim(store, _THIS, worker, lease, shard=shard_id)


def renew(store: Store, claim: Claim, lease: float, progress: str | None = None) -> bool:
    """Extend the lease. False once it is lost, or its job has been stopped."""
    with store.write() as connection:
        return _fenced(connection, _RENEW, claim, lease=lease, text=progress)


def commit(store: Store, claim: Claim, output: Output, seconds: float) -> bool:
    """Store the output and mark the shard done. False, changing nothing, if the lease is lost."""
    from panelforge.storage.partials import keep_arrays, use_up_arrays
    from panelforge.storage.results import write_results

    with store.write() as connection:
        if not _fenced(connection, _FINISH, claim):
            return False
        keep_arrays(connection, claim.id, output.arrays, len(claim.feeds))
        write_results(connection, claim.job_id, claim.number, output)
        # From here the job's row is locked, so commits that share neighbours cannot deadlock.
        counts = {"job": claim.job_id, "estimated": claim.estimate, "spent": seconds}
        connection.execute(_COUNT, counts)
        if claim.feeds:
            connection.execute(_FEED, [{"shard": shard} for shard in claim.feeds])
        use_up_arrays(connection, claim.needs)
    return True


def hand_back(store: Store, claim: Claim) -> bool:
    """Give the shard up through no fault of its own, which costs it no attempt."""
    with store.write() as connection:
        refund = _LET_GO.values(state="ready", attempts=shards.c.attempts - 1)
        return _fenced(connection, refund, claim)


def fail(
    store: Store, claim: Claim, cause: str, *, final: bool = False, bad_input: bool = False
) -> None:
    """End an attempt. The last one, or one that no retry could mend, fails the job."""
    with store.write() as connection:
        end_attempt(connection, claim, cause, final=final, bad_input=bad_input)


def end_attempt(
    connection: Connection,
    claim: Claim,
    cause: str,
    *,
    final: bool = False,
    bad_input: bool = False,
) -> None:
    cause = valid_text(cause[:4000]).replace("\0", "")
    spent = shards.c.attempts >= (0 if final else MOST_ATTEMPTS)
    if not _fenced(connection, _LET_GO.values(state=case((spent, "failed"), else_="ready")), claim):
        return
    query = select(*shards.c["state", "attempts"]).where(shards.c.id == claim.id)
    shard = connection.execute(query).one()
    connection.execute(
        failures.insert().values(
            job_id=claim.job_id, shard=claim.key, worker=claim.worker, cause=cause, failed_at=Now()
        )
    )
    if shard.state == "failed":
        error = cause if final else f"{claim.key} failed {shard.attempts} times: {cause}"
        connection.execute(
            jobs.update()
            .where(jobs.c.id == claim.job_id, jobs.c.state == "running")
            .values(state="failed", finished_at=Now(), error=error, bad_input=bad_input)
        )


def _claim(store: Store, query: Any, worker: str, lease: float, **values: object) -> Claim | None:
    with store.write() as connection:
        if (row := connection.execute(query, values).first()) is None:
            return None
        claim = replace(Claim(*row), token=secrets.token_hex(8), worker=worker)
        taking = {"shard": claim.id, "new_token": claim.token, "holder": worker, "lease": lease}
        connection.execute(_TAKE, taking)
    return claim


def _fenced(connection: Connection, statement: Update, claim: Claim, **values: object) -> bool:
    values |= {"shard": claim.id, "fence": claim.token}
    return connection.execute(statement, values).rowcount == 1
