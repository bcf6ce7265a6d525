"""The command line: which commands there are, and how errors become exit statuses.

Command modules import nothing heavy at the top, so that `--help` is quick.
"""

import atexit
import errno
import gc
import os
import signal
import sys
import threading
from functools import wraps
from io import TextIOWrapper
from typing import Annotated, Any

import typer

from panelforge.client.cli import deferred, managing, running, services
from panelforge.client.cli.flags import Command
from panelforge.client.terminal import note, say
from panelforge.core.errors import InputError, PanelforgeError
from panelforge.scheduler.settings import without_celery_variables
from panelforge.worker.threads import ONE_THREAD

app = typer.Typer(
    name="panelforge",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"panelforge {version('panelforge')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Find biomarker panels in omics data and tell the truth about them."""


def _register(panel: str, *commands: Command) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(_with_exit_status(command))


def _with_exit_status(command: Command) -> Command:
    @wraps(command)
    def guarded(*arguments: Any, **options: Any) -> None:
        try:
            return command(*arguments, **options)
        except PanelforgeError as error:
            message, status = f"Error: {error}", 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt:
            message, status = "Interrupted. Finished work is kept: run it again to resume.", 1
        except MemoryError:
            message, status = "Error: out of memory.", 1
        except OSError as error:
            if error.errno in (None, errno.EPIPE):
                raise
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            reason = "the disk is full or over quota" if full else error.strerror
            message, status = f"Error: {reason}{f' ({error.filename})' * bool(error.filename)}.", 1
        note(message)
        raise typer.Exit(status)

    return guarded


_register("Analyse", running.demo, running.run)
deferred.register(app, _with_exit_status)
_register("Jobs", running.submit, running.wait, running.export, managing.jobs, managing.status)
_register("Jobs", managing.cancel, managing.resume, running.rerun, managing.delete)
_register("Cluster", services.up, services.scheduler, services.worker, services.flower)
_register("Cluster", services.migrate)


def main() -> None:
    os.environ.update(ONE_THREAD)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own keeps freed pages
    # The libraries make a million lasting objects, which the collector would scan again and
    # again while they load, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # hand shards back, as for Ctrl-C
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot show
    try:
        with without_celery_variables():
            app()
    except SystemExit as end:
        if any(thread.name == "panelforge worker" for thread in threading.enumerate()):
            # It is inside a kernel, and would crash if the libraries were unloaded around it.
            sys.stdout.flush()
            os._exit(end.code if isinstance(end.code, int) else 1)
        raise
