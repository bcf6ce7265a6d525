"""`panelforge worker`: a Celery worker, and a thread that answers for it in the store."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from celery import signals
from celery.concurrency.prefork import TaskPool
from celery.worker import state

from panelforge.core.errors import InputError, PanelforgeError
from panelforge.core.version import NUMERICS_VERSION
from panelforge.scheduler.broker import Broker, BrokerError, celery_app, queue_name
from panelforge.scheduler.settings import Settings, heartbeat_seconds
from panelforge.storage import ledger, liveness, queueing
from panelforge.storage.database import Store, StoreError
from panelforge.worker import celery_task
from panelforge.worker.processes import has_died, host_name, process_name
from panelforge.worker.self_test import find_fault

log = logging.getLogger("panelforge")

_STOP_SECONDS = 8.0
_STUCK_SECONDS = 120.0
_FAULT_SHOWN_SECONDS = 600.0


class _Pool(TaskPool):  # type: ignore[misc]
    def did_start_ok(self) -> bool:
        """Celery would give up if a process has died by now. Replace it, as at any later time:
        the self-test is what tells a broken installation."""
        return True


class Node:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        queues: Sequence[str],
        *,
        idle_exit: float | None = None,
        alive_file: Path | None = None,
    ) -> None:
        self._store, self._settings = store, settings
        self._idle_exit, self._alive_file = idle_exit, alive_file
        self._entry = liveness.Worker(process_name(), queues, settings.slots(), NUMERICS_VERSION)
        self._broker = Broker(settings, store.id)
        self._stopping = threading.Event()
        self._last_turn = self._last_busy = time.monotonic()
        self._tasks_seen = self._suspicions = 0
        self._interval = heartbeat_seconds(settings.lease_seconds)
        self._declined: set[str] = set()
        self._reason_to_stop: PanelforgeError | None = None

    def run(self) -> int:
        """Work until told to stop or idle for long enough. Returns the exit status."""
        with suppress(BrokerError):
            self._broker.ping()  # a wrong password is an error, where an outage is waited out
        os.environ.update(self._settings.variables())
        self._prove_fitness()
        app = celery_app(self._settings, include=[celery_task.__name__])
        app.set_current()
        self._celery = app.Worker(
            hostname=f"panelforge@{self._entry.name}",
            pool_cls=_Pool,
            concurrency=self._entry.slots,
            queues=[
                queue_name(self._store.id, name, NUMERICS_VERSION) for name in self._entry.queues
            ],
            loglevel="INFO",
            quiet=True,
            without_gossip=True,
            without_mingle=True,
        )
        signals.worker_ready.connect(self._start_threads)
        signals.worker_shutting_down.connect(lambda **_: self._stopping.set(), weak=False)
        signals.heartbeat_sent.connect(self._note_turn)
        signals.task_failure.connect(self._note_failure)
        try:
            self._celery.start()
        finally:
            self._leave([])
        if self._reason_to_stop:
            raise self._reason_to_stop
        return 0 if self._stopping.is_set() else int(self._celery.exitcode or 0)

    def _start_threads(self, **details: object) -> None:
        for duty in (self._attend, self._watch_pool):
            threading.Thread(target=self._stop_on_error, args=[duty], daemon=True).start()

    def _stop_on_error(self, duty: Callable[[], None]) -> None:
        try:
            duty()
        except PanelforgeError as error:
            self._reason_to_stop = error
            os.kill(os.getpid(), signal.SIGTERM)
            if duty == self._attend:
                self._stop_pool()

    def _prove_fitness(self) -> None:
        if (fault := find_fault()) and not self._stopping.is_set():
            # Under the host's name alone, so that a worker that is restarted has one entry.
            entry = replace(self._entry, name=host_name(), slots=0, fault=fault)
            with suppress(StoreError):
                liveness.announce(self._store, entry, _FAULT_SHOWN_SECONDS)
            raise InputError(f"This worker cannot compute, so it takes no work: {fault}")

    def _watch_pool(self) -> None:
        """A pool process that replaces another loads whatever is installed by then."""
        proven = set(self._pool_pids())
        while not self._stopping.wait(1):
            if (pids := set(self._pool_pids())) != proven:
                self._prove_fitness()
                proven = pids

    def _attend(self) -> None:
        self._last_turn = self._last_busy = next_announcement = time.monotonic()
        while True:
            if time.monotonic() >= next_announcement:
                next_announcement = time.monotonic() + self._interval
                with suppress(StoreError):
                    self._announce()
                self._exit_if_stuck()
            if self._has_idled_enough():
                log.info("Idle for %g s; leaving.", self._idle_exit)
                os.kill(os.getpid(), signal.SIGTERM)
            if self._stopping.wait(min(self._interval, 0.5)):
                break
        self._stop_pool()

    def _announce(self) -> None:
        self._store.check_not_replaced()
        liveness.announce(self._store, self._entry, self._settings.lease_seconds)
        if self._alive_file:
            self._alive_file.touch()
        for job in queueing.other_versions(self._store, self._entry.queues, NUMERICS_VERSION):
            if job.id not in self._declined:
                self._declined.add(job.id)
                log.warning(
                    "Declining job %s: it was planned for version %s of the numerics, and this "
                    "worker has version %s.",
                    job.id,
                    job.numerics,
                    NUMERICS_VERSION,
                )

    def _has_idled_enough(self) -> bool:
        if state.active_requests or state.all_total_count[0] != self._tasks_seen:
            self._tasks_seen, self._last_busy = state.all_total_count[0], time.monotonic()
        return self._idle_exit is not None and time.monotonic() - self._last_busy > self._idle_exit

    def _note_turn(self, **details: object) -> None:
        self._last_turn = time.monotonic()

    def _exit_if_stuck(self) -> None:
        """A consumer can die and leave its process alive, where no supervisor would restart it."""
        if time.monotonic() - self._last_turn < _STUCK_SECONDS / 4:
            self._suspicions = 0
            return
        try:
            self._broker.ping()
        except BrokerError:
            self._suspicions = 0
            return
        self._suspicions += 1
        if self._suspicions * self._interval > _STUCK_SECONDS:
            log.error("The broker answers, but this worker has stopped listening to it. Exiting.")
            self._leave(self._pool_pids())
            os._exit(1)

    def _note_failure(self, args: Sequence[int], exception: BaseException, **details: Any) -> None:
        """A pool process has died. Its attempt ends now, and not when its lease runs out."""
        cause = f"its process died; SIGKILL usually means that memory ran out ({exception})"
        with suppress(StoreError):
            for claim in liveness.claims(self._store):
                if claim.id == args[0] and has_died(claim.worker):
                    if self._stopping.is_set():
                        ledger.hand_back(self._store, claim)
                    else:
                        ledger.fail(self._store, claim, cause)

    def _stop_pool(self) -> None:
        """Hand back every shard at once, since a batch system allows only seconds to stop."""
        pids = self._pool_pids()
        _signal_all(pids, celery_task.STOP_SIGNAL)
        self._leave(pids)
        time.sleep(_STOP_SECONDS)  # Celery ends the process before this, unless a shard is deaf
        _signal_all(self._pool_pids(), signal.SIGKILL)
        os._exit(1 if self._reason_to_stop else 0)

    def _pool_pids(self) -> list[int]:
        return list(self._celery.pool.info.get("processes", ()))

    def _leave(self, pids: Sequence[int]) -> None:
        names = {process_name(pid) for pid in pids}
        with suppress(StoreError):
            liveness.withdraw(self._store, self._entry.name)
            for claim in liveness.claims(self._store):
                if claim.worker in names:
                    ledger.hand_back(self._store, claim)


def _signal_all(pids: Sequence[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
