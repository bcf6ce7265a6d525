"""A waiting job's progress: a bar on a terminal, and a line now and then anywhere else."""

import time
from contextlib import ExitStack
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from panelforge.client.terminal import duration, note, printable
from panelforge.storage.status import JobStatus

_FIRST_LINE_SECONDS = 2.0
_LONGEST_SILENCE = 300.0
_STALL_SECONDS = 3.0


def describe_progress(status: JobStatus) -> str:
    text = f"{int(status.progress * 100)}%, {status.shards_done:,} of {status.shards:,} shards"
    if status.seconds_remaining is not None:
        text += f", about {duration(status.seconds_remaining)} remaining"
    return text


class ProgressDisplay(ExitStack):
    """Use as a context manager, and call `show` with each new status."""

    def __init__(self, *, on_cluster: bool) -> None:
        super().__init__()
        self._on_cluster = on_cluster
        self._started = self._last_moving = time.monotonic()
        self._next_line = self._started + _FIRST_LINE_SECONDS
        self._stall_told: str | None = None
        console = Console(stderr=True)
        self._bar = Progress(
            SpinnerColumn(),
            BarColumn(bar_width=24),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=1.0)
        self._live = console.is_terminal and not console.is_dumb_terminal
        if self._live:
            self.enter_context(self._bar)
        if not on_cluster:
            self._announce_compiling()

    def show(self, status: JobStatus) -> None:
        now = time.monotonic()
        text = describe_progress(status)
        if status.running:
            text += f" ({status.running[0]['shard']})"
        if self._live:
            self._bar.update(self._task, completed=status.progress, description=printable(text))
        elif now >= self._next_line and not status.ended:
            note(text)
            self._next_line = now + min(5 + (now - self._started) / 4, _LONGEST_SILENCE)
        if not (self._on_cluster and status.stalled):
            self._last_moving, self._stall_told = now, None
        elif now - self._last_moving > _STALL_SECONDS and status.stalled != self._stall_told:
            self._stall_told = status.stalled
            note(
                f"{status.stalled} The job will start when one does (`panelforge worker`); "
                "Ctrl-C stops waiting and leaves it queued."
            )

    def _announce_compiling(self) -> None:
        from numba.core import event

        class Announcer(event.Listener):  # type: ignore[misc]
            told = False

            def on_start(self, compiling: Any) -> None:
                if not self.told:
                    self.told = True
                    note("Compiling numeric kernels. This happens once and can take a minute.")

            def on_end(self, compiling: Any) -> None:
                pass

        self.enter_context(event.install_listener("numba:compile", Announcer()))
