"""The Celery task, which runs in a worker's pool processes."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from celery import shared_task
from celery.exceptions import Ignore
from celery.signals import worker_process_init

from panelforge.core.shards import Progress
from panelforge.scheduler.broker import TASK, Broker, BrokerError
from panelforge.scheduler.settings import Settings
from panelforge.storage import ledger
from panelforge.storage.database import Store, patiently

if TYPE_CHECKING:
    from panelforge.worker.runner import Runner

log = logging.getLogger("panelforge")

STOP_SIGNAL = signal.SIGUSR2
"""Tells a pool process to hand back its shard and to claim no other."""

_EVENT_SECONDS = 1.0
_stop = threading.Event()


class ShardFailedError(Exception):
    """An attempt failed. The ledger has it already; this is for Celery, and so for Flower."""


def run_shard(task: Any, shard_id: int) -> str:
    """Only a shard that is committed is a success. One that is no longer wanted is revoked."""
    runner, broker = patiently(_connect)
    lease = runner.settings.lease_seconds
    claim = None
    if not _stop.is_set():
        claim = patiently(lambda: ledger.claim_shard(runner.store, shard_id, runner.name, lease))
    ending = runner.execute(claim, _reporter(task)) if claim else None
    with suppress(BrokerError):
        broker.ring()
    if ending and ending.kind == "done":
        return ending.text
    if ending and ending.kind == "failed":
        raise ShardFailedError(ending.text)
    reason = ending.text if ending else "skipped: no longer wanted"
    log.info("Task %s was %s.", task.request.id, reason)
    with suppress(Exception):
        task.send_event("task-revoked", result=reason, retry=False)
    raise Ignore


@cache
def _connect() -> tuple["Runner", Broker]:
    from panelforge.worker.runner import Runner

    settings = Settings.load()
    runner = Runner(Store(settings.store), settings)
    runner.stop = _stop
    return runner, Broker(settings, runner.store.id)


def _reporter(task: Any) -> Progress:
    next_event = 0.0

    def report(text: str) -> None:
        nonlocal next_event
        if (started := time.monotonic()) >= next_event:
            with suppress(Exception):  # the display is not worth a shard
                task.send_event("task-progress", result=text, retry=False)
            # A frozen Redis blocks each event for seconds, so then they are sent rarely.
            next_event = started + max(_EVENT_SECONDS, 20 * (time.monotonic() - started))

    return report


def _prepare_process(**details: object) -> None:
    signal.signal(STOP_SIGNAL, lambda *details: _stop.set())
    threading.Thread(target=_die_with_parent, args=[os.getppid()], daemon=True).start()
    # The slow imports come before the first message, so that no shard waits for them.
    try:
        import panelforge.worker.runner  # noqa: F401
    except Exception:  # Celery would carry on, and every message sent here would be lost
        log.exception("A pool process cannot compute.")
        os._exit(1)


def _die_with_parent(parent: int) -> None:
    while os.getppid() == parent:  # Celery sees to this on Linux only
        time.sleep(1)
    os._exit(1)


shared_task(name=TASK, bind=True, throws=(ShardFailedError,))(run_shard)
worker_process_init.connect(_prepare_process)
