"""Keeping a claim alive while its shard is computed."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from panelforge.scheduler.settings import Settings, heartbeat_seconds
from panelforge.storage import ledger
from panelforge.storage.database import Store, StoreError
from panelforge.storage.ledger import Claim


class Interrupted(BaseException):
    """The shard is no longer wanted. Not an Exception, so that no analysis can swallow it."""


class Lease:
    """Heartbeats from a thread until it is left, lost, or past the shard's deadline."""

    def __init__(
        self, store: Store, claim: Claim, settings: Settings, abandon: Callable[[], None]
    ) -> None:
        self.progress: str | None = None
        self.lost = False
        self._store, self._claim, self._settings, self._abandon = store, claim, settings, abandon
        self._left = threading.Event()

    def __enter__(self) -> "Lease":
        threading.Thread(target=self._keep, name="heartbeat", daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._left.set()

    def _keep(self) -> None:
        lease, allowed = self._settings.lease_seconds, self._settings.deadline(self._claim.estimate)
        deadline = time.monotonic() + allowed
        while not self._left.wait(heartbeat_seconds(lease)):
            if time.monotonic() > deadline:
                self.lost = True
                with suppress(StoreError):  # the lease then runs out, to the same effect
                    cause = f"it ran past its deadline of {allowed:,.0f} s"
                    ledger.fail(self._store, self._claim, cause)
                self._abandon()
                return
            if not self.lost:
                with suppress(StoreError):
                    self.lost = not ledger.renew(self._store, self._claim, lease, self.progress)
