"""Redis and Celery. The broker carries only shard ids, and may be wiped at any moment."""

import json
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import redis
from celery import Celery
from kombu.exceptions import KombuError
from redis.backoff import NoBackoff
from redis.retry import Retry

from panelforge.core.errors import InputError, PanelforgeError
from panelforge.scheduler.redis_url import RedisUrl
from panelforge.scheduler.settings import Settings
from panelforge.storage.queueing import Ticket

TASK = "panelforge.shard"

# On Redis a lower number goes first, and each priority is a list of its own.
_URGENT, _ORDINARY = 0, 3
_LIST_SUFFIXES = ("", f"\x06\x16{_ORDINARY}")
_TIMEOUT = 5

CELERY_SETTINGS = {
    # Leases redeliver lost work. Celery's own redelivery would only add duplicates, and
    # crashes a worker that holds an unacknowledged message when Redis dies.
    "task_acks_late": False,
    "broker_transport_options": {
        "ack_emulation": False,
        "socket_timeout": _TIMEOUT,
        "socket_connect_timeout": _TIMEOUT,
        "socket_keepalive": True,
    },
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "task_ignore_result": True,
    "accept_content": ["json"],
    # A message is taken only for a free slot, so a busy worker hoards nothing.
    "worker_prefetch_multiplier": 1,
    "worker_disable_prefetch": True,
    # It concerns only tasks that acknowledge late; left unset, it warns at every reconnection.
    "worker_cancel_long_running_tasks_on_connection_loss": True,
    # A forked child can hang in OpenMP, and would share its parent's SQL connections.
    "worker_pool_start_method": "spawn",
    "worker_proc_alive_timeout": 120,
    "worker_send_task_events": True,
    "worker_log_format": "%(asctime)s %(levelname)s %(message)s",
}


class BrokerError(PanelforgeError):
    """Redis did not answer. What was sent may have arrived all the same."""


def celery_app(settings: Settings, **changes: object) -> Any:
    broker = require_broker(settings)
    app = Celery("panelforge", broker=broker.url, set_as_current=False)
    app.conf.update(CELERY_SETTINGS, broker_use_ssl=broker.tls, **changes)
    return app


def require_broker(settings: Settings) -> RedisUrl:
    if settings.broker is None:
        raise InputError(
            "This command needs a broker: set PANELFORGE_BROKER or --broker to a Redis URL. "
            "On one workstation, `panelforge up` starts everything."
        )
    return RedisUrl.parse(settings.broker)


def queue_name(store_id: str, queue: str, numerics: int) -> str:
    """A worker never even receives the shards of another store or version of the numerics."""
    return f"panelforge.{store_id}.v{numerics}.{queue}"


class Broker:
    def __init__(self, settings: Settings, store_id: str) -> None:
        self._settings, address = settings, require_broker(settings)
        self._bell = f"panelforge.{store_id}.bell"
        self._app = celery_app(settings)
        self._connection: Any = None
        self._redis = redis.Redis.from_url(
            address.url,
            **address.tls,
            socket_timeout=_TIMEOUT,
            socket_connect_timeout=_TIMEOUT,
            retry=Retry(NoBackoff(), 0),
        )

    def close(self) -> None:
        self._disconnect()
        self._redis.close()
        self._app.close()

    def ping(self) -> None:
        with self._guard():
            self._redis.ping()

    def await_answer(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(BrokerError):
                return self.ping()
            time.sleep(0.1)
        return self.ping()

    def publish(
        self, queue: str, tickets: Sequence[Ticket], *, name: str = "", urgent: bool = False
    ) -> None:
        """`name` is the job's, for Flower to show."""
        title = f"{name}: " if name else ""
        with self._guard():
            if self._connection is None:
                self._connection = self._app.connection_for_write()
                self._connection.ensure_connection(max_retries=0)
            for ticket in tickets:
                self._app.send_task(
                    TASK,
                    args=[ticket.id],
                    # A new id each time, or Flower would show two attempts as one.
                    task_id=f"{ticket.id}-{secrets.token_hex(4)}",
                    shadow=ticket.step,
                    argsrepr=f"{title}job {ticket.job_id}, shard {ticket.key}",
                    queue=queue,
                    priority=_URGENT if urgent else _ORDINARY,
                    # For a shard so stuck that the worker's own deadline cannot act.
                    time_limit=self._settings.deadline(ticket.estimate) + 120,
                    connection=self._connection,
                    ignore_result=True,
                    retry=False,
                )

    def waiting(self, queue: str) -> set[int]:
        """The shards whose messages are in the queue, which the scheduler keeps short."""
        with self._guard():
            lists = [self._redis.lrange(queue + suffix, 0, -1) for suffix in _LIST_SUFFIXES]
        messages = (json.loads(text) for texts in lists for text in cast(list[bytes], texts))
        return {int(message["headers"]["id"].partition("-")[0]) for message in messages}

    def ring(self) -> None:
        """Tell a scheduler that a shard has ended, so that it need not poll the store hard."""
        with self._guard(), self._redis.pipeline(transaction=False) as batch:
            batch.lpush(self._bell, 1)
            batch.ltrim(self._bell, 0, 0)
            batch.execute()

    def await_ring(self, seconds: float) -> None:
        with self._guard():
            self._redis.blpop([self._bell], seconds)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except redis.AuthenticationError:
            raise InputError("The broker refused the password in its URL, or wants one.") from None
        except (redis.RedisError, KombuError, OSError) as error:
            self._disconnect()
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise InputError(
                    f"The broker's certificate is not trusted, so no password was sent: {error} "
                    "Name its authority in the URL, with ?ssl_ca_certs=FILE."
                ) from None
            raise BrokerError(f"Cannot reach the broker: {error}") from None

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.collect()
            self._connection = None
