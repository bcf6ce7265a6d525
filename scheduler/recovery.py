"""Taking shards back from silent workers, without blaming them for the store's own outages."""

import logging
import time

from panelforge.scheduler.settings import heartbeat_seconds
from panelforge.storage.database import Store, StoreUnavailableError
from panelforge.storage.ledger import Claim
from panelforge.storage.liveness import expire_leases

log = logging.getLogger("panelforge")


class LeaseWatch:
    def __init__(self, store: Store, lease_seconds: float) -> None:
        self._store = store
        # Time for every live worker to get one heartbeat through.
        self._respite = heartbeat_seconds(lease_seconds) + 2
        self._trusted_from = 0.0
        self._last_seen = float("-inf")

    def expire(self) -> list[Claim]:
        """Call every second or so. After a gap, such as an outage, workers first get a respite."""
        now = time.time()  # unlike the monotonic clock, this shows a laptop's sleep
        if abs(now - self._last_seen) > 2 * self._respite:
            self._trusted_from = now + self._respite
        try:
            if now < self._trusted_from:
                with self._store.read() as connection:
                    connection.exec_driver_sql("SELECT 1")
                lost = []
            else:
                lost = expire_leases(self._store)
        except StoreUnavailableError:
            self.note_outage()
            raise
        self._last_seen = now
        for claim in lost:
            log.warning("Took %s of job %s back from %s.", claim.key, claim.job_id, claim.worker)
        return lost

    def note_outage(self) -> None:
        self._last_seen = float("-inf")
