"""The scheduler: publish ready shards, and recover those whose worker or message was lost.

It keeps no state of its own, so it may be killed at any moment, and several may run at once.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence

from panelforge.scheduler.broker import Broker, BrokerError, queue_name
from panelforge.scheduler.fairness import share_out
from panelforge.scheduler.recovery import LeaseWatch
from panelforge.scheduler.settings import Settings
from panelforge.storage import liveness, queueing
from panelforge.storage.database import Store, StoreError
from panelforge.storage.queueing import OpenJob

log = logging.getLogger("panelforge")

_IDLE_SECONDS = 0.4
_SHORTEST_ROUND = 0.01
_UPKEEP_SECONDS = 1.0
_LONGEST_GRACE = 5.0


class Scheduler:
    """Use as a context manager, and call `tend` in a loop."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self.broker = Broker(settings, store.id)
        self._leases = LeaseWatch(store, settings.lease_seconds)
        self._grace = min(settings.lease_seconds, _LONGEST_GRACE)
        self._slots: dict[str, int] = {}
        self._next_upkeep = 0.0
        self._in_outage = False

    def __enter__(self) -> "Scheduler":
        return self

    def __exit__(self, *error: object) -> None:
        self.broker.close()

    def tend(self) -> bool:
        """One round, then a wait until a shard ends or a moment passes. False in an outage."""
        try:
            self._round()
            time.sleep(_SHORTEST_ROUND)
            self.broker.await_ring(_IDLE_SECONDS)
        except (BrokerError, StoreError) as error:
            if isinstance(error, StoreError):
                self._leases.note_outage()
            if not self._in_outage:
                log.warning("%s. Trying again until it is back.", str(error).rstrip("."))
            self._in_outage = True
            time.sleep(_IDLE_SECONDS)
            return False
        if self._in_outage:
            log.warning("The store and the broker both answer again.")
        self._in_outage = False
        return True

    def _round(self) -> None:
        upkeep = time.monotonic() >= self._next_upkeep
        if upkeep:
            self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS
            self._store.check_not_replaced()
            self._leases.expire()
            self._count_slots()
        if self._in_outage:
            self.broker.ping()  # before marking shards whose messages could not be sent
        with self._store.read() as connection:
            jobs = queueing.open_jobs(connection, 2 * max(self._slots.values(), default=1))
        pools = defaultdict(list)
        for job in jobs:
            pools[queue_name(self._store.id, job.queue, job.numerics)].append(job)
        for queue, pool in pools.items():
            if upkeep:
                self._replace_lost_messages(queue, pool)
            names = {job.id: job.name for job in pool}
            for grant in share_out(pool, self._slots.get(queue, 0)):
                # The rows are committed first: a message never precedes its shard's state.
                tickets = queueing.mark_queued(self._store, grant.job_id, grant.shards, self._grace)
                self.broker.publish(queue, tickets, name=names[grant.job_id], urgent=grant.urgent)

    def _count_slots(self) -> None:
        with self._store.read() as connection:
            workers = liveness.live_workers(connection)
        self._slots = defaultdict(int)
        for worker in workers:
            for queue in worker.queues:
                self._slots[queue_name(self._store.id, queue, worker.numerics)] += worker.slots

    def _replace_lost_messages(self, queue: str, pool: Sequence[OpenJob]) -> None:
        if late := queueing.long_queued(self._store, [job.id for job in pool if job.queued]):
            queueing.unqueue(self._store, late - self.broker.waiting(queue))
