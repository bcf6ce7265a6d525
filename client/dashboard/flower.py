"""Flower, set up so that it shows the cluster and can change nothing."""

import ipaddress
import logging
import os
from typing import Any

from panelforge.client.terminal import note
from panelforge.core.errors import InputError
from panelforge.scheduler.settings import Settings

AUTH_VARIABLE = "PANELFORGE_FLOWER_AUTH"
_COLUMNS = "name,args,state,result,received,runtime,worker"
_RUNTIME_BUCKETS = [0.1, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 60.0, 300.0, float("inf")]


def serve(settings: Settings, address: str, port: int, credentials: str | None) -> None:
    """Serve until interrupted. Flower's own variables and flowerconfig.py are not read."""
    if credentials and not all(credentials.partition(":")):
        raise InputError(f"{AUTH_VARIABLE} and --basic-auth take USER:PASSWORD.")
    if not credentials and not _is_loopback(address):
        raise InputError(
            f"Flower will not listen on {address!r} without a password. Set {AUTH_VARIABLE} to "
            "USER:PASSWORD, or leave it on 127.0.0.1 and use an SSH tunnel."
        )
    os.environ.pop("FLOWER_UNAUTHENTICATED_API", None)

    from flower import urls
    from flower.app import Flower
    from flower.options import options

    from panelforge.scheduler.broker import celery_app

    options.address, options.port = address, port
    options.read_only = True
    options.basic_auth = [credentials] if credentials else []
    options.tasks_columns = _COLUMNS
    options.task_runtime_metric_buckets = _RUNTIME_BUCKETS
    options.purge_offline_workers = 3600
    for chatter in ("tornado.access", "flower.inspector"):  # the latter, whenever no worker is up
        logging.getLogger(chatter).setLevel(logging.ERROR)
    _guard_metrics(urls.handlers)
    flower = Flower(capp=celery_app(settings), options=options, **urls.settings)
    try:
        port = flower.start_http_server()
    except OSError as error:
        raise InputError(f"Flower cannot listen on {address}:{port}: {error.strerror}.") from None
    note(f"Flower is at http://{address}:{port}/")
    try:
        flower.start()
    finally:
        flower.stop()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def _guard_metrics(handlers: list[Any]) -> None:
    """Flower leaves /metrics, which names the workers' hosts, outside its own password."""
    from flower.views.monitor import Metrics
    from tornado.web import authenticated

    guarded = type("Metrics", (Metrics,), {"get": authenticated(Metrics.get)})
    handlers.insert(0, ("/metrics", guarded))
