"""Flower, set up so that it shows the cluster and its jobs, and can change nothing."""

import logging
import os
from contextlib import closing, suppress

from panelforge.client.terminal import note
from panelforge.core.errors import InputError
from panelforge.scheduler.settings import Settings

AUTH_VARIABLE = "PANELFORGE_FLOWER_AUTH"
_COLUMNS = "name,args,state,result,received,runtime,worker"
_RUNTIME_BUCKETS = [0.1, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 60.0, 300.0, float("inf")]
_SWEEP_MILLISECONDS = 1000


def serve(settings: Settings, address: str, port: int, credentials: str | None) -> None:
    """Serve until interrupted. Flower's own variables and flowerconfig.py are not read."""
    from flower import urls
    from flower.app import Flower
    from flower.options import options
    from tornado.ioloop import PeriodicCallback

    from panelforge.client.dashboard import access, pages
    from panelforge.client.dashboard.tasks import TaskStates
    from panelforge.scheduler.broker import Broker, BrokerError, celery_app

    if credentials and not all(credentials.partition(":")):
        raise InputError(f"{AUTH_VARIABLE} and --basic-auth take USER:PASSWORD.")
    if not credentials and not access.is_loopback(address):
        raise InputError(
            f"Flower will not listen on {address!r} without a password. Set {AUTH_VARIABLE} to "
            "USER:PASSWORD, or leave it on 127.0.0.1 and use an SSH tunnel."
        )
    os.environ.pop("FLOWER_UNAUTHENTICATED_API", None)
    with closing(Broker(settings, "")) as broker, suppress(BrokerError):
        broker.ping()  # a wrong password or certificate is an error; an outage is waited out

    options.address, options.port = address, port
    options.read_only = True
    options.basic_auth = [credentials] if credentials else []
    options.tasks_columns = _COLUMNS
    options.task_runtime_metric_buckets = _RUNTIME_BUCKETS
    options.purge_offline_workers = 3600
    for chatter in ("tornado.access", "flower.inspector"):  # the latter, whenever no worker is up
        logging.getLogger(chatter).setLevel(logging.ERROR)
    access.guard(urls.handlers)
    urls.handlers[:0] = pages.routes(settings)
    templates = pages.Templates(urls.settings["template_path"])
    flower = Flower(
        capp=celery_app(settings), options=options, template_loader=templates, **urls.settings
    )
    flower.events.state = states = TaskStates(
        settings.lease_seconds,
        max_tasks_in_memory=options.max_tasks,
        max_workers_in_memory=options.max_workers,
    )
    try:
        port = flower.start_http_server()
    except OSError as error:
        raise InputError(f"Flower cannot listen on {address}:{port}: {error.strerror}.") from None
    PeriodicCallback(states.close_lost_tasks, _SWEEP_MILLISECONDS).start()
    note(f"Flower is at http://{address}:{port}/ and the jobs are at /jobs")
    try:
        flower.start()
    finally:
        flower.stop()
