"""Who is alive, by the database's clock, and taking work back from those who are not.

When two processes notice the same loss, only the one whose change succeeds acts on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from panelforge.storage.database import Now, Store
from panelforge.storage.ledger import CLAIM_COLUMNS, Claim, end_attempt
from panelforge.storage.schema import shards, workers

_RUNNING = select(*CLAIM_COLUMNS).where(shards.c.state == "running")
_EXPIRED = _RUNNING.where(shards.c.expires_at < Now()).with_for_update(skip_locked=True)
_LIVE = select(*workers.c["name", "queues", "slots", "numerics", "fault"]).where(
    workers.c.expires_at > Now()
)


@dataclass(frozen=True)
class Worker:
    """A `panelforge worker` process, with a slot for each shard that it can run at once."""

    name: str
    queues: Sequence[str]
    slots: int
    numerics: int
    fault: str | None = None
    """Why it could not compute. It has then stopped, and has no slots."""


def claims(store: Store, job_id: str | None = None) -> list[Claim]:
    """The claims now held, on one job or on all."""
    query = _RUNNING if job_id is None else _RUNNING.where(shards.c.job_id == job_id)
    with store.read() as connection:
        return [Claim(*row) for row in connection.execute(query)]


def expire_leases(store: Store) -> list[Claim]:
    """End the attempts whose workers have gone silent, and return them."""
    with store.write() as connection:
        lost = [Claim(*row) for row in connection.execute(_EXPIRED)]
        for claim in lost:
            end_attempt(connection, claim, "its worker went silent: killed, frozen or cut off")
    return lost


def announce(store: Store, worker: Worker, seconds: float) -> None:
    """Count the worker as alive for this much longer."""
    with store.write() as connection:
        row = vars(worker) | {"expires_at": Now() + seconds}
        update = workers.update().where(workers.c.name == worker.name).values(row)
        if not connection.execute(update).rowcount:
            connection.execute(workers.delete().where(workers.c.expires_at < Now()))
            connection.execute(workers.insert().values(row))


def withdraw(store: Store, name: str) -> None:
    with store.write() as connection:
        connection.execute(workers.delete().where(workers.c.name == name))


def live_workers(connection: Connection) -> list[Worker]:
    return [Worker(*row) for row in connection.execute(_LIVE)]
