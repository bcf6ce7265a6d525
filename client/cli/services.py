"""The commands that make up a cluster: scheduler, worker, flower, up and migrate."""

import logging
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from panelforge.client.cli import flags
from panelforge.client.dashboard.flower import AUTH_VARIABLE, serve
from panelforge.client.terminal import note
from panelforge.scheduler.settings import DEFAULT_QUEUE, Settings, check_queue

if TYPE_CHECKING:
    from panelforge.storage.database import Store

_Concurrency = Annotated[
    int | None,
    Option(
        "--concurrency",
        metavar="N",
        help="Shards at once. Default: one per core, as memory allows.",
    ),
]
_AliveFile = Annotated[
    Path | None, Option(metavar="FILE", help="Touch this file while healthy, for a health check.")
]
_Port = Annotated[int, Option(min=0, max=65_535, metavar="PORT", help="Flower's port.")]


@flags.with_settings()
def scheduler(alive_file: _AliveFile = None, *, settings: Settings) -> None:
    """Publish the store's open jobs to the cluster, and recover lost work."""
    from panelforge.scheduler.loop import Scheduler

    _require_broker(settings)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", stream=sys.stderr)
    with suppress(KeyboardInterrupt), Scheduler(opened := _await_store(settings), settings) as loop:
        note(f"Scheduling the jobs of {opened.name}.")
        while True:
            if loop.tend() and alive_file:
                alive_file.touch()


@flags.with_settings(workers=_Concurrency)
def worker(
    *,
    settings: Settings,
    queue: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help=f"A queue to serve; may be repeated. Default: {DEFAULT_QUEUE}."
        ),
    ] = None,
    idle_exit: Annotated[
        float | None, Option(metavar="SECONDS", min=0, help="Exit after this long with no work.")
    ] = None,
    alive_file: _AliveFile = None,
) -> None:
    """Compute shards for the cluster. SIGTERM hands them back and stops."""
    from panelforge.worker.node import Node

    _require_broker(settings)
    queues = sorted({check_queue(name) for name in queue or [DEFAULT_QUEUE]})
    with suppress(KeyboardInterrupt):
        opened, settings = _await_store(settings), replace(settings, workers=settings.slots())
        note(f"Serving {', '.join(queues)} of {opened.name}, with {settings.workers} slot(s).")
        raise Exit(Node(opened, settings, queues, idle_exit=idle_exit, alive_file=alive_file).run())


@flags.with_settings()
def flower(
    address: Annotated[
        str, Option(metavar="HOST", help="Anything but loopback needs a password.")
    ] = "127.0.0.1",
    port: _Port = 5555,
    basic_auth: Annotated[
        str | None,
        Option(metavar="USER:PASSWORD", envvar=AUTH_VARIABLE, help="Ask for this login."),
    ] = None,
    *,
    settings: Settings,
) -> None:
    """Show the cluster and its jobs in a browser, read-only."""
    _require_broker(settings)
    with suppress(KeyboardInterrupt):
        serve(settings, address, port, basic_auth)


@flags.with_settings(workers=flags.Workers)
def up(*, settings: Settings, port: _Port = 5555) -> None:
    """Start Redis, a scheduler, workers and Flower on this workstation."""
    from panelforge.client.cli.workstation import bring_up

    with suppress(KeyboardInterrupt):
        bring_up(settings, port)
    note("The cluster is stopped.")


def migrate(store: flags.Store = None) -> None:
    """Create the store's tables, or bring them up to date. Any command does this when needed."""
    from panelforge.storage.database import Store

    note(f"{Store(Settings.load(store=store).store).name} is up to date.")


def _await_store(settings: Settings) -> "Store":
    """A service that starts during an outage waits, as one that was already running does."""
    from panelforge.storage.database import Store, patiently

    return patiently(lambda: Store(settings.store))


def _require_broker(settings: Settings) -> None:
    from panelforge.scheduler.broker import require_broker

    require_broker(settings)
